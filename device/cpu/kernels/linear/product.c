#include "device/cpu/kernels/linear/product.h"

#include <complex.h>
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/linear/loops.h"

/* This much of the left side stays in the second-level cache while every panel passes over it. */
#define BLOCK_BYTES (96 * HR_KIB)

typedef struct {
    int64_t first, end;
} span;

hr_dtype hr_product_dtype(hr_dtype dtype) {
    return hr_at_least_float32(dtype) == HR_FLOAT32 ? HR_FLOAT32 : hr_widest_dtype(dtype);
}

static bool mixes_colours(const hr_factor *factor) {
    return factor->depth == 3 && (factor->columns == 1 || factor->columns == 3);
}

static bool is_zero_row(const float *row) {
    int nonzero = 0;
    for (int i = 0; i < HR_PANEL_WIDTH; i++)
        nonzero |= row[i] != 0;
    return !nonzero;
}

static span pack_panel(const float *from, int64_t width, const hr_factor *factor, float *panel) {
    if (width < HR_PANEL_WIDTH)
        hr_fill(panel, NULL, sizeof *panel, factor->depth * HR_PANEL_WIDTH);
    hr_copy_axis axes[] = {{factor->depth, HR_PANEL_WIDTH, factor->columns}, {width, 1, 1}};
    hr_copy_strided(panel, from, sizeof *panel, axes, 2);
    span used = {0, factor->depth};
    while (used.end > 0 && is_zero_row(panel + (used.end - 1) * HR_PANEL_WIDTH))
        used.end--;
    while (used.first < used.end && is_zero_row(panel + used.first * HR_PANEL_WIDTH))
        used.first++;
    return used;
}

hr_status hr_factor_init(hr_memory *memory, const hr_tensor *matrix, hr_factor *out) {
    int64_t depth = matrix->shape.dims[0], columns = matrix->shape.dims[1];
    *out = (hr_factor){.depth = depth, .columns = columns, .matrix = hr_tensor_share(matrix)};
    if (matrix->dtype != HR_FLOAT32 || matrix->count == 0)
        return HR_OK;
    int64_t count = (columns + HR_PANEL_WIDTH - 1) / HR_PANEL_WIDTH;
    HR_TRY(hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(count, depth, HR_PANEL_WIDTH), &out->panels));
    HR_TRY(hr_tensor_new(memory, HR_INT64, HR_SHAPE(count, 2), &out->spans));
    const float *from = hr_tensor_data(matrix);
    float *panels = hr_tensor_mutable(&out->panels);
    span *spans = hr_tensor_mutable(&out->spans);
    for (int64_t i = 0, first = 0; i < count; i++, first += HR_PANEL_WIDTH) {
        spans[i] = pack_panel(from + first, HR_MIN(HR_PANEL_WIDTH, columns - first), out,
                              panels + first * depth);
        out->has_zero_margins |= spans[i].end - spans[i].first < depth / 2;
    }
    return HR_OK;
}

void hr_factor_clear(hr_factor *factor) {
    hr_tensor_clear(&factor->matrix);
    hr_tensor_clear(&factor->panels);
    hr_tensor_clear(&factor->spans);
}

static bool all_finite(const float *values, int64_t count) {
    int finite = 1;
    for (int64_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) < INFINITY;
    return finite;
}

static void multiply_floats(const float *left, int64_t rows, const hr_factor *right, float *out,
                            int64_t stride) {
    const hr_linear_loops *loops = hr_linear_loops_for(hr_simd_detect());
    int64_t depth = right->depth;
    if (mixes_colours(right) && stride == right->columns) {
        loops->mix_colours(left, (size_t)rows, hr_tensor_data(&right->matrix), (size_t)stride, out);
        return;
    }
    /* A product with zero changes no sum, unless it is NaN. */
    bool skips = right->has_zero_margins && all_finite(left, rows * depth);
    const span *spans = hr_tensor_data(&right->spans);
    for (int64_t column = 0; column < right->columns; column += HR_PANEL_WIDTH) {
        span used = skips ? spans[column / HR_PANEL_WIDTH] : (span){0, depth};
        const float *panel = (const float *)hr_tensor_data(&right->panels) + column * depth +
                             used.first * HR_PANEL_WIDTH;
        int64_t width = HR_MIN(HR_PANEL_WIDTH, right->columns - column);
        for (int64_t row = 0; row < rows; row += HR_TILE_ROWS) {
            int64_t height = HR_MIN(HR_TILE_ROWS, rows - row);
            const float *starts[HR_TILE_ROWS];
            for (int64_t r = 0; r < HR_TILE_ROWS; r++)
                starts[r] = left + (row + HR_MIN(r, height - 1)) * depth + used.first;
            float edge[HR_TILE_ROWS][HR_PANEL_WIDTH], *to = out + row * stride + column;
            bool whole = height == HR_TILE_ROWS && width == HR_PANEL_WIDTH;
            loops->tile(starts, panel, (size_t)(used.end - used.first), whole ? to : *edge,
                        whole ? (size_t)stride : HR_PANEL_WIDTH);
            for (int64_t r = 0; !whole && r < height; r++)
                hr_copy_run(to + r * stride, edge[r], (size_t)width * sizeof *to);
        }
    }
}

#define ADD_PRODUCTS(T)                                                                            \
    for (int64_t k = 0; k < depth; k++)                                                            \
        for (int64_t i = 0; i < columns; i++)                                                      \
    ((T *)out)[i] += ((const T *)row)[k] * ((const T *)matrix)[k * columns + i]

static void multiply_wide_row(const void *restrict row, const hr_factor *right,
                              void *restrict out) {
    const void *matrix = hr_tensor_data(&right->matrix);
    int64_t depth = right->depth, columns = right->columns;
    hr_fill(out, NULL, hr_dtype_size(right->matrix.dtype), columns);
    if (right->matrix.dtype == HR_FLOAT64) {
        ADD_PRODUCTS(double);
    } else if (right->matrix.dtype == HR_COMPLEX128) {
        ADD_PRODUCTS(double complex);
    } else {
        ADD_PRODUCTS(uint64_t);
    }
}

hr_status hr_multiply(const void *left, int64_t rows, const hr_factor *right, void *out,
                      int64_t stride, hr_effort *effort) {
    size_t size = hr_dtype_size(right->matrix.dtype), row_bytes = (size_t)right->depth * size;
    int64_t block = 1;
    if (right->panels.dtype)
        block = (int64_t)HR_MAX(BLOCK_BYTES / HR_TILE_ROWS / row_bytes, 1) * HR_TILE_ROWS;
    for (int64_t row = 0; row < rows; row += block) {
        const void *from = (const char *)left + (size_t)row * row_bytes;
        void *to = (char *)out + (size_t)(row * stride) * size;
        int64_t count = HR_MIN(block, rows - row);
        if (right->panels.dtype)
            multiply_floats(from, count, right, to, stride);
        else
            multiply_wide_row(from, right, to);
        HR_TRY(hr_effort_add(effort, count * right->matrix.count));
    }
    return HR_OK;
}

/* Which of an operand's matrices goes into the result's matrix at `position`. */
static int64_t matrix_index(const hr_shape *operand, const int64_t *position, int result_rank) {
    int64_t index = 0;
    for (int axis = 0; axis < operand->rank - 2; axis++) {
        int64_t size = operand->dims[axis];
        index = index * size + (size == 1 ? 0 : position[axis + result_rank - operand->rank]);
    }
    return index;
}

hr_status hr_multiply_batches(const hr_op_call *call, const hr_tensor *left, const hr_tensor *right,
                              hr_tensor *out) {
    int rank = out->shape.rank;
    int64_t rows = out->shape.dims[rank - 2], columns = out->shape.dims[rank - 1];
    int64_t depth = left->shape.dims[left->shape.rank - 1];
    /* With one right side, all the left ones are one tall matrix. */
    if (out->count > 0 && hr_shape_product(&right->shape, 0, right->shape.rank - 2) == 1)
        rows = out->count / columns;
    HR_SCOPED(hr_factor) factor = {0};
    hr_effort effort = {.context = call->context};
    int64_t position[HR_MAX_RANK] = {0}, ready = -1;
    for (int64_t first = 0; first < out->count; first += rows * columns) {
        int64_t wanted = matrix_index(&right->shape, position, rank);
        if (wanted != ready) {
            HR_SCOPED(hr_tensor) matrix = {0};
            HR_TRY(
                hr_tensor_view(right, wanted * depth * columns, HR_SHAPE(depth, columns), &matrix));
            hr_factor_clear(&factor);
            HR_TRY(hr_factor_init(call->context->memory, &matrix, &factor));
            ready = wanted;
        }
        int64_t offset = matrix_index(&left->shape, position, rank) * rows * depth;
        HR_TRY(hr_multiply(hr_element_at(left, offset), rows, &factor,
                           hr_mutable_element_at(out, first), columns, &effort));
        hr_next_position(position, out->shape.dims, rank - 2);
    }
    return HR_OK;
}

hr_status hr_product_begin(hr_op_call *call, hr_dtype dtype, const hr_shape *shape,
                           hr_tensor *work) {
    HR_TRY(hr_op_allocate(call, 0, dtype, shape));
    if (hr_product_dtype(dtype) != dtype)
        return hr_op_scratch(call, hr_product_dtype(dtype), shape, work);
    *work = hr_tensor_share(&call->outputs[0]);
    return HR_OK;
}

void hr_product_finish(hr_op_call *call, const hr_tensor *work) {
    hr_tensor *output = &call->outputs[0];
    if (hr_tensor_data(work) != hr_tensor_data(output))
        hr_cast_into(work, output);
}

hr_status hr_transpose_matrices(const hr_op_call *call, bool conjugates, hr_tensor *matrices) {
    hr_shape shape = matrices->shape;
    int64_t rows = shape.dims[shape.rank - 2], columns = shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 2] = columns;
    shape.dims[shape.rank - 1] = rows;
    hr_tensor transposed;
    HR_TRY(hr_op_scratch(call, matrices->dtype, &shape, &transposed));
    hr_copy_axis axes[] = {
        {hr_shape_product(&shape, 0, shape.rank - 2), rows * columns, rows * columns},
        {columns, rows, 1},
        {rows, 1, columns},
    };
    hr_copy_strided(hr_tensor_mutable(&transposed), hr_tensor_data(matrices),
                    hr_dtype_size(matrices->dtype), axes, 3);
    if (conjugates)
        hr_conjugate(&transposed);
    hr_tensor_clear(matrices);
    *matrices = transposed;
    return HR_OK;
}
