#include "worker/splits/one_by_one.h"

#include "common/tensor/decode.h"
#include "common/wire/message.h"
#include "proto/dispatcher.pb-c.h"
#include "worker/engine/dataset.h"

typedef struct {
    hr_splits base;
    const hr_worker_context *worker;
    hr_pipeline *pipeline;
    int64_t iteration_id;
    int64_t repetitions[];
} one_by_one;

static hr_status take(hr_splits *base, const hr_split_request *wanted, hr_split *out,
                      size_t *count) {
    one_by_one *splits = (one_by_one *)base;
    *count = 0;
    if (splits->worker->draining && !wanted->follows) {
        base->cut_short = true;
        return HR_OK;
    }
    Tf__GetSplitRequest request = TF__GET_SPLIT_REQUEST__INIT;
    request.iteration_id = splits->iteration_id;
    request.repetition = splits->repetitions[wanted->source];
    request.split_provider_index = (int64_t)wanted->source;
    HR_AUTO_MESSAGE Tf__GetSplitResponse *response = NULL;
    HR_TRY_CTX(hr_ask_about_splits(splits->worker, splits->pipeline,
                                   HR_DISPATCHER_METHOD("GetSplit"), &request,
                                   &tf__get_split_response__descriptor, &response),
               "asking for a split");
    if (response->end_of_splits)
        return HR_OK;
    HR_TRY(hr_split_from_proto(splits->worker->engine.memory, response->split, out));
    *count = 1;
    return HR_OK;
}

static void rewind_source(hr_splits *base, size_t source) {
    ((one_by_one *)base)->repetitions[source]++;
}

static const hr_splits_vtable vtable = {take, rewind_source};

hr_status hr_split_from_proto(hr_memory *memory, const Tf__TensorProto *proto, hr_split *out) {
    HR_REQUIRE(proto, "the dispatcher sent no split");
    HR_SCOPED(hr_tensor) split = {0};
    HR_TRY(hr_tensor_from_proto(memory, proto, &split));
    return hr_split_from_tensor(&split, out);
}

hr_status hr_split_from_tensor(const hr_tensor *split, hr_split *out) {
    *out = (hr_split){0};
    if (split->dtype != HR_STRING)
        return hr_tensor_get_int(split, "a split", &out->number);
    hr_string path;
    HR_TRY(hr_tensor_get_string(split, "a split", &path));
    return hr_format(&out->path, "%.*s", (int)path.size, path.data);
}

hr_status hr_one_by_one_splits_new(const hr_worker_context *worker, hr_pipeline *pipeline,
                                   const Tf__TaskDef *task, hr_splits **out) {
    size_t source_count = pipeline->dataset->source_count;
    one_by_one *splits = hr_calloc(1, sizeof *splits + source_count * sizeof *splits->repetitions);
    if (!splits)
        return hr_out_of_memory();
    splits->base = (hr_splits){.vtable = &vtable, .numbers_are_values = true};
    splits->worker = worker;
    splits->pipeline = pipeline;
    splits->iteration_id = task->iteration_id;
    *out = &splits->base;
    return HR_OK;
}
