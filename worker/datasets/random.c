/* Endless random numbers, which sample_from_datasets makes its choices from, and a random sample of
 * an input. Every worker draws its own numbers, so the source takes no splits. */
#include "device/cpu/kernels/random/distributions.h"
#include "worker/datasets/seeds.h"
#include "worker/datasets/stage.h"

typedef struct {
    hr_dataset base;
    hr_seeds seeds;
    float rate; /* of a sample */
} random_dataset;

typedef struct {
    hr_stage stage;
    hr_random_stream stream;
} random_iterator;

static hr_status open(hr_iterator *base) {
    random_dataset *dataset = (random_dataset *)base->dataset;
    ((random_iterator *)base)->stream = hr_seeds_begin_pass(&dataset->seeds);
    return base->dataset->input_count > 0 ? hr_stage_open(base) : HR_OK;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    random_iterator *iterator = (random_iterator *)base;
    for (; max > 0; max--) {
        hr_chunk_begin(out)->tensors[0] = hr_tensor_of_int64(hr_random_next(&iterator->stream));
        hr_chunk_commit(out);
    }
    return HR_OK;
}

static hr_status next_sampled(hr_iterator *base, size_t max, hr_chunk *out) {
    random_iterator *iterator = (random_iterator *)base;
    for (size_t given = 0; given == 0 || (given < max && hr_stage_has_input(&iterator->stage));) {
        hr_element *element;
        HR_TRY(hr_cursor_next(&iterator->stage.input, max, &element));
        if (!element)
            break;
        if (hr_random_float(&iterator->stream) < ((random_dataset *)base->dataset)->rate) {
            hr_chunk_push(out, element);
            given++;
        } else {
            hr_element_clear(element, out->arity);
        }
    }
    return HR_OK;
}

static void release(hr_dataset *base) {
    hr_seeds_clear(&((random_dataset *)base)->seeds);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(random_dataset),
    .iterator_size = sizeof(random_iterator),
    .open = open,
    .next = next,
    .release = release,
};

static hr_status make_random(hr_op_call *call) {
    int64_t seed, seed2;
    HR_TRY(hr_tensor_get_int(call->inputs[0], "seed", &seed));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "seed2", &seed2));
    random_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, &dataset));
    dataset->base.arity = 1;
    dataset->base.cardinality = HR_INFINITE_CARDINALITY;
    hr_seeds_init(
        &dataset->seeds, seed, seed2,
        hr_attr_bool(hr_dataset_node_of(call)->node, "rerandomize_each_iteration", false));
    return HR_OK;
}

static const hr_dataset_vtable sample_vtable = {
    .dataset_size = sizeof(random_dataset),
    .iterator_size = sizeof(random_iterator),
    .open = open,
    .next = next_sampled,
    .close = hr_stage_close,
    .release = release,
};

static hr_status make_sample(hr_op_call *call) {
    int64_t seed, seed2;
    HR_TRY(hr_tensor_expect(call->inputs[1], "rate", HR_FLOAT32, 0));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "seed", &seed));
    HR_TRY(hr_tensor_get_int(call->inputs[3], "seed2", &seed2));
    random_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &sample_vtable, 1, &dataset));
    dataset->base.cardinality = HR_UNKNOWN_CARDINALITY;
    dataset->rate = *(const float *)hr_tensor_data(call->inputs[1]);
    hr_seeds_init(&dataset->seeds, seed, seed2, false);
    return HR_OK;
}

const hr_op_def hr_random_dataset_ops[] = {
    HR_DATASET_OP("RandomDataset", 2, make_random, NULL),
    HR_DATASET_OP("ExperimentalRandomDataset", 2, make_random, NULL),
    HR_DATASET_OP("RandomDatasetV2", 3, make_random, NULL),
    HR_DATASET_OP("SamplingDataset", 4, make_sample, NULL),
    {0},
};
