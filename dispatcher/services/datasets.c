/* What clients and workers both ask: about the dispatcher, and about datasets. */
#include "common/base/macros.h"
#include "dispatcher/services/services.h"

/* That of TensorFlow 2.15 and later. Clients accept no other. */
#define PROTOCOL_VERSION 9

static void get_version(HR_UNUSED void *context, hr_rpc_call *call, HR_UNUSED const void *request) {
    Tf__GetVersionResponse response = TF__GET_VERSION_RESPONSE__INIT;
    response.version = PROTOCOL_VERSION;
    hr_rpc_reply(call, &response);
}

static void get_config(void *context, hr_rpc_call *call, HR_UNUSED const void *request) {
    Tf__DataServiceConfig config = TF__DATA_SERVICE_CONFIG__INIT;
    config.deployment_mode = hr_coordinator_config(context)->deployment_mode;
    Tf__GetDataServiceConfigResponse response = TF__GET_DATA_SERVICE_CONFIG_RESPONSE__INIT;
    response.config = &config;
    hr_rpc_reply(call, &response);
}

static void register_dataset(void *context, hr_rpc_call *call, const void *request) {
    hr_dataset *dataset;
    hr_status status = hr_dataset_new(request, &dataset);
    if (status) {
        hr_rpc_fail(call, status);
        return;
    }
    Tf__GetOrRegisterDatasetResponse response = TF__GET_OR_REGISTER_DATASET_RESPONSE__INIT;
    status = hr_state_register_dataset(hr_coordinator_enter(context), dataset, &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void get_metadata(void *context, hr_rpc_call *call, const void *request) {
    Tf__GetDataServiceMetadataResponse response = TF__GET_DATA_SERVICE_METADATA_RESPONSE__INIT;
    hr_status status = hr_state_get_metadata(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void get_dataset_def(void *context, hr_rpc_call *call, const void *request) {
    Tf__GetDatasetDefResponse response = TF__GET_DATASET_DEF_RESPONSE__INIT;
    hr_status status = hr_state_get_dataset_def(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

static void get_compression(void *context, hr_rpc_call *call, const void *request) {
    Tf__DisableCompressionAtRuntimeResponse response =
        TF__DISABLE_COMPRESSION_AT_RUNTIME_RESPONSE__INIT;
    hr_status status = hr_state_get_compression(hr_coordinator_enter(context), request, &response);
    hr_coordinator_answer(context, call, status, &response);
}

const hr_rpc_method hr_dataset_methods[] = {
    {HR_DISPATCHER_SERVICE "GetVersion", &tf__get_version_request__descriptor, get_version},
    {HR_DISPATCHER_SERVICE "GetDataServiceConfig", &tf__get_data_service_config_request__descriptor,
     get_config},
    {HR_DISPATCHER_SERVICE "GetOrRegisterDataset", &tf__get_or_register_dataset_request__descriptor,
     register_dataset},
    {HR_DISPATCHER_SERVICE "GetDataServiceMetadata",
     &tf__get_data_service_metadata_request__descriptor, get_metadata},
    {HR_DISPATCHER_SERVICE "GetDatasetDef", &tf__get_dataset_def_request__descriptor,
     get_dataset_def},
    {HR_DISPATCHER_SERVICE "DisableCompressionAtRuntime",
     &tf__disable_compression_at_runtime_request__descriptor, get_compression},
    {0},
};
