#include "device/cpu/kernels/sparse/sparse.h"

#include "common/base/macros.h"

hr_status hr_sparse_check_order(const hr_tensor *indices, int64_t entry, int64_t rank) {
    if (entry == 0)
        return HR_OK;
    for (int64_t at = entry * rank; at < (entry + 1) * rank; at++) {
        int64_t index = hr_index_at(indices, at), before = hr_index_at(indices, at - rank);
        if (index > before)
            return HR_OK;
        HR_REQUIRE(index == before, "indices[%jd] is out of order", entry);
    }
    return hr_error(HR_INVALID_ARGUMENT, "indices[%jd] is repeated", entry);
}

hr_status hr_sparse_of(const hr_tensor *indices, const hr_tensor *values, const hr_tensor *shape,
                       hr_sparse *out) {
    HR_TRY(hr_tensor_expect(indices, "sparse indices", HR_INT64, 2));
    HR_TRY(hr_tensor_expect(values, "sparse values", values->dtype, 1));
    HR_TRY(hr_expect_plain(values, "sparse values"));
    *out = (hr_sparse){indices, values, .count = values->count};
    HR_TRY(hr_tensor_get_shape(shape, "a sparse shape", &out->shape));
    HR_REQUIRE(hr_shape_equal(&indices->shape, HR_SHAPE(values->count, shape->count)),
               "sparse indices of shape %s do not suit %jd values and a rank of %jd",
               hr_shape_text(&indices->shape).chars, values->count, shape->count);
    for (int axis = 0; axis < out->shape.rank; axis++)
        HR_REQUIRE(out->shape.dims[axis] >= 0, "a sparse shape has a dimension of %jd",
                   out->shape.dims[axis]);
    return HR_OK;
}

hr_status hr_sparse_check_bounds(const hr_sparse *sparse) {
    const int64_t *index = hr_sparse_index(sparse, 0);
    for (int64_t entry = 0; entry < sparse->count; entry++)
        for (int axis = 0; axis < sparse->shape.rank; axis++, index++)
            HR_REQUIRE(*index >= 0 && *index < sparse->shape.dims[axis],
                       "indices[%jd] is out of bounds for the shape %s", entry,
                       hr_shape_text(&sparse->shape).chars);
    return HR_OK;
}

hr_status hr_sparse_validate(const hr_sparse *sparse) {
    HR_TRY(hr_sparse_check_bounds(sparse));
    for (int64_t entry = 1; entry < sparse->count; entry++)
        HR_TRY(hr_sparse_check_order(sparse->indices, entry, sparse->shape.rank));
    return HR_OK;
}

/* A merge sort, which costs one comparison for each entry that is in order already. */
hr_status hr_sort_entries(const hr_run_context *context, int64_t count,
                          int (*compare)(const void *items, int64_t a, int64_t b),
                          const void *items, hr_tensor *order) {
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_tensor_new(context->memory, HR_INT64, HR_SHAPE(count), &scratch));
    HR_TRY(hr_tensor_new(context->memory, HR_INT64, HR_SHAPE(count), order));
    int64_t *all = hr_tensor_mutable(order), *left = hr_tensor_mutable(&scratch);
    for (int64_t i = 0; i < count; i++)
        all[i] = i;
    for (int64_t width = 1; width < count; width *= 2) {
        HR_TRY(hr_run_check(context));
        for (int64_t middle = width; middle < count; middle += 2 * width) {
            if (compare(items, all[middle - 1], all[middle]) <= 0)
                continue;
            int64_t to = middle - width, right = middle, end = HR_MIN(middle + width, count);
            memcpy(left, all + to, (size_t)width * sizeof *all);
            for (int64_t at = 0; at < width;)
                all[to++] = right < end && compare(items, all[right], left[at]) < 0 ? all[right++]
                                                                                    : left[at++];
        }
    }
    return HR_OK;
}

typedef struct {
    const hr_sparse *sparse;
    unsigned leading;
} index_order;

static int compare_indices(const void *items, int64_t a, int64_t b) {
    const index_order *self = items;
    const int64_t *first = hr_sparse_index(self->sparse, a),
                  *second = hr_sparse_index(self->sparse, b);
    int rank = self->sparse->shape.rank,
        sign = hr_sparse_compare(first, second, rank, self->leading);
    return sign ? sign : hr_sparse_compare(first, second, rank, ~self->leading);
}

hr_status hr_sparse_sort(const hr_run_context *context, const hr_sparse *sparse, unsigned leading,
                         hr_tensor *order) {
    return hr_sort_entries(context, sparse->count, compare_indices, &(index_order){sparse, leading},
                           order);
}

hr_status hr_sparse_begin(hr_op_call *call, size_t first, size_t stride, int64_t most, int rank,
                          hr_dtype dtype, hr_sparse_writer *out) {
    *out = (hr_sparse_writer){&call->outputs[first], &call->outputs[first + stride], .rank = rank};
    /* Not hr_op_allocate, since a result that may yet shrink must not lie in a batch's row. */
    HR_TRY(hr_tensor_new(call->context->memory, HR_INT64, HR_SHAPE(most, rank), out->indices));
    return hr_tensor_new(call->context->memory, dtype, HR_SHAPE(most), out->values);
}

void hr_sparse_end(hr_sparse_writer *writer) {
    writer->indices->shape.dims[0] = writer->values->shape.dims[0] = writer->count;
    writer->indices->count = writer->count * writer->rank;
    writer->values->count = writer->count;
}

hr_status hr_sparse_output_shape(hr_op_call *call, size_t output, const hr_shape *shape) {
    HR_TRY(hr_op_allocate(call, output, HR_INT64, HR_SHAPE(shape->rank)));
    memcpy(hr_tensor_mutable(&call->outputs[output]), shape->dims,
           (size_t)shape->rank * sizeof *shape->dims);
    return HR_OK;
}
