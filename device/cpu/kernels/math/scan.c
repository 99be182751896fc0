/* Ops that walk one axis in order: running totals, and the position of the extreme. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/math/elementwise.h"

/* Input 0 as [outer, length, inner], around the axis that input 1 names. */
typedef struct {
    int axis;
    size_t outer, length, inner;
} axis_split;

static hr_status split_at_axis(const hr_op_call *call, unsigned kinds, axis_split *out) {
    const hr_shape *shape = &call->inputs[0]->shape;
    if (!hr_dtype_is_among(call->inputs[0]->dtype, kinds))
        return hr_unsupported_dtype("the input", call->inputs[0]->dtype);
    int64_t axis;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "the axis", &axis));
    HR_TRY(hr_resolve_axis(axis, shape->rank, &out->axis));
    out->outer = (size_t)hr_shape_product(shape, 0, out->axis);
    out->length = (size_t)shape->dims[out->axis];
    out->inner = (size_t)hr_shape_product(shape, out->axis + 1, shape->rank);
    return HR_OK;
}

typedef struct {
    hr_elementwise elementwise;
    bool exclusive, reverse;
} scan_state;

static hr_status prepare_scan(hr_op_setup *setup) {
    scan_state *state = setup->state;
    state->exclusive = hr_attr_bool(setup->node, "exclusive", false);
    state->reverse = hr_attr_bool(setup->node, "reverse", false);
    return hr_elementwise_prepare(setup);
}

/* Scans the rows of one [length, inner] matrix. */
static void scan_matrix(const scan_state *state, const axis_split *split, hr_dtype dtype,
                        const char *in, char *out) {
    const hr_loops *loops = state->elementwise.loops;
    hr_tile tile = {state->elementwise.def.op, dtype, dtype, .count = split->inner};
    size_t size = hr_dtype_size(dtype), row_bytes = split->inner * size;
    ptrdiff_t step = state->reverse ? -(ptrdiff_t)row_bytes : (ptrdiff_t)row_bytes;
    if (state->reverse) {
        in += (split->length - 1) * row_bytes;
        out += (split->length - 1) * row_bytes;
    }
    if (state->exclusive) {
        bool identity = tile.op == HR_MATH_MUL;
        hr_loops_cast(loops, HR_BOOL, &identity, dtype, out, 1);
        for (size_t i = 1; i < split->inner; i++)
            memcpy(out + i * size, out, size);
    } else {
        memcpy(out, in, row_bytes);
    }
    for (size_t row = 1; row < split->length; row++, in += step, out += step) {
        tile.in[0] = out;
        tile.in[1] = state->exclusive ? in : in + step;
        tile.out = out + step;
        hr_loops_run(loops, &tile);
    }
}

static hr_status run_scan(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    axis_split split = {0};
    HR_TRY(split_at_axis(call, HR_NUMBERS, &split));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &input->shape));
    size_t matrix_bytes = split.length * split.inner * hr_dtype_size(input->dtype);
    for (size_t offset = 0; offset < hr_tensor_bytes(input); offset += matrix_bytes)
        scan_matrix(call->state, &split, input->dtype, (const char *)hr_tensor_data(input) + offset,
                    (char *)hr_tensor_mutable(&call->outputs[0]) + offset);
    return HR_OK;
}

static hr_status prepare_extreme(hr_op_setup *setup) {
    hr_elementwise *state = setup->state;
    HR_TRY(hr_elementwise_prepare(setup));
    state->def.result = hr_attr_dtype(setup->node, "output_type", HR_INT64);
    if (!hr_dtype_is_integer(state->def.result))
        return hr_unsupported_dtype("output_type", state->def.result);
    return HR_OK;
}

/* Each gives the first position of the greatest or least of `count` values. NaN never wins. */

static int64_t extreme_float(const double *values, size_t count, size_t stride, bool greatest) {
    double best = -INFINITY, sign = greatest ? 1 : -1;
    size_t position = 0;
    for (size_t i = 0; i < count; i++) {
        if (sign * values[i * stride] > best) {
            best = sign * values[i * stride];
            position = i;
        }
    }
    return (int64_t)position;
}

/* `flip` holds the bits to invert so that the wanted value is the greatest unsigned one. */
static int64_t extreme_integer(const uint64_t *values, size_t count, size_t stride, uint64_t flip) {
    uint64_t best = 0;
    size_t position = 0;
    for (size_t i = 0; i < count; i++) {
        if ((values[i * stride] ^ flip) > best) {
            best = values[i * stride] ^ flip;
            position = i;
        }
    }
    return (int64_t)position;
}

/* `matrix` has room for one [length, inner] matrix of the input, widened to 64 bits. */
static void find_extremes(const hr_elementwise *state, const hr_tensor *input,
                          const axis_split *split, hr_tensor *matrix, hr_tensor *result) {
    bool greatest = state->def.op == HR_MATH_MAXIMUM;
    bool is_signed = hr_dtypes[input->dtype].kind == HR_KIND_SIGNED;
    uint64_t flip = (greatest ? 0 : UINT64_MAX) ^ (uint64_t)is_signed << 63;
    const char *in = hr_tensor_data(input);
    char *out = hr_tensor_mutable(result), *wide = hr_tensor_mutable(matrix);
    for (size_t m = 0; m < split->outer; m++) {
        hr_loops_cast(state->loops, input->dtype, in, matrix->dtype, wide, (size_t)matrix->count);
        in += (size_t)matrix->count * hr_dtype_size(input->dtype);
        for (size_t i = 0; i < split->inner; i++, out += hr_dtype_size(result->dtype)) {
            const void *column = wide + i * 8;
            int64_t position = matrix->dtype == HR_FLOAT64
                                   ? extreme_float(column, split->length, split->inner, greatest)
                                   : extreme_integer(column, split->length, split->inner, flip);
            hr_loops_cast(state->loops, HR_INT64, &position, result->dtype, out, 1);
        }
    }
}

static hr_status run_extreme(hr_op_call *call) {
    const hr_elementwise *state = call->state;
    const hr_tensor *input = call->inputs[0];
    axis_split split = {0};
    HR_TRY(split_at_axis(call, state->def.kinds, &split));
    HR_REQUIRE(split.length > 0, "axis %d of shape %s is empty", split.axis,
               hr_shape_text(&input->shape).chars);
    hr_shape shape = input->shape;
    hr_shape_remove(&shape, split.axis);
    HR_TRY(hr_op_allocate(call, 0, state->def.result, &shape));
    if (input->count == 0)
        return HR_OK;
    HR_SCOPED(hr_tensor) matrix = {0};
    hr_dtype wide = hr_dtype_is_among(input->dtype, HR_FLOATS) ? HR_FLOAT64 : HR_UINT64;
    HR_TRY(hr_tensor_new(call->context->memory, wide,
                         HR_SHAPE((int64_t)(split.length * split.inner)), &matrix));
    find_extremes(state, input, &split, &matrix, &call->outputs[0]);
    return HR_OK;
}

#define SCAN(op_name, op)                                                                          \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .state_size = sizeof(scan_state), .prepare = prepare_scan, \
        .run = run_scan, .data = &(const hr_math_def){op, .kinds = HR_NUMBERS},                    \
    }

#define EXTREME(op_name, op)                                                                       \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .state_size = sizeof(hr_elementwise),                      \
        .prepare = prepare_extreme, .run = run_extreme,                                            \
        .data = &(const hr_math_def){op, .kinds = HR_BOOLS | HR_REALS},                            \
    }

const hr_op_def hr_math_scan_ops[] = {
    SCAN("Cumsum", HR_MATH_ADD),
    SCAN("Cumprod", HR_MATH_MUL),
    EXTREME("ArgMax", HR_MATH_MAXIMUM),
    EXTREME("ArgMin", HR_MATH_MINIMUM),
    {0},
};
