/* What most string kernels begin with. */
#pragma once

#include "device/op.h"

static inline hr_status hr_expect_strings(const hr_tensor *input) {
    return hr_tensor_expect(input, "the input", HR_STRING, HR_UNKNOWN_SIZE);
}

/* An output of strings that may be views of those in input 0. The caller sets each of *views. */
static inline hr_status hr_allocate_views(hr_op_call *call, size_t output, const hr_shape *shape,
                                          hr_string **views) {
    HR_TRY(hr_op_allocate(call, output, HR_STRING, shape));
    *views = hr_tensor_mutable(&call->outputs[output]);
    return hr_tensor_keep(&call->outputs[output], call->inputs[0]);
}

/* A kernel whose output has a new string for each of input 0. `set` makes the one at `index`. */
static inline hr_status hr_map_strings(hr_op_call *call,
                                       hr_status (*set)(hr_op_call *call, int64_t index,
                                                        hr_string input)) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_strings(input));
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &input->shape));
    for (int64_t i = 0; i < input->count; i++)
        HR_TRY(set(call, i, ((const hr_string *)hr_tensor_data(input))[i]));
    return HR_OK;
}
