/* A Fisher-Yates shuffle of a tensor's rows. */
#include "device/cpu/kernels/random/source.h"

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
    int64_t rows = input->count <= 1 ? 1 : input->shape.dims[0];
    hr_philox philox;
    uint64_t draws = (uint64_t)rows - 1;
    HR_TRY(hr_random_begin(call, call->input_count > 1 ? HR_FROM_KEY : HR_FROM_NODE, call->state,
                           (draws + 3) / 4, &philox));
    if (rows == 1) {
        *output = hr_tensor_share(input);
        return HR_OK;
    }
    HR_REQUIRE(rows <= UINT32_MAX, "%jd rows are too many to shuffle", rows);
    HR_SCOPED(hr_tensor) permutation = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_UINT32, HR_SHAPE(rows), &permutation));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &input->shape));

    uint32_t *order = hr_tensor_mutable(&permutation);
    permute(philox, (uint32_t)rows, order);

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
     .prepare = hr_random_source_prepare,
     .run = run_shuffle},
    {.name = "StatelessShuffle", .inputs = 4, .run = run_shuffle},
    {0},
};
