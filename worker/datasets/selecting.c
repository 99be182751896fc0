/* Take, skip and shard: each keeps the elements at some evenly spaced positions. */
#include "common/base/macros.h"
#include "worker/engine/dataset_op.h"
#include "worker/rewrite/sharding.h"

/* The count that a ShardDataset has until the service fills it in. */
#define SHARD_HINT (-1)

typedef struct {
    hr_dataset base;
    uint64_t first, limit; /* `limit` elements, from position `first` on */
    uint64_t stride;       /* 0 for a hint that was never filled in */
    uint64_t least_input;  /* a shorter input is an error, unless it is empty */
} selection_dataset;

typedef struct {
    hr_iterator base;
    hr_iterator *input;
    hr_chunk read;
    uint64_t seen, kept, to_skip;
    size_t most_a_read; /* so that skipping large elements does not pile them up */
} selection_iterator;

static hr_status open(hr_iterator *base) {
    selection_iterator *iterator = (selection_iterator *)base;
    const selection_dataset *dataset = (selection_dataset *)base->dataset;
    if (dataset->stride == 0)
        return hr_error(HR_FAILED_PRECONDITION,
                        "a shard with SHARD_HINT needs tf.data service with "
                        "`tf.data.experimental.service.ShardingPolicy.HINT` processing mode.");
    iterator->read = (hr_chunk){.arity = dataset->base.arity, .memory = hr_iterator_memory(base)};
    iterator->to_skip = dataset->first;
    iterator->most_a_read = 1;
    hr_scope scope = hr_input_scope(base, 0);
    scope.on_demand |= dataset->limit != UINT64_MAX;
    return hr_iterator_open(dataset->base.inputs[0], base->pipeline, &scope, &iterator->input);
}

static hr_status read_more(selection_iterator *iterator, uint64_t max) {
    hr_chunk *out = &iterator->read;
    size_t before = hr_chunk_count(out);
    HR_TRY(hr_iterator_next(iterator->input, HR_MIN(max, iterator->most_a_read), out));
    iterator->seen += hr_chunk_count(out) - before;
    if (!iterator->input->ended)
        iterator->most_a_read =
            hr_pace_chunk_for_size(hr_element_payload(hr_chunk_at(out, before), out->arity));
    return HR_OK;
}

/* Reads as far as `least_input` before the first element is given out. As in TensorFlow, the
 * shards that fail are those that would get one. */
static hr_status check_length(selection_iterator *iterator, const selection_dataset *dataset) {
    uint64_t least = dataset->least_input;
    while (iterator->seen < least && !iterator->input->ended)
        HR_TRY(read_more(iterator, least - iterator->seen));
    HR_REQUIRE(iterator->seen <= dataset->first || iterator->seen >= least,
               "cannot shard a dataset of %ju files or elements, which is not enough for the "
               "required %ju shards/workers.",
               iterator->seen, least);
    return HR_OK;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    selection_iterator *iterator = (selection_iterator *)base;
    const selection_dataset *dataset = (selection_dataset *)base->dataset;
    if (iterator->kept == dataset->limit) {
        hr_iterator_free(HR_MOVE(iterator->input));
        return HR_OK;
    }
    HR_TRY(check_length(iterator, dataset));
    size_t wanted = HR_MIN(max, dataset->limit - iterator->kept), given = 0;
    while (given == 0) {
        if (hr_chunk_count(&iterator->read) == 0) {
            uint64_t span = HR_MIN(iterator->to_skip, HR_MAX_CHUNK) + 1 +
                            (wanted - 1) * HR_MIN(dataset->stride, HR_MAX_CHUNK);
            HR_TRY(read_more(iterator, span));
            if (iterator->input->ended)
                break;
        }
        while (given < wanted && hr_chunk_count(&iterator->read) > 0) {
            hr_element *element = hr_chunk_pop(&iterator->read);
            if (iterator->to_skip > 0) {
                iterator->to_skip--;
                hr_element_clear(element, out->arity);
                continue;
            }
            hr_chunk_push(out, element);
            iterator->to_skip = dataset->stride - 1;
            given++;
        }
    }
    iterator->kept += given;
    return HR_OK;
}

static void close(hr_iterator *base) {
    selection_iterator *iterator = (selection_iterator *)base;
    hr_chunk_clear(&iterator->read);
    hr_iterator_free(iterator->input);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(selection_dataset),
    .iterator_size = sizeof(selection_iterator),
    .open = open,
    .next = next,
    .close = close,
};

static int64_t selected_cardinality(const selection_dataset *dataset, int64_t input) {
    if (dataset->limit == 0)
        return 0;
    if (input == HR_INFINITE_CARDINALITY && dataset->limit != UINT64_MAX)
        return (int64_t)dataset->limit;
    if (input < 0 || dataset->stride == 0)
        return input < 0 ? input : HR_UNKNOWN_CARDINALITY;
    if ((uint64_t)input <= dataset->first)
        return 0;
    uint64_t count = ((uint64_t)input - dataset->first - 1) / dataset->stride + 1;
    return (int64_t)HR_MIN(count, dataset->limit);
}

static hr_status make_selection(hr_op_call *call, uint64_t first, uint64_t stride, uint64_t limit,
                                uint64_t least_input) {
    selection_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 1, &dataset));
    dataset->first = first;
    dataset->stride = stride;
    dataset->limit = limit;
    dataset->least_input = least_input;
    dataset->base.cardinality = selected_cardinality(dataset, dataset->base.cardinality);
    return HR_OK;
}

static hr_status make_take(hr_op_call *call) {
    int64_t count;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "count", &count));
    return make_selection(call, 0, 1, count < 0 ? UINT64_MAX : (uint64_t)count, 0);
}

static hr_status make_skip(hr_op_call *call) {
    int64_t count;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "count", &count));
    return make_selection(call, (uint64_t)count, 1, count < 0 ? 0 : UINT64_MAX, 0);
}

static hr_status shard(hr_op_call *call, int64_t count, int64_t index, bool non_empty) {
    HR_REQUIRE(count > 0, "num_shards must be positive, but is %jd", count);
    HR_REQUIRE(index >= 0 && index < count,
               "Index must be between 0 and %jd (currently index = %jd).", count - 1, index);
    return make_selection(call, (uint64_t)index, (uint64_t)count, UINT64_MAX,
                          non_empty ? (uint64_t)count : 0);
}

static hr_status make_worker_shard(hr_op_call *call) {
    const hr_pipeline *pipeline = hr_dataset_node_of(call)->pipeline;
    return shard(call, pipeline->shard_count, pipeline->shard_index, true);
}

static hr_status make_shard(hr_op_call *call) {
    const hr_dataset_node *node = hr_dataset_node_of(call);
    int64_t count, index;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "num_shards", &count));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "index", &index));
    if (count != SHARD_HINT)
        return shard(call, count, index, hr_attr_bool(node->node, "require_non_empty", false));
    if (node->pipeline->fills_in_hints)
        return make_worker_shard(call);
    return make_selection(call, 0, 0, UINT64_MAX, 0);
}

const hr_op_def hr_selecting_dataset_ops[] = {
    HR_DATASET_OP("TakeDataset", 2, make_take, NULL),
    HR_DATASET_OP("SkipDataset", 2, make_skip, NULL),
    HR_DATASET_OP("ShardDataset", 3, make_shard, NULL),
    HR_DATASET_OP(HR_WORKER_SHARD_OP, 1, make_worker_shard, NULL),
    {0},
};
