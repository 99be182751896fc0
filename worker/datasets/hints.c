/* Ops that only advise. The worker decides on buffers and threads itself, so few add a stage.
 * Statistics, and assertions about TensorFlow's own rewrites, have nothing to refer to here. */
#include "common/wire/message.h"
#include "worker/datasets/shuffle.h"

static hr_status pass_on(hr_op_call *call) {
    hr_dataset *input;
    HR_TRY(hr_tensor_get_dataset(call->inputs[0], "the input", &input));
    hr_op_set_dataset(call, hr_dataset_ref(input));
    return HR_OK;
}

typedef struct {
    hr_iterator base;
    hr_iterator *input;
} relay_iterator;

static hr_status open(hr_iterator *base) {
    return hr_iterator_open(base->dataset->inputs[0], base->pipeline, &base->scope,
                            &((relay_iterator *)base)->input);
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    return hr_iterator_next(((relay_iterator *)base)->input, max, out);
}

static void close(hr_iterator *base) {
    hr_iterator_free(((relay_iterator *)base)->input);
}

static const hr_dataset_vtable relay_vtable = {
    .dataset_size = sizeof(hr_dataset),
    .iterator_size = sizeof(relay_iterator),
    .open = open,
    .next = next,
    .close = close,
};

static hr_status make_options(hr_op_call *call) {
    HR_AUTO_MESSAGE Tf__DatasetOptions *options = NULL;
    hr_string bytes = hr_attr_string(hr_dataset_node_of(call)->node, "serialized_options", "");
    HR_TRY(hr_message_parse(&tf__dataset_options__descriptor, bytes, &options));
    if (!options->optional_deterministic_case)
        return pass_on(call);
    hr_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &relay_vtable, 1, &dataset));
    dataset->order_option = options->deterministic ? HR_ORDER_KEPT : HR_ORDER_ANY;
    return HR_OK;
}

/* TensorFlow does not fuse a shuffle with a repeat across a prefetch, which shows in the seeds. */
static hr_status make_prefetch(hr_op_call *call) {
    hr_dataset *input, *dataset;
    HR_TRY(hr_tensor_get_dataset(call->inputs[0], "the input", &input));
    return hr_dataset_is_shuffle(input) ? hr_op_new_dataset(call, &relay_vtable, 1, &dataset)
                                        : pass_on(call);
}

/* TensorFlow keeps some datasets' state behind handles. Here each dataset has its own. */
static hr_status make_null_handle(hr_op_call *call) {
    call->outputs[0] = hr_tensor_of_object(HR_RESOURCE, NULL);
    return HR_OK;
}

const hr_op_def hr_hint_dataset_ops[] = {
    HR_DATASET_OP("OptionsDataset", 1, make_options, NULL),
    HR_DATASET_OP("PrefetchDataset", 2, make_prefetch, NULL),
    HR_DATASET_OP("ModelDataset", 1, pass_on, NULL),
    HR_DATASET_OP("OptimizeDataset", 1, pass_on, NULL),
    HR_DATASET_OP("OptimizeDatasetV2", 1, pass_on, NULL),
    HR_DATASET_OP("FinalizeDataset", 1, pass_on, NULL),
    HR_DATASET_OP("MaxIntraOpParallelismDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalMaxIntraOpParallelismDataset", 2, pass_on, NULL),
    HR_DATASET_OP("PrivateThreadPoolDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalPrivateThreadPoolDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ThreadPoolDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalThreadPoolDataset", 2, pass_on, NULL),
    HR_DATASET_OP("RewriteDataset", 2, pass_on, NULL),
    HR_DATASET_OP("AssertNextDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalAssertNextDataset", 2, pass_on, NULL),
    HR_DATASET_OP("AssertPrevDataset", 2, pass_on, NULL),
    HR_DATASET_OP("LatencyStatsDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalLatencyStatsDataset", 2, pass_on, NULL),
    HR_DATASET_OP("BytesProducedStatsDataset", 2, pass_on, NULL),
    HR_DATASET_OP("ExperimentalBytesProducedStatsDataset", 2, pass_on, NULL),
    HR_DATASET_OP("SetStatsAggregatorDataset", 4, pass_on, NULL),
    HR_DATASET_OP("ExperimentalSetStatsAggregatorDataset", 4, pass_on, NULL),
    HR_DATASET_OP("NonSerializableDataset", 1, pass_on, NULL),
    HR_DATASET_OP("ExperimentalNonSerializableDataset", 1, pass_on, NULL),
    HR_DATASET_OP("ChooseFastestDataset", 1, pass_on, NULL),
    HR_DATASET_OP("ExperimentalChooseFastestDataset", 1, pass_on, NULL),
    HR_DATASET_OP("WrapDatasetVariant", 1, pass_on, NULL),
    HR_DATASET_OP("UnwrapDatasetVariant", 1, pass_on, NULL),
    {.name = "StatsAggregatorHandleV2", .run = make_null_handle},
    {.name = "ThreadPoolHandle", .run = make_null_handle},
    {.name = "DummyIterationCounter", .run = make_null_handle},
    {.name = "DummyMemoryCache", .run = make_null_handle},
    {.name = "DummySeedGenerator", .run = make_null_handle},
    {0},
};
