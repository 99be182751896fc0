#include "worker/context.h"

#include "common/base/macros.h"
#include "common/system/clock.h"

/* A reply that comes later than this is lost, so it is long: only a hung peer should meet it. */
#define CALL_TIMEOUT (120 * HR_SECOND)
#define FIRST_PAUSE (5 * HR_MILLISECOND)
#define LONGEST_PAUSE (250 * HR_MILLISECOND)

static hr_status ask_until(int64_t deadline, const hr_worker_context *worker, hr_pipeline *pipeline,
                           const hr_rpc_request *call, void *out) {
    for (int64_t pause = FIRST_PAUSE;; pause = HR_MIN(2 * pause, LONGEST_PAUSE)) {
        hr_pool_begin_wait();
        hr_status status = hr_rpc_invoke(worker->dispatcher, call, out);
        hr_pool_end_wait();
        if (!status || !hr_rpc_is_transient(status))
            return status;
        if (hr_now() >= deadline)
            return hr_annotate(
                hr_recode(status, HR_DEADLINE_EXCEEDED),
                "the dispatcher has been away for longer than dispatcher_timeout_ms");
        hr_status_free(status);
        HR_TRY(hr_pipeline_sleep(pipeline, pause));
    }
}

hr_status hr_ask_dispatcher(const hr_worker_context *worker, hr_pipeline *pipeline,
                            const char *path, const void *request,
                            const ProtobufCMessageDescriptor *response, void *out) {
    hr_rpc_request call = {path, request, response, CALL_TIMEOUT};
    return ask_until(HR_NEVER, worker, pipeline, &call, out);
}

hr_status hr_ask_about_splits(const hr_worker_context *worker, hr_pipeline *pipeline,
                              const char *path, const void *request,
                              const ProtobufCMessageDescriptor *response, void *out) {
    hr_rpc_request call = {path, request, response, CALL_TIMEOUT};
    int64_t deadline = hr_now() + hr_milliseconds(worker->config->dispatcher_timeout_ms);
    return ask_until(deadline, worker, pipeline, &call, out);
}
