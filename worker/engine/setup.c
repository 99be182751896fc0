#include "worker/engine/setup.h"

#include "common/rpc/channel.h"
#include "common/system/clock.h"
#include "device/tensorflow/device.h"
#include "worker/datasets/families.h"

hr_status hr_engine_init(const Tf__WorkerConfig *config, hr_engine *engine) {
    engine->dataset_ops = hr_dataset_op_families;
    HR_TRY(hr_fs_new(config->data_root, config->n_data_root, &engine->fs));
    HR_TRY(hr_memory_new((size_t)config->memory_limit, &engine->memory));
    engine->fs->terms = (hr_fs_terms){
        .memory = engine->memory,
        .stall_limit = hr_milliseconds(config->storage_stall_ms),
        .retry_limit = hr_milliseconds(config->storage_retry_ms),
    };
    HR_TRY(hr_pool_new((size_t)config->threads, engine->memory, &engine->pool));
    HR_TRY(hr_client_new("cpu", &engine->device));
    HR_TRY(hr_tf_device_new(config, &engine->tensorflow));
    return hr_rpc_client_new(&engine->rpc);
}

void hr_engine_clear(hr_engine *engine) {
    hr_pool_free(engine->pool);
    hr_rpc_client_free(engine->rpc);
    hr_tf_device_free(engine->tensorflow);
    hr_client_unref(engine->device);
    hr_memory_free(engine->memory);
    hr_fs_free(engine->fs);
    *engine = (hr_engine){0};
}
