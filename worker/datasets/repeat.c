#include "worker/datasets/shuffle.h"
#include "worker/engine/dataset_op.h"

typedef struct {
    hr_dataset base;
    int64_t count; /* negative for ever */
} repeat_dataset;

typedef struct {
    hr_iterator base;
    hr_iterator *pass;
    int64_t passes_done;
    bool pass_had_elements;
} repeat_iterator;

static hr_status begin_pass(repeat_iterator *iterator) {
    hr_iterator_free(HR_MOVE(iterator->pass));
    iterator->pass_had_elements = false;
    return hr_open_input(&iterator->base, 0, &iterator->pass);
}

static hr_status open(hr_iterator *base) {
    const repeat_dataset *dataset = (repeat_dataset *)base->dataset;
    return dataset->count == 0 ? HR_OK : begin_pass((repeat_iterator *)base);
}

static void rewind_sources(const hr_iterator *iterator) {
    hr_splits *splits = iterator->scope.splits;
    for (size_t i = 0; splits && i < iterator->dataset->source_count; i++)
        splits->vtable->rewind(splits, iterator->scope.first_source + i);
}

/* Whether a pass that has just ended is the last of an endless repeat, or of a drained one. */
static bool must_stop(const repeat_iterator *iterator) {
    const repeat_dataset *dataset = (repeat_dataset *)iterator->base.dataset;
    const hr_splits *splits = iterator->base.scope.splits;
    if (splits && splits->cut_short)
        return true;
    /* Under dynamic sharding an empty pass only means that other workers were there first. */
    return dataset->base.cardinality == 0 ||
           (dataset->count < 0 && !splits && !iterator->pass_had_elements);
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    repeat_iterator *iterator = (repeat_iterator *)base;
    const repeat_dataset *dataset = (repeat_dataset *)base->dataset;
    while (iterator->pass) {
        HR_TRY(hr_iterator_next(iterator->pass, max, out));
        if (!iterator->pass->ended) {
            iterator->pass_had_elements = true;
            break;
        }
        if (must_stop(iterator))
            break;
        rewind_sources(base);
        bool was_last = ++iterator->passes_done == dataset->count;
        /* TensorFlow opens one pass too many, which costs seeded shuffles a seed, unless it has
         * fused the repeat with a shuffle right before it. */
        if (!was_last || !hr_dataset_is_shuffle(dataset->base.inputs[0]))
            HR_TRY(begin_pass(iterator));
        if (was_last)
            break;
    }
    return HR_OK;
}

static void close(hr_iterator *base) {
    hr_iterator_free(((repeat_iterator *)base)->pass);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(repeat_dataset),
    .iterator_size = sizeof(repeat_iterator),
    .open = open,
    .next = next,
    .close = close,
};

static int64_t repeated_cardinality(int64_t once, int64_t count) {
    int64_t total;
    if (once == 0 || count == 0)
        return 0;
    if (count < 0)
        return HR_INFINITE_CARDINALITY;
    if (once < 0)
        return once;
    return __builtin_mul_overflow(once, count, &total) ? HR_UNKNOWN_CARDINALITY : total;
}

/* Repeats the dataset in `input`, which may be the op's output. */
static hr_status repeat(hr_op_call *call, const hr_tensor *input, const hr_tensor *count) {
    hr_dataset *once;
    int64_t times;
    HR_TRY(hr_tensor_get_dataset(input, "the input", &once));
    HR_TRY(hr_tensor_get_int(count, "count", &times));
    repeat_dataset *dataset;
    HR_TRY(hr_dataset_allocate(&vtable, &once, 1, &dataset));
    dataset->count = times;
    dataset->base.cardinality = repeated_cardinality(once->cardinality, times);
    hr_op_set_dataset(call, &dataset->base);
    return HR_OK;
}

static hr_status make_repeat(hr_op_call *call) {
    return repeat(call, call->inputs[0], call->inputs[1]);
}

static hr_status make_shuffle_and_repeat(hr_op_call *call) {
    HR_TRY(hr_make_shuffle(call));
    return repeat(call, &call->outputs[0], call->inputs[4]);
}

const hr_op_def hr_repeat_dataset_ops[] = {
    HR_DATASET_OP("RepeatDataset", 2, make_repeat, NULL),
    HR_DATASET_OP("ShuffleAndRepeatDataset", 5, make_shuffle_and_repeat, NULL),
    HR_DATASET_OP("ShuffleAndRepeatDatasetV2", 6, make_shuffle_and_repeat, NULL),
    {0},
};
