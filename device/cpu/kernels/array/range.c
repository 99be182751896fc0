#include "device/cpu/kernels/array/range.h"

#include <math.h>

#include "common/tensor/half.h"
#include "device/cpu/kernels/array/elements.h"

/* Floats of every width are computed as doubles and rounded after each step, which gives the same
 * as computing in that width. */
static double load_real(hr_dtype dtype, const void *from) {
    switch (dtype) {
    case HR_FLOAT16:
        return hr_float16_to_float(*(const uint16_t *)from);
    case HR_BFLOAT16:
        return hr_bfloat16_to_float(*(const uint16_t *)from);
    case HR_FLOAT32:
        return *(const float *)from;
    default:
        return *(const double *)from;
    }
}

static double rounded(hr_dtype dtype, double value) {
    switch (dtype) {
    case HR_FLOAT16:
        return hr_float16_to_float(hr_float16_from_float((float)value));
    case HR_BFLOAT16:
        return hr_bfloat16_to_float(hr_bfloat16_from_float((float)value));
    case HR_FLOAT32:
        return (float)value;
    default:
        return value;
    }
}

static void store_real(hr_dtype dtype, void *to, int64_t index, double value) {
    if (dtype == HR_FLOAT16)
        ((uint16_t *)to)[index] = hr_float16_from_float((float)value);
    else if (dtype == HR_BFLOAT16)
        ((uint16_t *)to)[index] = hr_bfloat16_from_float((float)value);
    else if (dtype == HR_FLOAT32)
        ((float *)to)[index] = (float)value;
    else
        ((double *)to)[index] = value;
}

static hr_status measure_reals(double start, double limit, double delta, hr_range *range) {
    HR_REQUIRE(delta != 0, "Requires delta != 0");
    range->start.real = start;
    range->delta.real = delta;
    range->backwards = delta > 0 ? start > limit : start < limit;
    if (range->backwards)
        return HR_OK;
    double count = ceil(fabs(rounded(range->dtype, rounded(range->dtype, limit - start) / delta)));
    HR_REQUIRE(count < 0x1p63, "a range cannot go from %g to %g in steps of %g", start, limit,
               delta);
    range->count = (int64_t)count;
    return HR_OK;
}

static hr_status measure_integers(int64_t start, int64_t limit, int64_t delta, hr_range *range) {
    HR_REQUIRE(delta != 0, "Requires delta != 0");
    range->start.integer = start;
    range->delta.integer = delta;
    range->backwards = delta > 0 ? start > limit : start < limit;
    if (range->backwards || start == limit)
        return HR_OK;
    uint64_t span = (uint64_t)limit - (uint64_t)start, step = (uint64_t)delta;
    uint64_t count = delta > 0 ? (span - 1) / step + 1 : (-span - 1) / -step + 1;
    HR_REQUIRE(count <= INT64_MAX, "a range cannot go from %jd to %jd in steps of %jd", start,
               limit, delta);
    range->count = (int64_t)count;
    return HR_OK;
}

hr_status hr_range_measure(const hr_tensor *const *bounds, int64_t index, hr_range *out) {
    hr_dtype dtype = bounds[0]->dtype;
    int64_t at[3];
    for (int i = 0; i < 3; i++) {
        HR_REQUIRE(bounds[i]->dtype == dtype, "start, limit and delta must have one dtype");
        at[i] = bounds[i]->shape.rank > 0 ? index : 0;
    }
    *out = (hr_range){.dtype = dtype};
    if (dtype == HR_INT32 || dtype == HR_INT64)
        return measure_integers(hr_tensor_int_at(bounds[0], at[0]),
                                hr_tensor_int_at(bounds[1], at[1]),
                                hr_tensor_int_at(bounds[2], at[2]), out);
    if (hr_dtypes[dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("a range", dtype);
    return measure_reals(load_real(dtype, hr_element_at(bounds[0], at[0])),
                         load_real(dtype, hr_element_at(bounds[1], at[1])),
                         load_real(dtype, hr_element_at(bounds[2], at[2])), out);
}

void hr_range_write(const hr_range *range, bool by_sums, void *to) {
    hr_dtype dtype = range->dtype;
    int64_t count = range->count;
    uint64_t start = (uint64_t)range->start.integer, delta = (uint64_t)range->delta.integer;
    if (dtype == HR_INT32) {
        for (int64_t i = 0; i < count; i++)
            ((uint32_t *)to)[i] = (uint32_t)start + (uint32_t)i * (uint32_t)delta;
    } else if (dtype == HR_INT64) {
        for (int64_t i = 0; i < count; i++)
            ((uint64_t *)to)[i] = start + (uint64_t)i * delta;
    } else if (by_sums) {
        double value = range->start.real;
        for (int64_t i = 0; i < count; i++) {
            store_real(dtype, to, i, value);
            value = rounded(dtype, value + range->delta.real);
        }
    } else {
        for (int64_t i = 0; i < count; i++)
            store_real(dtype, to, i,
                       range->start.real +
                           rounded(dtype, rounded(dtype, (double)i) * range->delta.real));
    }
}

static hr_status run_range(hr_op_call *call) {
    for (int i = 0; i < 3; i++)
        HR_REQUIRE(call->inputs[i]->count == 1 && call->inputs[i]->shape.rank <= 1,
                   "start, limit and delta must be scalars, but one has shape %s",
                   hr_shape_text(&call->inputs[i]->shape).chars);
    hr_range range;
    HR_TRY(hr_range_measure(call->inputs, 0, &range));
    HR_REQUIRE(!range.backwards,
               "Requires start <= limit when delta > 0, and start >= limit when delta < 0");
    HR_TRY(hr_op_allocate(call, 0, range.dtype, HR_SHAPE(range.count)));
    hr_range_write(&range, false, hr_tensor_mutable(&call->outputs[0]));
    return HR_OK;
}

const hr_op_def hr_array_range_ops[] = {
    {.name = "Range", .inputs = 3, .run = run_range},
    {0},
};
