/* A dataset that a tf.data service holds, as a source. It reads every worker of that service. */
#include "common/base/macros.h"
#include "common/system/clock.h"
#include "common/tensor/decode.h"
#include "common/wire/field.h"
#include "common/wire/message.h"
#include "worker/datasets/uncompress.h"
#include "worker/engine/dataset_op.h"
#include "worker/upstream/reader.h"

enum {
    DATASET_ID,
    PROCESSING_MODE,
    ADDRESS,
    PROTOCOL,
    JOB_NAME,
    CONSUMER_INDEX,
    NUM_CONSUMERS,
    INPUT_COUNT = 9,
};

typedef struct {
    hr_dataset base;
    char *address, *dataset_id, *job_name;
    Tf__GetOrCreateJobRequest job;
    int64_t heartbeat_interval;
    bool uncompresses; /* else that is left to a map */
    _Atomic int64_t passes;
} service_dataset;

typedef struct {
    hr_iterator base;
    hr_upstream *reader;
} service_iterator;

static hr_status open(hr_iterator *base) {
    service_dataset *dataset = (service_dataset *)base->dataset;
    hr_upstream_options options = {dataset->address, &dataset->job, ++dataset->passes,
                                   dataset->heartbeat_interval};
    return hr_upstream_new(base->pipeline, &options, &((service_iterator *)base)->reader);
}

static hr_status decode(const hr_iterator *iterator, Tf__GetElementResponse *response,
                        hr_tensor *out) {
    hr_memory *memory = hr_iterator_memory(iterator);
    size_t arity = iterator->dataset->arity;
    bool is_compressed = response->element_case == TF__GET_ELEMENT_RESPONSE__ELEMENT_COMPRESSED;
    if (is_compressed && ((service_dataset *)iterator->dataset)->uncompresses)
        return hr_uncompress(memory, response->compressed, out, arity);
    size_t count = is_compressed            ? 1
                   : response->element_case ? response->uncompressed->n_components
                                            : 0;
    HR_REQUIRE(count == arity, "the service sent %zu components in place of %zu", count, arity);
    if (is_compressed) {
        HR_TRY(hr_tensor_of_compressed(response->compressed, out));
        response->compressed = NULL;
        return HR_OK;
    }
    for (size_t i = 0; i < arity; i++)
        HR_TRY(hr_tensor_from_proto(memory, response->uncompressed->components[i], &out[i]));
    return HR_OK;
}

static hr_status next(hr_iterator *base, HR_UNUSED size_t max, hr_chunk *out) {
    HR_AUTO_MESSAGE Tf__GetElementResponse *response = NULL;
    HR_TRY(hr_upstream_read(((service_iterator *)base)->reader, &response));
    if (!response)
        return HR_OK;
    return hr_chunk_settle(out, decode(base, response, hr_chunk_begin(out)->tensors));
}

static void close(hr_iterator *base) {
    hr_upstream_free(((service_iterator *)base)->reader);
}

static void release(hr_dataset *base) {
    service_dataset *dataset = (service_dataset *)base;
    free(dataset->address);
    free(dataset->dataset_id);
    free(dataset->job_name);
    hr_message_free(dataset->job.processing_mode_def);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(service_dataset),
    .iterator_size = sizeof(service_iterator),
    .open = open,
    .next = next,
    .close = close,
    .release = release,
};

static hr_status copy_text(const hr_tensor *input, const char *what, char **out) {
    hr_string text;
    HR_TRY(hr_tensor_get_string(input, what, &text));
    HR_TRY(HR_NEW_ARRAY(*out, text.size + 1));
    hr_copy_bytes(*out, text.data, text.size);
    return HR_OK;
}

static hr_status unsupported(const char *what) {
    return hr_error(HR_UNIMPLEMENTED, "a worker cannot read from a service with %s", what);
}

static hr_status check_supported(const hr_op_call *call, const hr_node *node) {
    hr_string protocol;
    int64_t consumers;
    HR_TRY(hr_tensor_get_string(call->inputs[PROTOCOL], "protocol", &protocol));
    HR_TRY(hr_tensor_get_int(call->inputs[NUM_CONSUMERS], "num_consumers", &consumers));
    if (!hr_string_is(protocol, "grpc"))
        return unsupported("a protocol other than grpc");
    if (consumers >= 0)
        return unsupported("coordinated reads (num_consumers)");
    if (hr_attr_string(node, "cross_trainer_cache_options", "").size > 0)
        return unsupported("a cross-trainer cache");
    return HR_OK;
}

static hr_status describe_job(const hr_op_call *call, const hr_node *node,
                              service_dataset *dataset) {
    Tf__GetOrCreateJobRequest *job = &dataset->job;
    tf__get_or_create_job_request__init(job);
    HR_TRY(copy_text(call->inputs[DATASET_ID], "dataset_id", &dataset->dataset_id));
    HR_TRY(copy_text(call->inputs[JOB_NAME], "job_name", &dataset->job_name));
    job->dataset_id = dataset->dataset_id;
    job->job_name = dataset->job_name;
    if (*dataset->job_name)
        job->optional_job_name_case = TF__GET_OR_CREATE_JOB_REQUEST__OPTIONAL_JOB_NAME_JOB_NAME;
    hr_string mode, targets = hr_attr_string(node, "target_workers", "AUTO");
    const ProtobufCEnumValue *target = hr_enum_find(&tf__target_workers__descriptor, targets);
    HR_REQUIRE(target, "target_workers cannot be '%.*s'", HR_STRING_ARGS(targets));
    job->target_workers = target->value;
    if (job->target_workers == TF__TARGET_WORKERS__TARGET_WORKERS_LOCAL)
        return unsupported("target_workers=\"LOCAL\"");
    HR_TRY(hr_tensor_get_string(call->inputs[PROCESSING_MODE], "processing_mode", &mode));
    return hr_message_parse(&tf__processing_mode_def__descriptor, mode, &job->processing_mode_def);
}

static hr_status make_from_service(hr_op_call *call) {
    const hr_dataset_node *node = hr_dataset_node_of(call);
    HR_TRY(check_supported(call, node->node));
    service_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, &dataset));
    dataset->base.arity = node->arity;
    dataset->uncompresses = hr_attr_bool(node->node, "uncompress", false);
    int64_t interval = hr_attr_int(node->node, "task_refresh_interval_hint_ms", -1);
    dataset->heartbeat_interval = interval > 0 ? hr_milliseconds(interval) : HR_SECOND;
    HR_TRY(copy_text(call->inputs[ADDRESS], "address", &dataset->address));
    return describe_job(call, node->node, dataset);
}

const hr_op_def hr_from_service_dataset_ops[] = {
    HR_DATASET_OP("DataServiceDatasetV4", INPUT_COUNT, make_from_service, NULL),
    {0},
};
