/* Ops between complex numbers and their parts. */
#include <math.h>

#include "device/cpu/kernels/math/numeric.h"

static hr_status run_complex(hr_op_call *call) {
    hr_dtype part = call->inputs[0]->dtype;
    if (part != HR_FLOAT32 && part != HR_FLOAT64)
        return hr_unsupported_dtype("real", part);
    HR_TRY(hr_tensor_expect(call->inputs[1], "imag", part, HR_UNKNOWN_SIZE));
    hr_shape shape;
    HR_TRY(hr_elementwise_shape(call, &shape));
    HR_TRY(hr_op_allocate(call, 0, part == HR_FLOAT32 ? HR_COMPLEX64 : HR_COMPLEX128, &shape));
    size_t size = hr_dtype_size(part);
    for (size_t k = 0; k < 2; k++) {
        hr_copy_axis axes[HR_MAX_RANK];
        hr_broadcast_axes(&call->inputs[k]->shape, &shape, axes);
        for (int axis = 0; axis < shape.rank; axis++)
            axes[axis].to *= 2;
        hr_copy_strided((char *)hr_tensor_mutable(&call->outputs[0]) + k * size,
                        hr_tensor_data(call->inputs[k]), size, axes, shape.rank);
    }
    return HR_OK;
}

static hr_status expect_complex(const hr_op_call *call) {
    return hr_expect_among(call->inputs[0], "the input", HR_INEXACT & ~HR_FLOATS);
}

static hr_status allocate_reals(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(expect_complex(call));
    return hr_op_allocate(call, 0, input->dtype == HR_COMPLEX64 ? HR_FLOAT32 : HR_FLOAT64,
                          &input->shape);
}

static hr_status output_part(hr_op_call *call, size_t part) {
    HR_TRY(allocate_reals(call));
    hr_tensor *output = &call->outputs[0];
    size_t size = hr_dtype_size(output->dtype);
    hr_copy_strided(hr_tensor_mutable(output), hr_element_at(call->inputs[0], 0) + part * size,
                    size, &(hr_copy_axis){output->count, 1, 2}, 1);
    return HR_OK;
}

static hr_status run_real(hr_op_call *call) {
    return output_part(call, 0);
}

static hr_status run_imag(hr_op_call *call) {
    return output_part(call, 1);
}

/* A double holds the square of any float, so this is hypotf in a loop that vectorises. */
static void magnitudes(const float *restrict pairs, float *restrict out, int64_t count) {
    int nans = 0;
    for (int64_t i = 0; i < count; i++) {
        double real = pairs[2 * i], imaginary = pairs[2 * i + 1];
        out[i] = (float)sqrt(real * real + imaginary * imaginary);
        nans |= out[i] != out[i];
    }
    /* An infinite part wins over a NaN. */
    for (int64_t i = 0; nans && i < count; i++)
        out[i] = hypotf(pairs[2 * i], pairs[2 * i + 1]);
}

static hr_status run_abs(hr_op_call *call) {
    HR_TRY(allocate_reals(call));
    hr_tensor *output = &call->outputs[0];
    if (output->dtype == HR_FLOAT32) {
        magnitudes(hr_tensor_data(call->inputs[0]), hr_tensor_mutable(output), output->count);
        return HR_OK;
    }
    const double *pairs = hr_tensor_data(call->inputs[0]);
    for (int64_t i = 0; i < output->count; i++)
        ((double *)hr_tensor_mutable(output))[i] = hypot(pairs[2 * i], pairs[2 * i + 1]);
    return HR_OK;
}

static hr_status run_angle(hr_op_call *call) {
    HR_TRY(allocate_reals(call));
    hr_tensor *output = &call->outputs[0];
    const float *floats = hr_tensor_data(call->inputs[0]);
    const double *doubles = hr_tensor_data(call->inputs[0]);
    void *out = hr_tensor_mutable(output);
    for (int64_t i = 0; i < output->count; i++) {
        if (output->dtype == HR_FLOAT32)
            ((float *)out)[i] = atan2f(floats[2 * i + 1], floats[2 * i]);
        else
            ((double *)out)[i] = atan2(doubles[2 * i + 1], doubles[2 * i]);
    }
    return HR_OK;
}

static hr_status run_conj(hr_op_call *call) {
    HR_TRY(expect_complex(call));
    HR_TRY(hr_op_output_writable(call));
    hr_conjugate(&call->outputs[0]);
    return HR_OK;
}

const hr_op_def hr_math_complex_ops[] = {
    {.name = "Angle", .inputs = 1, .run = run_angle},
    {.name = "Complex", .inputs = 2, .run = run_complex},
    {.name = "ComplexAbs", .inputs = 1, .run = run_abs},
    {.name = "Conj", .inputs = 1, .run = run_conj},
    {.name = "Imag", .inputs = 1, .run = run_imag},
    {.name = "Real", .inputs = 1, .run = run_real},
    {0},
};
