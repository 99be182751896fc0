/* Elementwise arithmetic between a sparse tensor and another, or a dense one. */
#include <complex.h>

#include "common/tensor/real.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"

static const char zero[sizeof(double complex)] __attribute__((aligned(16)));

static hr_math_op op_of(const hr_op_call *call) {
    return *(const hr_math_op *)call->op->data;
}

static hr_status read_pair(const hr_op_call *call, unsigned kinds, hr_sparse *a, hr_sparse *b) {
    HR_TRY(hr_sparse_input(call, 0, a));
    HR_TRY(hr_sparse_input(call, HR_SPARSE_PARTS, b));
    HR_TRY(hr_expect_among(a->values, "the values", kinds));
    HR_TRY(hr_tensor_expect(b->values, "the second values", a->values->dtype, 1));
    HR_REQUIRE(a->shape.rank > 0 && hr_shape_equal(&a->shape, &b->shape),
               "the shapes must be the same and not empty, but are %s and %s",
               hr_shape_text(&a->shape).chars, hr_shape_text(&b->shape).chars);
    return HR_OK;
}

static double magnitude(const hr_loops *loops, hr_dtype dtype, const void *value) {
    double complex wide;
    hr_loops_cast(loops, dtype, value, HR_COMPLEX128, &wide, 1);
    return cabs(wide);
}

/* Walks two sorted tensors side by side. With a threshold, an entry that only one has is left as
 * it is, and a result that is smaller is dropped. Without, the other tensor gives a zero. */
static hr_status merge(hr_op_call *call, const hr_sparse *a, const hr_sparse *b,
                       const double *threshold) {
    const hr_loops *loops = hr_best_loops();
    hr_dtype dtype = a->values->dtype;
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, a->count + b->count, a->shape.rank, dtype, &out));
    for (int64_t i = 0, j = 0; i < a->count || j < b->count;) {
        int sign = (i == a->count) - (j == b->count);
        if (sign == 0)
            sign = hr_sparse_compare(hr_sparse_index(a, i), hr_sparse_index(b, j), out.rank,
                                     HR_ALL_AXES);
        const int64_t *index = sign <= 0 ? hr_sparse_index(a, i) : hr_sparse_index(b, j);
        const void *left = sign <= 0 ? hr_element_at(a->values, i++) : zero;
        const void *right = sign >= 0 ? hr_element_at(b->values, j++) : zero;
        void *result = hr_mutable_element_at(out.values, out.count);
        hr_sparse_append(&out, index, threshold && sign > 0 ? right : left);
        if (threshold && sign != 0)
            continue;
        hr_combine(loops, op_of(call), dtype, result, right, 1);
        if (threshold && !(*threshold <= magnitude(loops, dtype, result)))
            out.count--;
    }
    hr_sparse_end(&out);
    return HR_OK;
}

static hr_status run_add(hr_op_call *call) {
    const hr_tensor *threshold = call->inputs[2 * (size_t)HR_SPARSE_PARTS];
    hr_sparse a, b;
    HR_TRY(read_pair(call, HR_NUMBERS, &a, &b));
    HR_TRY(hr_expect_among(threshold, "thresh", HR_REALS));
    HR_TRY(hr_tensor_expect(threshold, "thresh", threshold->dtype, 0));
    HR_TRY(merge(call, &a, &b, &(double){hr_real_at(threshold, 0)}));
    return hr_sparse_output_shape(call, HR_SPARSE_SHAPE, &a.shape);
}

static hr_status run_extreme(hr_op_call *call) {
    hr_sparse a, b;
    HR_TRY(read_pair(call, HR_REALS, &a, &b));
    return merge(call, &a, &b, NULL);
}

static hr_status run_add_to_dense(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0], *values = call->inputs[1], *dense = call->inputs[3];
    hr_shape shape;
    HR_TRY(hr_expect_among(dense, "b", HR_NUMBERS));
    HR_TRY(hr_expect_integers(indices, "a_indices", 2));
    HR_TRY(hr_tensor_expect(values, "a_values", dense->dtype, 1));
    HR_TRY(hr_tensor_get_shape(call->inputs[2], "a_shape", &shape));
    HR_REQUIRE(hr_shape_equal(&shape, &dense->shape) &&
                   hr_shape_equal(&indices->shape, HR_SHAPE(values->count, shape.rank)),
               "indices of shape %s, %jd values and the shape %s do not suit a tensor of shape %s",
               hr_shape_text(&indices->shape).chars, values->count, hr_shape_text(&shape).chars,
               hr_shape_text(&dense->shape).chars);
    HR_TRY(hr_op_output_broadcast(call, dense, &shape));
    const hr_loops *loops = hr_best_loops();
    for (int64_t entry = 0; entry < values->count; entry++) {
        int64_t offset;
        HR_REQUIRE(
            hr_locate(indices, entry * shape.rank, shape.dims, shape.rank, &offset) == shape.rank,
            "indices[%jd] is out of bounds for the shape %s", entry, hr_shape_text(&shape).chars);
        hr_combine(loops, HR_MATH_ADD, dense->dtype,
                   hr_mutable_element_at(&call->outputs[0], offset), hr_element_at(values, entry),
                   1);
    }
    return HR_OK;
}

/* For each entry, the element of `dense` that broadcasts to its place. */
static hr_status gather_partners(const hr_sparse *sparse, const hr_tensor *dense, hr_tensor *out) {
    int skipped = sparse->shape.rank - dense->shape.rank;
    const int64_t *dims = dense->shape.dims;
    bool fits = skipped >= 0;
    for (int axis = 0; fits && axis < dense->shape.rank; axis++)
        fits = dims[axis] == 1 || dims[axis] == sparse->shape.dims[skipped + axis];
    HR_REQUIRE(fits, "a dense tensor of shape %s does not broadcast to a sparse one of shape %s",
               hr_shape_text(&dense->shape).chars, hr_shape_text(&sparse->shape).chars);
    HR_TRY(hr_sparse_check_bounds(sparse));
    for (int64_t entry = 0; entry < sparse->count; entry++) {
        const int64_t *index = hr_sparse_index(sparse, entry) + skipped;
        int64_t offset = 0;
        for (int axis = 0; axis < dense->shape.rank; axis++)
            offset = dims[axis] == 1 ? offset : offset * dims[axis] + index[axis];
        hr_copy_run(hr_mutable_element_at(out, entry), hr_element_at(dense, offset),
                    hr_dtype_size(dense->dtype));
    }
    return HR_OK;
}

static hr_status run_with_dense(hr_op_call *call) {
    const hr_tensor *dense = call->inputs[3];
    hr_sparse sparse;
    HR_TRY(hr_sparse_input(call, 0, &sparse));
    HR_TRY(hr_expect_among(dense, "dense", HR_NUMBERS));
    HR_TRY(hr_tensor_expect(sparse.values, "sp_values", dense->dtype, 1));
    HR_TRY(hr_op_allocate(call, 0, dense->dtype, HR_SHAPE(sparse.count)));
    HR_TRY(gather_partners(&sparse, dense, &call->outputs[0]));
    void *out = hr_tensor_mutable(&call->outputs[0]);
    hr_tile tile = {op_of(call),  dense->dtype,
                    dense->dtype, .count = (size_t)sparse.count,
                    .out = out,   .in = {hr_tensor_data(sparse.values), out}};
    HR_REQUIRE(hr_loops_run(hr_best_loops(), &tile), "Integer division by zero");
    return HR_OK;
}

#define COMPUTES(op)                                                                               \
    .data = &(const hr_math_op) {                                                                  \
        op                                                                                         \
    }
#define EXTREME .inputs = 6, .outputs = "output_indices output_values", .run = run_extreme

const hr_op_def hr_sparse_arithmetic_ops[] = {
    {.name = "SparseAdd",
     .inputs = 7,
     .outputs = "sum_indices sum_values sum_shape",
     .run = run_add,
     COMPUTES(HR_MATH_ADD)},
    {.name = "SparseSparseMaximum", EXTREME, COMPUTES(HR_MATH_MAXIMUM)},
    {.name = "SparseSparseMinimum", EXTREME, COMPUTES(HR_MATH_MINIMUM)},
    {.name = "SparseTensorDenseAdd", .inputs = 4, .run = run_add_to_dense},
    {.name = "SparseDenseCwiseAdd", .inputs = 4, .run = run_with_dense, COMPUTES(HR_MATH_ADD)},
    {.name = "SparseDenseCwiseMul", .inputs = 4, .run = run_with_dense, COMPUTES(HR_MATH_MUL)},
    {.name = "SparseDenseCwiseDiv", .inputs = 4, .run = run_with_dense, COMPUTES(HR_MATH_DIV)},
    {0},
};
