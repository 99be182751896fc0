/* SparseToDense: scattering entries into a dense tensor. */
#include "device/cpu/kernels/sparse/sparse.h"

static hr_status prepare_to_dense(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "validate_indices", true);
    return HR_OK;
}

static hr_status run_to_dense(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0], *values = call->inputs[2];
    HR_TRY(hr_expect_integers(indices, "sparse_indices", HR_UNKNOWN_SIZE));
    HR_TRY(hr_tensor_expect(call->inputs[3], "default_value", values->dtype, 0));
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(call->inputs[1], "output_shape", &shape));
    int64_t entries = indices->shape.rank > 0 ? indices->shape.dims[0] : 1;
    int64_t rank = indices->shape.rank > 1 ? indices->shape.dims[1] : 1;
    HR_REQUIRE(indices->shape.rank <= 2 && rank == shape.rank,
               "sparse_indices of shape %s do not index the shape %s",
               hr_shape_text(&indices->shape).chars, hr_shape_text(&shape).chars);
    HR_REQUIRE(values->shape.rank == 0 || hr_shape_equal(&values->shape, HR_SHAPE(entries)),
               "sparse_values must have shape [] or [%jd], but has %s", entries,
               hr_shape_text(&values->shape).chars);

    HR_TRY(hr_op_output_broadcast(call, call->inputs[3], &shape));
    hr_tensor *output = &call->outputs[0];
    for (int64_t entry = 0; entry < entries; entry++) {
        int64_t offset;
        HR_REQUIRE(hr_locate(indices, entry * rank, shape.dims, shape.rank, &offset) == rank,
                   "indices[%jd] is out of bounds for the shape %s", entry,
                   hr_shape_text(&shape).chars);
        if (*(const bool *)call->state)
            HR_TRY(hr_sparse_check_order(indices, entry, rank));
        hr_copy_run(hr_mutable_element_at(output, offset),
                    hr_element_at(values, values->shape.rank > 0 ? entry : 0),
                    hr_dtype_size(values->dtype));
    }
    return hr_tensor_keep(output, values);
}

const hr_op_def hr_sparse_dense_ops[] = {
    {.name = "SparseToDense",
     .inputs = 4,
     .state_size = sizeof(bool),
     .prepare = prepare_to_dense,
     .run = run_to_dense},
    {0},
};
