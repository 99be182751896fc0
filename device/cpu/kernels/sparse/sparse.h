/* A sparse tensor is three dense ones. */
#pragma once

#include "device/cpu/kernels/array/elements.h"

enum {
    HR_SPARSE_INDICES, /* int64 [entries, rank] */
    HR_SPARSE_VALUES,  /* [entries] */
    HR_SPARSE_SHAPE,   /* int64 [rank] */
    HR_SPARSE_PARTS,
};

/* Checks that an entry's `rank` coordinates come after those of the one before it. */
HR_MUST_USE hr_status hr_sparse_check_order(const hr_tensor *indices, int64_t entry, int64_t rank);

/* A sparse tensor whose parts agree with each other. It borrows them. Its entries may be in any
 * order, and out of bounds. */
typedef struct {
    const hr_tensor *indices, *values;
    int64_t count;
    hr_shape shape; /* which may have more elements than any dense tensor */
} hr_sparse;

HR_MUST_USE hr_status hr_sparse_of(const hr_tensor *indices, const hr_tensor *values,
                                   const hr_tensor *shape, hr_sparse *out);

/* For three inputs in a row. */
HR_MUST_USE static inline hr_status hr_sparse_input(const hr_op_call *call, size_t first,
                                                    hr_sparse *out) {
    return hr_sparse_of(call->inputs[first], call->inputs[first + 1], call->inputs[first + 2], out);
}

static inline const int64_t *hr_sparse_index(const hr_sparse *sparse, int64_t entry) {
    return (const int64_t *)hr_tensor_data(sparse->indices) + entry * sparse->shape.rank;
}

HR_MUST_USE hr_status hr_sparse_check_bounds(const hr_sparse *sparse);

/* The bounds, and that each entry comes after the one before it. */
HR_MUST_USE hr_status hr_sparse_validate(const hr_sparse *sparse);

/* A set of axes has a bit for each. */
#define HR_ALL_AXES (~0U)

/* Row-major order on those axes, as the sign of the result. */
static inline int hr_sparse_compare(const int64_t *a, const int64_t *b, int rank, unsigned axes) {
    for (int axis = 0; axis < rank; axis++)
        if (axes >> axis & 1 && a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

/* Makes `order` the numbers [0, count), as int64, in a stable sort. */
HR_MUST_USE hr_status hr_sort_entries(const hr_run_context *context, int64_t count,
                                      int (*compare)(const void *items, int64_t a, int64_t b),
                                      const void *items, hr_tensor *order);

/* That, for a sparse tensor's entries: by the `leading` axes, and then by the others. */
HR_MUST_USE hr_status hr_sparse_sort(const hr_run_context *context, const hr_sparse *sparse,
                                     unsigned leading, hr_tensor *order);

/* Writes a new sparse tensor's entries in turn. */
typedef struct {
    hr_tensor *indices, *values;
    int rank;
    int64_t count;
} hr_sparse_writer;

/* Allocates the outputs `first` and `first + stride`, for at most `most` entries. */
HR_MUST_USE hr_status hr_sparse_begin(hr_op_call *call, size_t first, size_t stride, int64_t most,
                                      int rank, hr_dtype dtype, hr_sparse_writer *out);

/* Returns the new entry's index, which is a copy of `index`, or zeroes if that is NULL. */
static inline int64_t *hr_sparse_append(hr_sparse_writer *writer, const int64_t *index,
                                        const void *value) {
    int64_t *to = (int64_t *)hr_tensor_mutable(writer->indices) + writer->count * writer->rank;
    for (int axis = 0; axis < writer->rank; axis++)
        to[axis] = index ? index[axis] : 0;
    hr_copy_run(hr_mutable_element_at(writer->values, writer->count++), value,
                hr_dtype_size(writer->values->dtype));
    return to;
}

/* Cuts the outputs down to what was written. */
void hr_sparse_end(hr_sparse_writer *writer);

HR_MUST_USE hr_status hr_sparse_output_shape(hr_op_call *call, size_t output,
                                             const hr_shape *shape);
