/* RandomShuffle: a Fisher-Yates shuffle of a tensor's rows. */
#include "device/cpu/kernels/random/source.h"

static hr_status prepare_shuffle(hr_op_setup *setup) {
    hr_random_source_init(setup->state, setup);
    return HR_OK;
}

static void permute(hr_philox philox, uint32_t count, uint32_t *order) {
    hr_random_stream stream = {.philox = philox};
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    for (uint32_t i = 0; i + 1 < count; i++) {
        uint32_t other = i + hr_random_next(&stream) % (count - i), chosen = order[other];
        order[other] = order[i];
        order[i] = chosen;
    }
}

static hr_status run_shuffle(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_tensor *output = &call->outputs[0];
    if (input->count <= 1 || input->shape.dims[0] <= 1) {
        *output = hr_tensor_share(input);
        return HR_OK;
    }
    int64_t rows = input->shape.dims[0];
    HR_REQUIRE(rows <= UINT32_MAX, "%jd rows are too many to shuffle", rows);
    HR_SCOPED(hr_tensor) permutation = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_UINT32, HR_SHAPE(rows), &permutation));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &input->shape));

    uint32_t *order = hr_tensor_mutable(&permutation);
    uint64_t draws = (uint64_t)rows - 1;
    permute(hr_random_source_reserve(call->state, (draws + 3) / 4), (uint32_t)rows, order);

    size_t row_size = hr_tensor_bytes(input) / (size_t)rows;
    const char *from = hr_tensor_data(input);
    char *to = hr_tensor_mutable(output);
    for (int64_t row = 0; row < rows; row++)
        to = mempcpy(to, from + order[row] * row_size, row_size);
    return hr_tensor_keep(output, input);
}

const hr_op_def hr_random_shuffle_ops[] = {
    {.name = "RandomShuffle",
     .inputs = 1,
     .flags = HR_OP_STATEFUL,
     .state_size = sizeof(hr_random_source),
     .prepare = prepare_shuffle,
     .run = run_shuffle},
    {0},
};
