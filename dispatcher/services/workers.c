/* What workers call, and the list of them. */
#include "common/base/macros.h"
#include "dispatcher/services/services.h"
#include "dispatcher/snapshots/registry.h"

/* False if it has left the call unanswered, as the worker has news for snapshots. */
static bool try_heartbeat(hr_coordinator *coordinator, hr_rpc_call *call,
                          const Tf__WorkerHeartbeatRequest *request, bool news_is_heard) {
    hr_registry *registry = hr_coordinator_registry(coordinator);
    Tf__WorkerHeartbeatResponse response = TF__WORKER_HEARTBEAT_RESPONSE__INIT;
    hr_status status =
        hr_state_worker_heartbeat(hr_coordinator_enter(coordinator), request, &response);
    if (!status && !news_is_heard && hr_registry_has_news(registry, request)) {
        hr_coordinator_leave(coordinator);
        return false;
    }
    if (!status)
        status = hr_registry_list_tasks(registry, request->worker_address, &response);
    hr_coordinator_answer(coordinator, call, status, &response);
    return true;
}

static bool heartbeat_with_news(void *context, hr_rpc_call *call, const void *request) {
    hr_registry_hear(hr_coordinator_registry(context), request);
    return try_heartbeat(context, call, request, true);
}

static void heartbeat(void *context, hr_rpc_call *call, const void *request) {
    if (!try_heartbeat(context, call, request, false))
        hr_hand_to_clerk(context, heartbeat_with_news, call, request);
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

/* False if it has left the call unanswered, as the source is a snapshot with no chunk to give. */
static bool try_get_split(hr_coordinator *coordinator, hr_rpc_call *call, const void *request) {
    Tf__GetSplitResponse response = TF__GET_SPLIT_RESPONSE__INIT;
    hr_status status = hr_state_get_split(hr_coordinator_enter(coordinator), request, &response);
    if (!status && !response.split && !response.end_of_splits) {
        hr_coordinator_leave(coordinator);
        return false;
    }
    hr_coordinator_answer(coordinator, call, status, &response);
    return true;
}

/* Without a call, it only looks. */
static bool look_for_chunks(void *context, hr_rpc_call *call, const void *request) {
    hr_registry_feed_listings(hr_coordinator_registry(context));
    return !call || try_get_split(context, call, request);
}

static void get_split(void *context, hr_rpc_call *call, const void *request) {
    if (!try_get_split(context, call, request))
        hr_hand_to_clerk(context, look_for_chunks, call, request);
}

static void exchange_splits(void *context, hr_rpc_call *call, const void *message) {
    const Hr__ExchangeSplitsRequest *request = message;
    Hr__ExchangeSplitsResponse response = HR__EXCHANGE_SPLITS_RESPONSE__INIT;
    hr_status status = hr_state_exchange_splits(hr_coordinator_enter(context), request, &response);
    if (request->wish && request->wish->count > 0 && !response.run && !response.end_of_splits)
        hr_hand_to_clerk(context, look_for_chunks, NULL, NULL);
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
