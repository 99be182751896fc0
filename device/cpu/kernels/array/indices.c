/* Ops that turn indices into other indices. */
#include "common/base/checked.h"
#include "device/cpu/kernels/array/elements.h"

static hr_status expect_indices(const hr_tensor *tensor, const char *what, int rank) {
    return hr_tensor_expect(tensor, what, tensor->dtype == HR_INT64 ? HR_INT64 : HR_INT32, rank);
}

static hr_status run_invert_permutation(hr_op_call *call) {
    const hr_tensor *x = call->inputs[0];
    HR_TRY(expect_indices(x, "x", 1));
    HR_TRY(hr_check_index_fits(x->dtype, x->count));
    HR_TRY(hr_op_allocate(call, 0, x->dtype, &x->shape));
    hr_tensor *inverse = &call->outputs[0];
    hr_fill(hr_tensor_mutable(inverse), &(int64_t){-1}, hr_dtype_size(x->dtype), x->count);
    for (int64_t i = 0; i < x->count; i++) {
        int64_t index = hr_index_at(x, i);
        HR_REQUIRE(index >= 0 && index < x->count, "x[%jd] = %jd is not in [0, %jd)", i, index,
                   x->count);
        HR_REQUIRE(hr_index_at(inverse, index) < 0, "%jd is duplicated in the input", index);
        hr_set_index(inverse, index, i);
    }
    return HR_OK;
}

static hr_status run_unravel_index(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0], *dims = call->inputs[1];
    HR_TRY(expect_indices(indices, "indices", indices->shape.rank > 0));
    HR_TRY(hr_tensor_expect(dims, "dims", indices->dtype, 1));
    HR_REQUIRE(indices->count > 0, "indices is empty");
    int64_t size = 1;
    for (int64_t axis = 0; axis < dims->count; axis++) {
        HR_REQUIRE(hr_index_at(dims, axis) > 0, "dims[%jd] is not positive", axis);
        HR_TRY(hr_checked_mul(size, hr_index_at(dims, axis), &size));
    }
    HR_TRY(hr_check_index_fits(dims->dtype, size));
    hr_shape shape = indices->shape;
    HR_TRY(hr_shape_insert(&shape, 0, dims->count));
    HR_TRY(hr_op_allocate(call, 0, dims->dtype, &shape));
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t rest = hr_index_at(indices, i);
        HR_REQUIRE(rest >= 0 && rest < size, "indices[%jd] = %jd is not in [0, %jd)", i, rest,
                   size);
        for (int64_t axis = dims->count - 1; axis >= 0; axis--) {
            int64_t length = hr_index_at(dims, axis);
            hr_set_index(&call->outputs[0], axis * indices->count + i, rest % length);
            rest /= length;
        }
    }
    return HR_OK;
}

const hr_op_def hr_array_index_ops[] = {
    {.name = "InvertPermutation", .inputs = 1, .run = run_invert_permutation},
    {.name = "UnravelIndex", .inputs = 2, .run = run_unravel_index},
    {0},
};
