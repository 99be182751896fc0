/* Ops that put tensors side by side. Seen from the joining axis, the output is a matrix, and each
 * input is a band of its columns. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"

enum {
    /* The output is written in blocks of rows that stay in the first-level cache until every band
     * has been through them, so that each of its lines is fetched once. */
    BLOCK_BYTES = 16 * HR_KIB,
    MIN_BLOCK_ROWS = 16,
    GROUP = 4, /* narrow bands are interleaved this many at a time */
};

typedef struct {
    const hr_tensor *const *bands;
    size_t band_count;
    int axis;
    char *to;
    size_t row_bytes;
} matrix;

static size_t band_bytes(const hr_tensor *band, int axis) {
    return (size_t)hr_shape_product(&band->shape, axis, band->shape.rank) *
           hr_dtype_size(band->dtype);
}

static void join_bands(const matrix *joined, int64_t first_row, int64_t rows) {
    char *to = joined->to + (size_t)first_row * joined->row_bytes;
    for (size_t i = 0; i < joined->band_count; i++) {
        size_t width = band_bytes(joined->bands[i], joined->axis);
        const char *from = hr_tensor_data(joined->bands[i]);
        hr_copy_axis axes[] = {{rows, (int64_t)joined->row_bytes, (int64_t)width},
                               {(int64_t)width, 1, 1}};
        hr_copy_strided(to, from + (size_t)first_row * width, 1, axes, 2);
        to += width;
    }
}

/* At least GROUP bands of one `width`, which is a constant. The last group may overlap the one
 * before it, which is cheaper than a tail. */
__attribute__((always_inline)) static inline void
interleave(const matrix *joined, int64_t first_row, int64_t rows, size_t width) {
    size_t row_bytes = joined->row_bytes, offset = (size_t)first_row * width;
    for (size_t next = 0; next < joined->band_count; next += GROUP) {
        size_t band = HR_MIN(next, joined->band_count - GROUP);
        const char *from[GROUP];
        for (size_t k = 0; k < GROUP; k++)
            from[k] = (const char *)hr_tensor_data(joined->bands[band + k]) + offset;
        char *restrict to = joined->to + (size_t)first_row * row_bytes + band * width;
        for (size_t row = 0; row < (size_t)rows; row++)
            for (size_t k = 0; k < GROUP; k++)
                memcpy(to + row * row_bytes + k * width, from[k] + row * width, width);
    }
}

static void stack_bands(const matrix *joined, int64_t first_row, int64_t rows) {
    switch (joined->band_count >= GROUP ? joined->row_bytes / joined->band_count : 0) {
    case 4:
        interleave(joined, first_row, rows, 4);
        break;
    case 8:
        interleave(joined, first_row, rows, 8);
        break;
    case 16:
        interleave(joined, first_row, rows, 16);
        break;
    default:
        join_bands(joined, first_row, rows);
    }
}

/* Joins the first `count` inputs. `equal` says that they all have one shape. */
static hr_status output_joined(hr_op_call *call, size_t count, int axis, bool equal,
                               const hr_shape *shape) {
    if (count == 1)
        return hr_op_reshape(call, shape);
    HR_TRY(hr_op_allocate(call, 0, call->inputs[0]->dtype, shape));
    hr_tensor *output = &call->outputs[0];
    if (output->count == 0)
        return HR_OK;
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_tensor_keep(output, call->inputs[i]));

    char *to = hr_tensor_mutable(output);
    int64_t rows = hr_shape_product(shape, 0, axis);
    if (rows == 1) {
        for (size_t i = 0; i < count; i++) {
            size_t size = hr_tensor_bytes(call->inputs[i]);
            hr_copy_run(to, hr_tensor_data(call->inputs[i]), size);
            to += size;
        }
        return HR_OK;
    }
    matrix joined = {call->inputs, count, axis, to, band_bytes(output, axis)};
    int64_t block = (int64_t)HR_MAX(BLOCK_BYTES / joined.row_bytes, MIN_BLOCK_ROWS);
    for (int64_t row = 0; row < rows; row += block)
        (equal ? stack_bands : join_bands)(&joined, row, HR_MIN(block, rows - row));
    return HR_OK;
}

HR_FAILURE static hr_status mismatch(const hr_op_call *call, size_t i) {
    const hr_tensor *first = call->inputs[0], *other = call->inputs[i];
    return hr_error(HR_INVALID_ARGUMENT,
                    "input 0 is %s of shape %s, which does not match input %zu, %s of shape %s",
                    hr_dtype_name(first->dtype), hr_shape_text(&first->shape).chars, i,
                    hr_dtype_name(other->dtype), hr_shape_text(&other->shape).chars);
}

static hr_status prepare_pack(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "axis", 0);
    return HR_OK;
}

static hr_status run_pack(hr_op_call *call) {
    const hr_tensor *first = call->inputs[0];
    hr_shape shape = first->shape;
    int axis;
    HR_TRY(hr_resolve_axis(*(const int64_t *)call->state, shape.rank + 1, &axis));
    for (size_t i = 1; i < call->input_count; i++)
        if (call->inputs[i]->dtype != first->dtype ||
            !hr_shape_equal(&call->inputs[i]->shape, &shape))
            return mismatch(call, i);
    HR_TRY(hr_shape_insert(&shape, axis, (int64_t)call->input_count));
    return output_joined(call, call->input_count, axis, true, &shape);
}

static hr_status run_concat(hr_op_call *call) {
    size_t count = call->input_count - 1;
    const hr_tensor *first = call->inputs[0];
    hr_shape shape = first->shape;
    int64_t given;
    HR_TRY(hr_get_lone_int(call->inputs[count], "axis", &given));
    int axis;
    HR_TRY(hr_resolve_axis(given, shape.rank, &axis));

    int64_t total = shape.dims[axis];
    bool equal = true;
    for (size_t i = 1; i < count; i++) {
        const hr_tensor *input = call->inputs[i];
        if (input->dtype != first->dtype || input->shape.rank != shape.rank)
            return mismatch(call, i);
        shape.dims[axis] = input->shape.dims[axis];
        if (!hr_shape_equal(&input->shape, &shape))
            return mismatch(call, i);
        equal &= shape.dims[axis] == first->shape.dims[axis];
        HR_TRY(hr_checked_add(total, shape.dims[axis], &total));
    }
    shape.dims[axis] = total;
    return output_joined(call, count, axis, equal, &shape);
}

const hr_op_def hr_array_join_ops[] = {
    {.name = "ConcatV2", .inputs = 2, .flags = HR_OP_VARIADIC, .run = run_concat},
    {.name = "Pack",
     .inputs = 1,
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(int64_t),
     .prepare = prepare_pack,
     .run = run_pack},
    {0},
};
