/* What the kernels share that compute in a few wide dtypes, and serve the others by casting. */
#pragma once

#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/math/elementwise.h"

static inline const hr_loops *hr_best_loops(void) {
    return hr_loops_for(hr_simd_detect());
}

/* `kinds` is a set such as HR_FLOATS. */
HR_MUST_USE hr_status hr_expect_among(const hr_tensor *tensor, const char *what, unsigned kinds);

/* float32 for the 16-bit floats, else the dtype itself. */
static inline hr_dtype hr_at_least_float32(hr_dtype dtype) {
    return dtype == HR_FLOAT16 || dtype == HR_BFLOAT16 ? HR_FLOAT32 : dtype;
}

/* The widest dtype of the same kind; for bool, uint64. */
hr_dtype hr_widest_dtype(hr_dtype dtype);

/* For tensors of numbers or bool that have as many elements. */
static inline void hr_cast_into(const hr_tensor *from, hr_tensor *to) {
    hr_loops_cast(hr_best_loops(), from->dtype, hr_tensor_data(from), to->dtype,
                  hr_tensor_mutable(to), (size_t)from->count);
}

/* For numbers and bool. Shares the data if it has that dtype already. */
HR_MUST_USE hr_status hr_tensor_cast(const hr_op_call *call, const hr_tensor *from, hr_dtype dtype,
                                     hr_tensor *out);

/* A new tensor that is no output. */
HR_MUST_USE static inline hr_status hr_op_scratch(const hr_op_call *call, hr_dtype dtype,
                                                  const hr_shape *shape, hr_tensor *out) {
    return hr_tensor_new(call->context->memory, dtype, shape, out);
}

/* Sets output 0 to a new tensor of zeroes, or of empty strings. */
HR_MUST_USE static inline hr_status hr_op_output_zeros(hr_op_call *call, hr_dtype dtype,
                                                       const hr_shape *shape) {
    return hr_op_output_broadcast(call, &(hr_tensor){.count = 1, .dtype = dtype}, shape);
}

/* Sets output 0 to input 0's elements, which the kernel may change. They are copied only if
 * something else can see them. */
HR_MUST_USE hr_status hr_op_output_writable(hr_op_call *call);

/* In place. Does nothing unless the dtype is complex. */
void hr_conjugate(hr_tensor *tensor);

/* Fills `count` elements with the value that the op leaves unchanged. For the minimum and the
 * maximum, that is the dtype's finite limit. */
void hr_fill_neutral(hr_math_op op, hr_dtype dtype, void *to, int64_t count);

/* totals[i] = op(totals[i], values[i]). Sums of single numbers are common, and need no call. */
static inline void hr_combine(const hr_loops *loops, hr_math_op op, hr_dtype dtype, void *totals,
                              const void *values, int64_t count) {
    bool lone_sum = count == 1 && op == HR_MATH_ADD;
    if (lone_sum && dtype == HR_FLOAT32)
        *(float *)totals += *(const float *)values;
    else if (lone_sum && dtype == HR_INT32)
        *(uint32_t *)totals += *(const uint32_t *)values;
    else if (lone_sum && dtype == HR_INT64)
        *(uint64_t *)totals += *(const uint64_t *)values;
    else
        hr_loops_run(loops, &(hr_tile){op, dtype, dtype, .count = (size_t)count, .out = totals,
                                       .in = {totals, values}});
}

/* For a kernel whose work can be far more than its data. It lets others run, and can be cancelled,
 * but only after some milliseconds, so that small cases are still folded into constants. */
typedef struct {
    const hr_run_context *context;
    int64_t steps;
} hr_effort;

HR_MUST_USE hr_status hr_effort_add(hr_effort *effort, int64_t steps);
