/* Functions of the vectors along a tensor's last axis. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"

/* For a tensor of float32 or float64. */
static inline double float_at(const hr_tensor *tensor, int64_t at) {
    const void *data = hr_tensor_data(tensor);
    return tensor->dtype == HR_FLOAT32 ? ((const float *)data)[at] : ((const double *)data)[at];
}

static inline void set_float(hr_tensor *tensor, int64_t at, double value) {
    if (tensor->dtype == HR_FLOAT32)
        ((float *)hr_tensor_mutable(tensor))[at] = (float)value;
    else
        ((double *)hr_tensor_mutable(tensor))[at] = value;
}

static void subtract_maxima(hr_tensor *rows, int64_t length) {
    for (int64_t first = 0; first < rows->count; first += length) {
        double greatest = -INFINITY;
        for (int64_t i = first; i < first + length; i++)
            greatest = HR_MAX(greatest, float_at(rows, i));
        for (int64_t i = first; i < first + length; i++)
            set_float(rows, i, float_at(rows, i) - greatest);
    }
}

/* Replaces logits, of which `powers` has the exponentials, with shares or their logarithms. */
static void normalise(hr_tensor *logits, const hr_tensor *powers, int64_t length, bool logarithms) {
    for (int64_t first = 0; first < logits->count; first += length) {
        double sum = 0;
        for (int64_t i = first; i < first + length; i++)
            sum += float_at(powers, i);
        double inverse = logarithms ? -log(sum) : 1 / sum;
        for (int64_t i = first; i < first + length; i++)
            set_float(logits, i,
                      logarithms ? float_at(logits, i) + inverse : float_at(powers, i) * inverse);
    }
}

static hr_status run_softmax(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_among(input, "logits", HR_FLOATS));
    HR_REQUIRE(input->shape.rank > 0, "logits cannot be a scalar");
    int64_t length = input->shape.dims[input->shape.rank - 1];
    hr_dtype dtype = hr_at_least_float32(input->dtype);
    HR_SCOPED(hr_tensor) logits = {0};
    HR_SCOPED(hr_tensor) powers = {0};
    HR_TRY(hr_op_scratch(call, dtype, &input->shape, &logits));
    HR_TRY(hr_op_scratch(call, dtype, &input->shape, &powers));
    hr_cast_into(input, &logits);
    subtract_maxima(&logits, length);
    hr_loops_run(hr_best_loops(),
                 &(hr_tile){HR_MATH_EXP, dtype, dtype, .count = (size_t)logits.count,
                            .out = hr_tensor_mutable(&powers), .in = {hr_tensor_data(&logits)}});
    normalise(&logits, &powers, length, *(const bool *)call->op->data);
    return hr_tensor_cast(call, &logits, input->dtype, &call->outputs[0]);
}

/* Sets `to` to the 3-vectors of `from`, turned left by 1 or 2 places. */
static void turn_vectors(const hr_tensor *from, int64_t places, hr_tensor *to) {
    for (int64_t i = 0; i < 3; i++)
        hr_copy_strided(hr_mutable_element_at(to, i), hr_element_at(from, (i + places) % 3),
                        hr_dtype_size(to->dtype), &(hr_copy_axis){to->count / 3, 3, 3}, 1);
}

/* Sets `out` to a[i + places] * b[i - places], for the call's two inputs. */
static void multiply_turned(const hr_op_call *call, int64_t places, hr_tensor *spare,
                            hr_tensor *out) {
    turn_vectors(call->inputs[0], places, out);
    turn_vectors(call->inputs[1], 3 - places, spare);
    hr_combine(hr_best_loops(), HR_MATH_MUL, out->dtype, hr_tensor_mutable(out),
               hr_tensor_data(spare), out->count);
}

static hr_status run_cross(hr_op_call *call) {
    const hr_tensor *a = call->inputs[0], *b = call->inputs[1];
    const hr_shape *shape = &a->shape;
    HR_TRY(hr_expect_among(a, "a", HR_REALS));
    HR_TRY(hr_tensor_expect(b, "b", a->dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(shape->rank > 0 && hr_shape_equal(shape, &b->shape),
               "a of shape %s and b of shape %s are not pairs of vectors",
               hr_shape_text(shape).chars, hr_shape_text(&b->shape).chars);
    if (shape->dims[shape->rank - 1] != 3)
        return hr_error(HR_FAILED_PRECONDITION, "the shape %s does not end in 3",
                        hr_shape_text(shape).chars);
    HR_TRY(hr_op_allocate(call, 0, a->dtype, shape));
    if (a->count == 0)
        return HR_OK;
    HR_SCOPED(hr_tensor) spare = {0};
    HR_SCOPED(hr_tensor) backwards = {0};
    HR_TRY(hr_op_scratch(call, a->dtype, shape, &spare));
    HR_TRY(hr_op_scratch(call, a->dtype, shape, &backwards));
    multiply_turned(call, 1, &spare, &call->outputs[0]);
    multiply_turned(call, 2, &spare, &backwards);
    hr_combine(hr_best_loops(), HR_MATH_SUB, a->dtype, hr_tensor_mutable(&call->outputs[0]),
               hr_tensor_data(&backwards), a->count);
    return HR_OK;
}

const hr_op_def hr_math_vector_ops[] = {
    {.name = "Cross", .inputs = 2, .run = run_cross},
    {.name = "LogSoftmax", .inputs = 1, .run = run_softmax, .data = &(const bool){true}},
    {.name = "Softmax", .inputs = 1, .run = run_softmax, .data = &(const bool){false}},
    {0},
};
