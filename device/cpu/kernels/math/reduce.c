/* Reductions, made of the elementwise loops. Tiles are combined lane by lane and the lanes folded
 * in halves, so the order of a sum is the same with every instruction set. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/numeric.h"

/* An axis no longer than this is reduced for many results at once. */
#define SHORT_AXIS 16

typedef struct {
    hr_math_op op;
    unsigned kinds;
    bool mean;
} reduction_def;

typedef struct {
    const hr_loops *loops;
    bool keep_dims;
} reduction_state;

/* Reduces [outer, length, inner] elements of `dtype` to [outer, inner] elements of `wide`. */
typedef struct {
    const hr_loops *loops;
    hr_math_op op;
    hr_dtype dtype, wide;
    size_t outer, length, inner;
} pass;

static void combine(const pass *p, void *totals, const void *values, size_t count) {
    hr_tile tile = {p->op, p->wide, p->wide, .count = count, .out = totals, .in = {totals, values}};
    hr_loops_run(p->loops, &tile);
}

/* Takes up to a tile of input into `totals`, which the first call sets. */
static void accumulate(const pass *p, bool first, void *totals, const void *in, size_t count) {
    _Alignas(32) char widened[HR_TILE_BYTES];
    if (first || p->dtype != p->wide) {
        hr_loops_cast(p->loops, p->dtype, in, p->wide, first ? totals : widened, count);
        in = widened;
    }
    if (!first)
        combine(p, totals, in, count);
}

/* Reduces `width` columns of one [length, inner] matrix. Narrow rows go several to a tile. */
static void reduce_columns(const pass *p, const char *in, size_t width, char *out) {
    _Alignas(32) char totals[HR_TILE_BYTES];
    size_t row_bytes = width * hr_dtype_size(p->wide);
    size_t rows = width == p->inner ? HR_MIN(HR_TILE_BYTES / row_bytes, p->length) : 1;
    for (size_t row = 0; row < p->length; row += rows)
        accumulate(p, row == 0, totals, in + row * p->inner * hr_dtype_size(p->dtype),
                   HR_MIN(rows, p->length - row) * width);
    for (; rows > 1; rows -= rows / 2)
        combine(p, totals, totals + (rows - rows / 2) * row_bytes, rows / 2 * width);
    memcpy(out, totals, row_bytes);
}

static inline void gather_sized(char *to, const char *from, size_t size, size_t stride,
                                size_t count) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * stride, size);
}

static void gather(char *to, const char *from, size_t size, size_t stride, size_t count) {
    if (size == 1)
        gather_sized(to, from, 1, stride, count);
    else if (size == 4)
        gather_sized(to, from, 4, stride, count);
    else if (size == 8)
        gather_sized(to, from, 8, stride, count);
    else
        gather_sized(to, from, size, stride, count);
}

/* For a short last axis, such as the channels of an image: the lanes are different results. */
static void reduce_short_rows(const pass *p, const char *in, char *out) {
    _Alignas(32) char column[HR_TILE_BYTES];
    size_t size = hr_dtype_size(p->dtype), wide_size = hr_dtype_size(p->wide);
    size_t most = HR_TILE_BYTES / wide_size;
    for (size_t first = 0; first < p->outer; first += most) {
        size_t count = HR_MIN(most, p->outer - first);
        for (size_t k = 0; k < p->length; k++) {
            gather(column, in + (first * p->length + k) * size, size, p->length * size, count);
            accumulate(p, k == 0, out + first * wide_size, column, count);
        }
    }
}

static void run_pass(const pass *p, const char *in, char *out) {
    if (p->inner == 1 && p->length <= SHORT_AXIS && p->outer > 1) {
        reduce_short_rows(p, in, out);
        return;
    }
    size_t size = hr_dtype_size(p->dtype), wide_size = hr_dtype_size(p->wide);
    size_t most = HR_TILE_BYTES / wide_size;
    for (size_t matrix = 0; matrix < p->outer; matrix++)
        for (size_t first = 0; first < p->inner; first += most)
            reduce_columns(p, in + (matrix * p->length * p->inner + first) * size,
                           HR_MIN(most, p->inner - first),
                           out + (matrix * p->inner + first) * wide_size);
}

/* Sums of floats are kept in double precision, and means of integers in 64 bits. */
static hr_dtype accumulator(const reduction_def *def, hr_dtype dtype) {
    bool sums = def->op == HR_MATH_ADD;
    switch (hr_dtypes[dtype].kind) {
    case HR_KIND_FLOAT:
        return sums || dtype == HR_FLOAT64 ? HR_FLOAT64 : HR_FLOAT32;
    case HR_KIND_COMPLEX:
        return HR_COMPLEX128;
    case HR_KIND_SIGNED:
        return def->mean ? HR_INT64 : dtype;
    default:
        return def->mean ? HR_UINT64 : dtype;
    }
}

/* One pass for each run of neighbouring axes, outermost first. `axes` has a bit for each. */
static hr_status reduce_axes(const hr_op_call *call, unsigned axes, hr_tensor *totals) {
    const reduction_state *state = call->state;
    const reduction_def *def = call->op->data;
    const hr_tensor *from = call->inputs[0];
    const hr_shape *shape = &from->shape;
    pass p = {state->loops, def->op, .wide = accumulator(def, from->dtype), .outer = 1};
    for (int begin = 0, end; begin < shape->rank; begin = end) {
        bool reduced = axes >> begin & 1;
        for (end = begin; end < shape->rank && (axes >> end & 1) == reduced;)
            end++;
        p.length = (size_t)hr_shape_product(shape, begin, end);
        if (!reduced) {
            p.outer *= p.length;
            continue;
        }
        p.inner = (size_t)hr_shape_product(shape, end, shape->rank);
        p.dtype = from->dtype;
        hr_tensor next;
        HR_TRY(hr_tensor_new(call->context->memory, p.wide, HR_SHAPE((int64_t)(p.outer * p.inner)),
                             &next));
        run_pass(&p, hr_tensor_data(from), hr_tensor_mutable(&next));
        hr_tensor_clear(totals);
        *totals = next;
        from = totals;
    }
    return HR_OK;
}

static void divide(hr_tensor *totals, int64_t divisor) {
    void *data = hr_tensor_mutable(totals);
    for (size_t i = 0; i < hr_tensor_bytes(totals) / 8; i++) {
        if (totals->dtype == HR_INT64)
            ((int64_t *)data)[i] /= divisor;
        else if (totals->dtype == HR_UINT64)
            ((uint64_t *)data)[i] /= (uint64_t)divisor;
        else
            ((double *)data)[i] /= (double)divisor;
    }
}

/* The result of reducing no elements. */
static void write_identity(const hr_loops *loops, const reduction_def *def, hr_dtype dtype,
                           void *out) {
    bool least = def->op == HR_MATH_MAXIMUM, bound = least || def->op == HR_MATH_MINIMUM;
    bool one = def->op == HR_MATH_MUL || def->op == HR_MATH_AND;
    if (hr_dtype_is_among(dtype, HR_INEXACT)) {
        double infinity = least ? -INFINITY : INFINITY;
        double value = bound ? infinity : one;
        if (def->mean && hr_dtype_is_among(dtype, HR_FLOATS))
            value = NAN;
        hr_loops_cast(loops, HR_FLOAT64, &value, dtype, out, 1);
        return;
    }
    bool is_signed = hr_dtypes[dtype].kind == HR_KIND_SIGNED;
    uint64_t greatest = UINT64_MAX >> (64 - 8 * hr_dtype_size(dtype) + is_signed);
    uint64_t value = !bound ? one : least ? ~greatest : greatest;
    hr_loops_cast(loops, HR_UINT64, &value, dtype, out, 1);
}

static hr_status read_axes(const hr_tensor *list, int rank, unsigned *axes) {
    if (!hr_dtype_is_integer(list->dtype))
        return hr_unsupported_dtype("the axes", list->dtype);
    for (int64_t i = 0; i < list->count; i++) {
        int axis;
        HR_TRY(hr_resolve_axis(hr_tensor_int_at(list, i), rank, &axis));
        HR_REQUIRE(!(*axes >> axis & 1), "axis %d is listed twice", axis);
        *axes |= 1U << axis;
    }
    return HR_OK;
}

static hr_status fill_result(hr_op_call *call, unsigned axes) {
    const reduction_state *state = call->state;
    const reduction_def *def = call->op->data;
    const hr_tensor *input = call->inputs[0];
    size_t count = (size_t)call->outputs[0].count, size = hr_dtype_size(input->dtype);
    char *out = hr_tensor_mutable(&call->outputs[0]);
    if (input->dtype == HR_BOOL && count == 1) {
        bool decisive = def->op == HR_MATH_OR;
        bool found = memchr(hr_tensor_data(input), decisive, (size_t)input->count) != NULL;
        *(bool *)out = found == decisive;
        return HR_OK;
    }
    if (input->count == 0) {
        for (size_t i = 0; i < count; i++)
            write_identity(state->loops, def, input->dtype, out + i * size);
        return HR_OK;
    }
    HR_SCOPED(hr_tensor) totals = {0};
    HR_TRY(reduce_axes(call, axes, &totals));
    if (def->mean)
        divide(&totals, input->count / call->outputs[0].count);
    hr_loops_cast(state->loops, totals.dtype, hr_tensor_data(&totals), input->dtype, out, count);
    return HR_OK;
}

static hr_status run_reduction(hr_op_call *call) {
    const reduction_state *state = call->state;
    const reduction_def *def = call->op->data;
    const hr_tensor *input = call->inputs[0];
    if (!hr_dtype_is_among(input->dtype, def->kinds))
        return hr_unsupported_dtype("the input", input->dtype);
    unsigned axes = 0;
    HR_TRY(read_axes(call->inputs[1], input->shape.rank, &axes));
    hr_shape shape = {0};
    bool shrinks = false;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        bool reduced = axes >> axis & 1;
        shrinks |= reduced && input->shape.dims[axis] != 1;
        if (!reduced || state->keep_dims)
            shape.dims[shape.rank++] = reduced ? 1 : input->shape.dims[axis];
    }
    if (!shrinks)
        return hr_op_reshape(call, &shape);
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &shape));
    return fill_result(call, axes);
}

static hr_status run_euclidean_norm(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_among(input, "the input", HR_NUMBERS));
    bool has_pairs = !hr_dtype_is_among(input->dtype, HR_REALS);
    HR_SCOPED(hr_tensor) wide = {0};
    HR_SCOPED(hr_tensor) squares = {0};
    HR_SCOPED(hr_tensor) norms = {0};
    HR_TRY(hr_tensor_cast(call, input, has_pairs ? HR_COMPLEX128 : HR_FLOAT64, &wide));
    HR_TRY(hr_op_scratch(call, HR_FLOAT64, &input->shape, &squares));
    const double *x = hr_tensor_data(&wide);
    double *values = hr_tensor_mutable(&squares);
    for (int64_t i = 0; i < squares.count; i++, x += 1 + has_pairs)
        values[i] = x[0] * x[0] + (has_pairs ? x[1] * x[1] : 0);
    hr_op_call sum = *call;
    sum.inputs = (const hr_tensor *[]){&squares, call->inputs[1]};
    sum.outputs = &norms;
    sum.place = NULL;
    HR_TRY(run_reduction(&sum));
    values = hr_tensor_mutable(&norms);
    for (int64_t i = 0; i < norms.count; i++)
        values[i] = sqrt(values[i]);
    return hr_tensor_cast(call, &norms, input->dtype, &call->outputs[0]);
}

static hr_status prepare_reduction(hr_op_setup *setup) {
    reduction_state *state = setup->state;
    state->loops = hr_loops_for(hr_simd_detect());
    state->keep_dims = hr_attr_bool(setup->node, "keep_dims", false);
    return HR_OK;
}

#define REDUCTION(op_name, ...)                                                                    \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .state_size = sizeof(reduction_state),                     \
        .prepare = prepare_reduction, .run = run_reduction,                                        \
        .data = &(const reduction_def){__VA_ARGS__},                                               \
    }

const hr_op_def hr_math_reduce_ops[] = {
    REDUCTION("All", .op = HR_MATH_AND, .kinds = HR_BOOLS),
    REDUCTION("Any", .op = HR_MATH_OR, .kinds = HR_BOOLS),
    REDUCTION("Sum", .op = HR_MATH_ADD, .kinds = HR_NUMBERS),
    REDUCTION("Mean", .op = HR_MATH_ADD, .kinds = HR_NUMBERS, .mean = true),
    REDUCTION("Prod", .op = HR_MATH_MUL, .kinds = HR_NUMBERS),
    REDUCTION("Min", .op = HR_MATH_MINIMUM, .kinds = HR_REALS),
    REDUCTION("Max", .op = HR_MATH_MAXIMUM, .kinds = HR_REALS),
    {.name = "EuclideanNorm",
     .inputs = 2,
     .state_size = sizeof(reduction_state),
     .prepare = prepare_reduction,
     .run = run_euclidean_norm,
     .data = &(const reduction_def){.op = HR_MATH_ADD, .kinds = HR_FLOATS}},
    {0},
};
