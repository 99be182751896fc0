#include "device/cpu/kernels/math/numeric.h"

#include <float.h>

#include "common/thread/pool.h"

#define STEPS_BETWEEN_CHECKS (INT64_C(1) << 24)

hr_status hr_expect_among(const hr_tensor *tensor, const char *what, unsigned kinds) {
    return hr_dtype_is_among(tensor->dtype, kinds) ? HR_OK
                                                   : hr_unsupported_dtype(what, tensor->dtype);
}

hr_dtype hr_widest_dtype(hr_dtype dtype) {
    switch (hr_dtypes[dtype].kind) {
    case HR_KIND_FLOAT:
        return HR_FLOAT64;
    case HR_KIND_COMPLEX:
        return HR_COMPLEX128;
    case HR_KIND_SIGNED:
        return HR_INT64;
    default:
        return HR_UINT64;
    }
}

hr_status hr_tensor_cast(const hr_op_call *call, const hr_tensor *from, hr_dtype dtype,
                         hr_tensor *out) {
    if (from->dtype == dtype) {
        *out = hr_tensor_share(from);
        return HR_OK;
    }
    HR_TRY(hr_op_scratch(call, dtype, &from->shape, out));
    hr_cast_into(from, out);
    return HR_OK;
}

hr_status hr_op_output_writable(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_tensor *output = &call->outputs[0];
    if ((call->last_uses & 1) && hr_tensor_is_exclusive(input)) {
        *output = hr_tensor_share(input);
        return HR_OK;
    }
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &input->shape));
    hr_copy_bytes(hr_tensor_mutable(output), hr_tensor_data(input), hr_tensor_bytes(input));
    return hr_tensor_keep(output, input);
}

void hr_conjugate(hr_tensor *tensor) {
    if (hr_dtypes[tensor->dtype].kind != HR_KIND_COMPLEX)
        return;
    /* The last byte of an element holds the sign of its imaginary part. */
    uint8_t *bytes = hr_tensor_mutable(tensor);
    size_t size = hr_dtype_size(tensor->dtype), end = hr_tensor_bytes(tensor);
    for (size_t at = size - 1; at < end; at += size)
        bytes[at] ^= 0x80;
}

void hr_fill_neutral(hr_math_op op, hr_dtype dtype, void *to, int64_t count) {
    static const double greatest_float[HR_DTYPE_END] = {[HR_FLOAT16] = 65504,
                                                        [HR_BFLOAT16] = 0x1.fep127,
                                                        [HR_FLOAT32] = FLT_MAX,
                                                        [HR_FLOAT64] = DBL_MAX};
    _Alignas(16) char element[16];
    bool least = op == HR_MATH_MAXIMUM;
    if (!least && op != HR_MATH_MINIMUM) {
        hr_loops_cast(hr_best_loops(), HR_BOOL, &(bool){op == HR_MATH_MUL}, dtype, element, 1);
    } else if (hr_dtype_is_integer(dtype)) {
        bool is_signed = hr_dtypes[dtype].kind == HR_KIND_SIGNED;
        uint64_t greatest = UINT64_MAX >> (64 - 8 * hr_dtype_size(dtype) + is_signed);
        memcpy(element, &(uint64_t){least ? ~greatest : greatest}, sizeof greatest);
    } else {
        double limit = least ? -greatest_float[dtype] : greatest_float[dtype];
        hr_loops_cast(hr_best_loops(), HR_FLOAT64, &limit, dtype, element, 1);
    }
    hr_fill(to, element, hr_dtype_size(dtype), count);
}

hr_status hr_effort_add(hr_effort *effort, int64_t steps) {
    effort->steps += steps;
    if (effort->steps < STEPS_BETWEEN_CHECKS)
        return HR_OK;
    effort->steps = 0;
    hr_pool_yield();
    return hr_run_check(effort->context);
}
