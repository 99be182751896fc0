/* What workers call, and the list of them. */
#include "common/base/macros.h"
#include "dispatcher/services/services.h"

static void heartbeat(void *context, hr_rpc_call *call, const void *request) {
    Tf__WorkerHeartbeatResponse response = TF__WORKER_HEARTBEAT_RESPONSE__INIT;
    hr_status status = hr_state_worker_heartbeat(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void update(void *context, hr_rpc_call *call, const void *request) {
    Tf__WorkerUpdateResponse response = TF__WORKER_UPDATE_RESPONSE__INIT;
    hr_state_worker_update(hr_coordinator_enter(context), request);
    hr_coordinator_answer(context, call, HR_OK, &response);
}

static void get_workers(void *context, hr_rpc_call *call, HR_UNUSED const void *request) {
    Tf__GetWorkersResponse response = TF__GET_WORKERS_RESPONSE__INIT;
    hr_status status = hr_state_get_workers(hr_coordinator_enter(context), &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void get_split(void *context, hr_rpc_call *call, const void *request) {
    Tf__GetSplitResponse response = TF__GET_SPLIT_RESPONSE__INIT;
    hr_status status = hr_state_get_split(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void exchange_splits(void *context, hr_rpc_call *call, const void *request) {
    Hr__ExchangeSplitsResponse response = HR__EXCHANGE_SPLITS_RESPONSE__INIT;
    hr_status status = hr_state_exchange_splits(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

const hr_rpc_method hr_worker_methods[] = {
    {HR_DISPATCHER_SERVICE "WorkerHeartbeat", &tf__worker_heartbeat_request__descriptor, heartbeat},
    {HR_DISPATCHER_SERVICE "WorkerUpdate", &tf__worker_update_request__descriptor, update},
    {HR_DISPATCHER_SERVICE "GetWorkers", &tf__get_workers_request__descriptor, get_workers},
    {HR_DISPATCHER_SERVICE "GetSplit", &tf__get_split_request__descriptor, get_split},
    {"/headrace.v1.SplitService/ExchangeSplits", &hr__exchange_splits_request__descriptor,
     exchange_splits},
    {0},
};
