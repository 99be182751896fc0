/* A sparse matrix times a dense one. Entries are added in their own order. */
#include "device/cpu/kernels/math/numeric.h"
#include "device/cpu/kernels/sparse/sparse.h"

typedef struct {
    bool adjoint_a, adjoint_b;
} product_state;

static hr_status prepare_product(hr_op_setup *setup) {
    *(product_state *)setup->state = (product_state){hr_attr_bool(setup->node, "adjoint_a", false),
                                                     hr_attr_bool(setup->node, "adjoint_b", false)};
    return HR_OK;
}

/* The dense operand, or its adjoint. */
static hr_status get_rows(const hr_op_call *call, bool adjoint, hr_tensor *rows) {
    const hr_tensor *b = call->inputs[3];
    if (!adjoint) {
        *rows = hr_tensor_share(b);
        return HR_OK;
    }
    int64_t height = b->shape.dims[1], width = b->shape.dims[0];
    HR_TRY(hr_op_scratch(call, b->dtype, HR_SHAPE(height, width), rows));
    for (int64_t i = 0; i < rows->count; i++)
        hr_copy_run(hr_mutable_element_at(rows, i),
                    hr_element_at(b, i % width * height + i / width), hr_dtype_size(b->dtype));
    hr_conjugate(rows);
    return HR_OK;
}

static hr_status run_product(hr_op_call *call) {
    const product_state *self = call->state;
    hr_sparse a;
    HR_TRY(hr_sparse_input(call, 0, &a));
    hr_dtype dtype = a.values->dtype;
    HR_TRY(hr_expect_among(a.values, "a_values", HR_NUMBERS));
    HR_TRY(hr_tensor_expect(call->inputs[3], "b", dtype, 2));
    HR_REQUIRE(a.shape.rank == 2, "a must be a matrix, but has rank %d", a.shape.rank);
    HR_SCOPED(hr_tensor) rows = {0};
    HR_TRY(get_rows(call, self->adjoint_b, &rows));
    int outer = self->adjoint_a, inner = !self->adjoint_a;
    HR_REQUIRE(a.shape.dims[inner] == rows.shape.dims[0],
               "the inner dimensions differ: %jd and %jd", a.shape.dims[inner], rows.shape.dims[0]);
    int64_t width = rows.shape.dims[1];
    HR_TRY(hr_op_output_zeros(call, dtype, HR_SHAPE(a.shape.dims[outer], width)));
    if (call->outputs[0].count == 0 || rows.count == 0)
        return HR_OK;
    HR_TRY(hr_sparse_check_bounds(&a));

    HR_SCOPED(hr_tensor) term = {0};
    HR_TRY(hr_op_scratch(call, dtype, HR_SHAPE(width), &term));
    const hr_loops *loops = hr_best_loops();
    hr_effort effort = {.context = call->context};
    for (int64_t entry = 0; entry < a.count; entry++) {
        const int64_t *index = hr_sparse_index(&a, entry);
        void *scaled = hr_tensor_mutable(&term);
        hr_fill(scaled, hr_element_at(a.values, entry), hr_dtype_size(dtype), width);
        if (self->adjoint_a)
            hr_conjugate(&term);
        hr_combine(loops, HR_MATH_MUL, dtype, scaled, hr_element_at(&rows, index[inner] * width),
                   width);
        hr_combine(loops, HR_MATH_ADD, dtype,
                   hr_mutable_element_at(&call->outputs[0], index[outer] * width), scaled, width);
        HR_TRY(hr_effort_add(&effort, width));
    }
    return HR_OK;
}

const hr_op_def hr_sparse_matmul_ops[] = {
    {.name = "SparseTensorDenseMatMul",
     .inputs = 4,
     .state_size = sizeof(product_state),
     .prepare = prepare_product,
     .run = run_product},
    {0},
};
