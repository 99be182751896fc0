/* Kernels whose first inputs are a ragged tensor's row splits, from the outermost in, and its
 * values. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/ragged/splits.h"

static hr_status check_ragged(const hr_tensor *const *parts, size_t levels) {
    const hr_tensor *values = parts[levels];
    HR_TRY(hr_expect_plain(values, "ragged values"));
    HR_REQUIRE(values->shape.rank > 0, "ragged values cannot be a scalar");
    HR_REQUIRE(levels <= HR_MAX_RANK, "a ragged rank of %zu is too high", levels);
    for (size_t level = 0; level < levels; level++) {
        int64_t items;
        HR_TRY(hr_splits_check(parts[level], &items));
        int64_t below = level + 1 < levels ? parts[level + 1]->count - 1 : values->shape.dims[0];
        HR_REQUIRE(items == below, "row splits end at %jd, but there are %jd items", items, below);
    }
    return HR_OK;
}

/* Counts the rows that the indices take in at each level, and lastly the values. */
static hr_status count_gathered(const hr_op_call *call, size_t levels, int64_t *counts) {
    const hr_tensor *indices = call->inputs[levels + 1];
    int64_t rows = call->inputs[0]->count - 1;
    counts[0] = indices->count;
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t begin = hr_index_at(indices, i);
        HR_REQUIRE(begin >= 0 && begin < rows, "indices[%jd] = %jd is not in [0, %jd)", i, begin,
                   rows);
        int64_t end = begin + 1;
        for (size_t level = 0; level < levels; level++) {
            begin = hr_index_at(call->inputs[level], begin);
            end = hr_index_at(call->inputs[level], end);
            HR_TRY(hr_checked_add(counts[level + 1], end - begin, &counts[level + 1]));
        }
    }
    return HR_OK;
}

static hr_status allocate_splits(hr_op_call *call, size_t output, int64_t rows, int64_t items) {
    HR_TRY(hr_check_index_fits(call->inputs[0]->dtype, items));
    HR_TRY(hr_op_allocate(call, output, call->inputs[0]->dtype, HR_SHAPE(rows + 1)));
    hr_set_index(&call->outputs[output], 0, 0);
    return HR_OK;
}

/* Each axis of the indices but the first becomes a level of equal rows. */
static hr_status output_uniform_splits(hr_op_call *call, const hr_shape *indices) {
    for (int axis = 1; axis < indices->rank; axis++) {
        int64_t rows = hr_shape_product(indices, 0, axis), length = indices->dims[axis];
        HR_TRY(allocate_splits(call, (size_t)axis - 1, rows, rows * length));
        for (int64_t row = 1; row <= rows; row++)
            hr_set_index(&call->outputs[axis - 1], row, row * length);
    }
    return HR_OK;
}

static void copy_gathered(hr_op_call *call, size_t levels, hr_tensor *outputs) {
    const hr_tensor *values = call->inputs[levels], *indices = call->inputs[levels + 1];
    int64_t inner = hr_shape_product(&values->shape, 1, values->shape.rank),
            written[HR_MAX_RANK] = {0};
    void *to = hr_tensor_mutable(&outputs[levels]);
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t begin = hr_index_at(indices, i), end = begin + 1;
        for (size_t level = 0; level < levels; level++) {
            const hr_tensor *splits = call->inputs[level];
            int64_t shift =
                hr_index_at(&outputs[level], written[level]) - hr_index_at(splits, begin);
            for (int64_t row = begin + 1; row <= end; row++)
                hr_set_index(&outputs[level], ++written[level], hr_index_at(splits, row) + shift);
            begin = hr_index_at(splits, begin);
            end = hr_index_at(splits, end);
        }
        to = hr_copy_bytes(to, hr_element_at(values, begin * inner),
                           (size_t)((end - begin) * inner) * hr_dtype_size(values->dtype));
    }
}

static hr_status run_gather(hr_op_call *call) {
    size_t levels = call->input_count - 2;
    const hr_tensor *values = call->inputs[levels], *indices = call->inputs[levels + 1];
    HR_TRY(check_ragged(call->inputs, levels));
    HR_REQUIRE(hr_dtype_is_integer(indices->dtype) && indices->shape.rank > 0 &&
                   call->output_count == levels + (size_t)indices->shape.rank,
               "the indices cannot be %s of shape %s", hr_dtype_name(indices->dtype),
               hr_shape_text(&indices->shape).chars);
    int64_t counts[HR_MAX_RANK + 1] = {0};
    HR_TRY(count_gathered(call, levels, counts));
    HR_TRY(output_uniform_splits(call, &indices->shape));
    size_t first = (size_t)indices->shape.rank - 1;
    for (size_t level = 0; level < levels; level++)
        HR_TRY(allocate_splits(call, first + level, counts[level], counts[level + 1]));
    hr_shape shape = values->shape;
    shape.dims[0] = counts[levels];
    HR_TRY(hr_op_allocate(call, first + levels, values->dtype, &shape));
    copy_gathered(call, levels, call->outputs + first);
    return hr_tensor_keep(&call->outputs[first + levels], values);
}

static void write_bounding_shape(const hr_tensor *const *parts, size_t levels, int64_t *dims) {
    *dims++ = parts[0]->count - 1;
    for (size_t level = 0; level < levels; level++, dims++) {
        *dims = 0;
        for (int64_t row = 1; row < parts[level]->count; row++) {
            int64_t length = hr_index_at(parts[level], row) - hr_index_at(parts[level], row - 1);
            *dims = HR_MAX(*dims, length);
        }
    }
    const hr_shape *inner = &parts[levels]->shape;
    memcpy(dims, inner->dims + 1, (size_t)(inner->rank - 1) * sizeof *dims);
}

static void write_coordinates(const hr_tensor *const *parts, size_t levels, int64_t *to) {
    const hr_shape *shape = &parts[levels]->shape;
    int64_t rows[HR_MAX_RANK] = {0}, position[HR_MAX_RANK] = {0};
    for (int64_t left = parts[levels]->count; left > 0; left--) {
        int64_t item = position[0];
        for (size_t level = levels; level-- > 0; item = rows[level]) {
            while (hr_index_at(parts[level], rows[level] + 1) <= item)
                rows[level]++;
            to[level + 1] = item - hr_index_at(parts[level], rows[level]);
        }
        to[0] = item;
        to = mempcpy(to + levels + 1, position + 1, (size_t)(shape->rank - 1) * sizeof *to);
        hr_next_position(position, shape->dims, shape->rank);
    }
}

static hr_status run_to_sparse(hr_op_call *call) {
    size_t levels = call->input_count - 1;
    const hr_tensor *values = call->inputs[levels];
    HR_TRY(check_ragged(call->inputs, levels));
    int64_t rank = (int64_t)levels + values->shape.rank;
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(values->count, rank)));
    HR_TRY(hr_tensor_view(values, 0, HR_SHAPE(values->count), &call->outputs[1]));
    HR_TRY(hr_op_allocate(call, 2, HR_INT64, HR_SHAPE(rank)));
    write_coordinates(call->inputs, levels, hr_tensor_mutable(&call->outputs[0]));
    write_bounding_shape(call->inputs, levels, hr_tensor_mutable(&call->outputs[2]));
    return HR_OK;
}

const hr_op_def hr_ragged_nested_ops[] = {
    {.name = "RaggedGather",
     .inputs = 3,
     .outputs = "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values",
     .flags = HR_OP_VARIADIC,
     .run = run_gather},
    {.name = "RaggedTensorToSparse",
     .inputs = 2,
     .outputs = "sparse_indices sparse_values sparse_dense_shape",
     .flags = HR_OP_VARIADIC,
     .run = run_to_sparse},
    {0},
};
