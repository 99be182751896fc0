/* Ops over the groups of a sparse tensor's entries that agree on some axes. */
#include <math.h>

#include "common/tensor/real.h"
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"

typedef struct {
    hr_sparse sparse;
    unsigned axes;
    hr_tensor order;
    int64_t begin, end; /* the current group's places in `order` */
} groups;

static void groups_clear(groups *self) {
    hr_tensor_clear(&self->order);
}

static const int64_t *index_at(const groups *self, int64_t place) {
    return hr_sparse_index(&self->sparse, hr_index_at(&self->order, place));
}

static bool next_group(groups *self) {
    self->begin = self->end;
    while (self->end < self->sparse.count &&
           hr_sparse_compare(index_at(self, self->begin), index_at(self, self->end),
                             self->sparse.shape.rank, self->axes) == 0)
        self->end++;
    return self->end > self->begin;
}

static hr_status prepare_reduce(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "keep_dims", false);
    return HR_OK;
}

static hr_status read_kept_axes(const hr_tensor *reduced, int rank, unsigned *kept) {
    HR_TRY(hr_expect_integers(reduced, "reduction_axes", reduced->shape.rank > 0));
    *kept = HR_ALL_AXES;
    for (int64_t i = 0; i < reduced->count; i++) {
        int axis;
        HR_TRY(hr_resolve_axis(hr_index_at(reduced, i), rank, &axis));
        *kept &= ~(1U << axis);
    }
    return HR_OK;
}

/* The coordinates on the kept axes. The others become `other` under keep_dims. */
static hr_shape project(const hr_op_call *call, const groups *self, const int64_t *from,
                        int64_t other) {
    hr_shape to = {0};
    for (int axis = 0; axis < self->sparse.shape.rank; axis++)
        if (self->axes >> axis & 1 || *(const bool *)call->state)
            to.dims[to.rank++] = self->axes >> axis & 1 ? from[axis] : other;
    return to;
}

static hr_status begin_reduction(const hr_op_call *call, groups *self, hr_shape *shape) {
    bool sums = *(const hr_math_op *)call->op->data == HR_MATH_ADD;
    HR_TRY(hr_sparse_input(call, 0, &self->sparse));
    HR_TRY(hr_expect_among(self->sparse.values, "input_values", sums ? HR_NUMBERS : HR_REALS));
    HR_TRY(read_kept_axes(call->inputs[3], self->sparse.shape.rank, &self->axes));
    *shape = project(call, self, self->sparse.shape.dims, 1);
    return hr_sparse_sort(call->context, &self->sparse, self->axes, &self->order);
}

static void reduce_group(const hr_op_call *call, const groups *self, void *out) {
    const hr_tensor *values = self->sparse.values;
    const hr_loops *loops = hr_best_loops();
    hr_copy_run(out, hr_element_at(values, hr_index_at(&self->order, self->begin)),
                hr_dtype_size(values->dtype));
    for (int64_t place = self->begin + 1; place < self->end; place++)
        hr_combine(loops, *(const hr_math_op *)call->op->data, values->dtype, out,
                   hr_element_at(values, hr_index_at(&self->order, place)), 1);
}

static hr_status run_reduce_to_dense(hr_op_call *call) {
    HR_SCOPED(groups) self = {0};
    hr_shape shape;
    HR_TRY(begin_reduction(call, &self, &shape));
    HR_TRY(hr_op_output_zeros(call, self.sparse.values->dtype, &shape));
    while (next_group(&self)) {
        hr_shape position = project(call, &self, index_at(&self, self.begin), 0);
        hr_tensor index = {.outside = position.dims, .dtype = HR_INT64};
        int64_t offset;
        if (hr_locate(&index, 0, shape.dims, shape.rank, &offset) < shape.rank)
            return hr_error(HR_INTERNAL, "an entry is out of bounds for the shape %s",
                            hr_shape_text(&self.sparse.shape).chars);
        reduce_group(call, &self, hr_mutable_element_at(&call->outputs[0], offset));
    }
    return HR_OK;
}

static hr_status run_reduce_to_sparse(hr_op_call *call) {
    HR_SCOPED(groups) self = {0};
    hr_shape shape;
    HR_TRY(begin_reduction(call, &self, &shape));
    hr_sparse_writer out;
    HR_TRY(hr_sparse_begin(call, 0, 1, self.sparse.count, shape.rank, self.sparse.values->dtype,
                           &out));
    while (next_group(&self)) {
        _Alignas(16) char result[16];
        reduce_group(call, &self, result);
        hr_shape position = project(call, &self, index_at(&self, self.begin), 0);
        hr_sparse_append(&out, position.dims, result);
    }
    hr_sparse_end(&out);
    return hr_sparse_output_shape(call, HR_SPARSE_SHAPE, &shape);
}

static double real_at(const groups *self, int64_t place) {
    return hr_real_at(self->sparse.values, hr_index_at(&self->order, place));
}

/* As in TensorFlow, the results are in the sorted order of the entries. */
static hr_status run_softmax(hr_op_call *call) {
    HR_SCOPED(groups) self = {0};
    HR_TRY(hr_sparse_input(call, 0, &self.sparse));
    HR_TRY(hr_expect_among(self.sparse.values, "sp_values", HR_FLOATS));
    HR_REQUIRE(self.sparse.shape.rank >= 2, "the rank must be at least 2, but is %d",
               self.sparse.shape.rank);
    self.axes = (1U << (self.sparse.shape.rank - 1)) - 1;
    HR_TRY(hr_sparse_sort(call->context, &self.sparse, self.axes, &self.order));
    hr_tensor *out = &call->outputs[0];
    HR_TRY(hr_op_allocate(call, 0, self.sparse.values->dtype, HR_SHAPE(self.sparse.count)));
    while (next_group(&self)) {
        double largest = -INFINITY, total = 0;
        for (int64_t place = self.begin; place < self.end; place++)
            largest = fmax(largest, real_at(&self, place));
        for (int64_t place = self.begin; place < self.end; place++)
            total += exp(real_at(&self, place) - largest);
        for (int64_t place = self.begin; place < self.end; place++)
            hr_store_real(out->dtype, hr_tensor_mutable(out), place,
                          exp(real_at(&self, place) - largest) / total);
    }
    return HR_OK;
}

#define REDUCTION(op, output_names, kernel, math)                                                  \
    {                                                                                              \
        .name = (op), .inputs = 4, .outputs = (output_names), .state_size = sizeof(bool),          \
        .prepare = prepare_reduce, .run = (kernel), .data = &(const hr_math_op){math},             \
    }

static const char sparse_outputs[] = "output_indices output_values output_shape";

const hr_op_def hr_sparse_reduce_ops[] = {
    REDUCTION("SparseReduceSum", NULL, run_reduce_to_dense, HR_MATH_ADD),
    REDUCTION("SparseReduceMax", NULL, run_reduce_to_dense, HR_MATH_MAXIMUM),
    REDUCTION("SparseReduceSumSparse", sparse_outputs, run_reduce_to_sparse, HR_MATH_ADD),
    REDUCTION("SparseReduceMaxSparse", sparse_outputs, run_reduce_to_sparse, HR_MATH_MAXIMUM),
    {.name = "SparseSoftmax", .inputs = 3, .run = run_softmax},
    {0},
};
