#include "worker/context.h"

#include "common/base/macros.h"
#include "common/system/clock.h"

/* A reply that comes later than this is lost, so it is long: only a hung peer should meet it. */
#define CALL_TIMEOUT (120 * HR_SECOND)
#define FIRST_PAUSE (5 * HR_MILLISECOND)
#define LONGEST_PAUSE (250 * HR_MILLISECOND)

hr_status hr_ask_dispatcher(const hr_worker_context *worker, hr_pipeline *pipeline,
                            const char *path, const void *request,
                            const ProtobufCMessageDescriptor *response, void *out) {
    hr_rpc_request call = {path, request, response, CALL_TIMEOUT};
    for (int64_t pause = FIRST_PAUSE;; pause = HR_MIN(2 * pause, LONGEST_PAUSE)) {
        hr_pool_begin_wait();
        hr_status status = hr_rpc_invoke(worker->dispatcher, &call, out);
        hr_pool_end_wait();
        if (!status || !hr_rpc_is_transient(status))
            return status;
        hr_status_free(status);
        HR_TRY(hr_pipeline_sleep(pipeline, pause));
    }
}
