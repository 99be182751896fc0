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
