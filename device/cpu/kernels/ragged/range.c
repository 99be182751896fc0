/* A range for each row. */
#include "device/cpu/kernels/array/range.h"

#include "common/base/checked.h"
#include "device/cpu/kernels/array/elements.h"

/* The length of the inputs that are vectors, or 1 if all are scalars. */
static hr_status count_rows(const hr_op_call *call, int64_t *rows) {
    const hr_tensor *vector = NULL;
    for (size_t i = 0; i < call->input_count; i++) {
        const hr_tensor *input = call->inputs[i];
        if (input->shape.rank == 0)
            continue;
        HR_REQUIRE(input->shape.rank == 1 && (!vector || vector->count == input->count),
                   "starts, limits and deltas must be scalars, or vectors of one length");
        vector = input;
    }
    *rows = vector ? vector->count : 1;
    return HR_OK;
}

static hr_status prepare_ragged_range(hr_op_setup *setup) {
    return hr_attr_index_dtype(setup->node, "Tsplits", HR_INT64, setup->state);
}

static hr_status run_ragged_range(hr_op_call *call) {
    hr_tensor *splits = &call->outputs[0], *values = &call->outputs[1];
    int64_t rows, total = 0;
    HR_TRY(count_rows(call, &rows));
    HR_TRY(hr_op_allocate(call, 0, *(const hr_dtype *)call->state, HR_SHAPE(rows + 1)));
    hr_set_index(splits, 0, 0);
    hr_range range;
    for (int64_t row = 0; row < rows; row++) {
        HR_TRY(hr_range_measure(call->inputs, row, &range));
        HR_TRY(hr_checked_add(total, range.count, &total));
        HR_TRY(hr_check_index_fits(splits->dtype, total));
        hr_set_index(splits, row + 1, total);
    }
    HR_TRY(hr_op_allocate(call, 1, call->inputs[0]->dtype, HR_SHAPE(total)));
    for (int64_t row = 0; row < rows; row++) {
        HR_TRY(hr_range_measure(call->inputs, row, &range));
        hr_range_write(&range, true, hr_mutable_element_at(values, hr_index_at(splits, row)));
    }
    return HR_OK;
}

const hr_op_def hr_ragged_range_ops[] = {
    {.name = "RaggedRange",
     .inputs = 3,
     .outputs = "rt_nested_splits rt_dense_values",
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_ragged_range,
     .run = run_ragged_range},
    {0},
};
