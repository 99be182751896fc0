/* The rows of a sparse tensor, each as its indices, its values and its shape. */
#include "common/tensor/copy.h"
#include "worker/engine/dataset_op.h"

enum {
    INDICES,
    VALUES,
    SHAPE,
    PART_COUNT
};

typedef struct {
    hr_dataset base;
    hr_tensor parts[PART_COUNT];
} sparse_dataset;

typedef struct {
    hr_iterator base;
    int64_t row, entry;
} sparse_iterator;

static int64_t row_of_entry(const hr_tensor *parts, int64_t entry) {
    return ((const int64_t *)hr_tensor_data(&parts[INDICES]))[entry * parts[SHAPE].count];
}

static hr_status cut_row(sparse_iterator *iterator, hr_tensor *out) {
    const hr_tensor *parts = ((sparse_dataset *)iterator->base.dataset)->parts;
    int64_t row = iterator->row++, first = iterator->entry, rank = parts[SHAPE].count;
    while (iterator->entry < parts[VALUES].count && row_of_entry(parts, iterator->entry) == row)
        iterator->entry++;
    int64_t count = iterator->entry - first;
    HR_TRY(hr_tensor_new(hr_iterator_memory(&iterator->base), HR_INT64, HR_SHAPE(count, rank - 1),
                         &out[INDICES]));
    const int64_t *indices = hr_tensor_data(&parts[INDICES]);
    hr_copy_axis axes[] = {{count, rank - 1, rank}, {rank - 1, 1, 1}};
    if (out[INDICES].count > 0)
        hr_copy_strided(hr_tensor_mutable(&out[INDICES]), indices + first * rank + 1,
                        sizeof *indices, axes, 2);
    hr_tensor_rows(&parts[VALUES], first, count, &out[VALUES]);
    hr_tensor_rows(&parts[SHAPE], 1, rank - 1, &out[SHAPE]);
    return HR_OK;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    sparse_iterator *iterator = (sparse_iterator *)base;
    for (; max > 0 && iterator->row < base->dataset->cardinality; max--)
        HR_TRY(hr_chunk_settle(out, cut_row(iterator, hr_chunk_begin(out)->tensors)));
    return HR_OK;
}

static void release(hr_dataset *base) {
    hr_tensors_clear(((sparse_dataset *)base)->parts, PART_COUNT);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(sparse_dataset),
    .iterator_size = sizeof(sparse_iterator),
    .next = next,
    .release = release,
};

static hr_status check_parts(const hr_tensor *parts) {
    HR_TRY(hr_tensor_expect(&parts[INDICES], "indices", HR_INT64, 2));
    HR_TRY(hr_tensor_expect(&parts[VALUES], "values", parts[VALUES].dtype, 1));
    HR_TRY(hr_tensor_expect(&parts[SHAPE], "dense_shape", HR_INT64, 1));
    int64_t entries = parts[VALUES].count, rank = parts[SHAPE].count;
    HR_REQUIRE(rank > 0 && hr_shape_equal(&parts[INDICES].shape, HR_SHAPE(entries, rank)),
               "cannot slice %jd values of rank %jd with indices of shape %s", entries, rank,
               hr_shape_text(&parts[INDICES].shape).chars);
    for (int64_t axis = 0; axis < rank; axis++)
        HR_REQUIRE(hr_tensor_int_at(&parts[SHAPE], axis) >= 0, "dense_shape has a negative size");
    for (int64_t entry = 0; entry < entries; entry++)
        if (row_of_entry(parts, entry) < (entry > 0 ? row_of_entry(parts, entry - 1) : 0))
            return hr_error(HR_UNIMPLEMENTED, "entry %jd of the sparse tensor is out of row order",
                            entry);
    return HR_OK;
}

static hr_status make_sparse_slices(hr_op_call *call) {
    sparse_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, &dataset));
    for (int part = 0; part < PART_COUNT; part++)
        dataset->parts[part] = hr_tensor_share(call->inputs[part]);
    HR_TRY(check_parts(dataset->parts));
    dataset->base.arity = PART_COUNT;
    dataset->base.cardinality = hr_tensor_int_at(&dataset->parts[SHAPE], 0);
    return HR_OK;
}

const hr_op_def hr_sparse_slice_dataset_ops[] = {
    HR_DATASET_OP("SparseTensorSliceDataset", PART_COUNT, make_sparse_slices, NULL),
    {0},
};
