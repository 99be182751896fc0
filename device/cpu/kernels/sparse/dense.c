/* Ops that scatter entries into a dense tensor. */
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

/* Adds weights[at] to a bin, or 1 if there are no weights. */
static void add_to_bin(void *bin, const hr_tensor *weights, int64_t at) {
    const void *from = weights->count > 0 ? hr_element_at(weights, at) : NULL;
    if (weights->dtype == HR_INT32)
        *(uint32_t *)bin += from ? *(const uint32_t *)from : 1;
    else if (weights->dtype == HR_INT64)
        *(uint64_t *)bin += from ? *(const uint64_t *)from : 1;
    else if (weights->dtype == HR_FLOAT32)
        *(float *)bin += from ? *(const float *)from : 1;
    else
        *(double *)bin += from ? *(const double *)from : 1;
}

/* Counts each row of the input by itself, or all of it together. With `binary`, a bin says only
 * whether its value occurs. */
static hr_status count_bins(hr_op_call *call, bool by_rows, bool binary) {
    const hr_tensor *input = call->inputs[0], *weights = call->inputs[2];
    hr_dtype dtype = weights->dtype;
    if (dtype != HR_INT32 && dtype != HR_INT64 && dtype != HR_FLOAT32 && dtype != HR_FLOAT64)
        return hr_unsupported_dtype("weights", dtype);
    HR_TRY(hr_expect_integers(input, "the input", HR_UNKNOWN_SIZE));
    HR_REQUIRE(weights->count == 0 || hr_shape_equal(&weights->shape, &input->shape),
               "weights must be empty or have shape %s, but has %s",
               hr_shape_text(&input->shape).chars, hr_shape_text(&weights->shape).chars);
    int64_t size, width = by_rows ? input->shape.dims[1] : input->count;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "size", &size));
    HR_TRY(hr_op_output_broadcast(call, &(hr_tensor){.count = 1, .dtype = dtype},
                                  by_rows ? HR_SHAPE(input->shape.dims[0], size) : HR_SHAPE(size)));

    const hr_tensor no_weights = {.dtype = dtype};
    for (int64_t row = 0, at = 0; at < input->count; row++) {
        for (int64_t end = at + width; at < end; at++) {
            int64_t value = hr_index_at(input, at);
            HR_REQUIRE(value >= 0, "the input must be non-negative, but has %jd", value);
            if (value >= size)
                continue;
            void *bin = hr_mutable_element_at(&call->outputs[0], row * size + value);
            if (binary)
                memset(bin, 0, hr_dtype_size(dtype));
            add_to_bin(bin, binary ? &no_weights : weights, at);
        }
    }
    return HR_OK;
}

static hr_status run_bincount(hr_op_call *call) {
    return count_bins(call, false, false);
}

static hr_status prepare_dense_bincount(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "binary_output", false);
    return HR_OK;
}

static hr_status run_dense_bincount(hr_op_call *call) {
    int rank = call->inputs[0]->shape.rank;
    HR_REQUIRE(rank <= 2, "the input must have a rank of at most 2, but has %d", rank);
    return count_bins(call, rank == 2, *(const bool *)call->state);
}

const hr_op_def hr_sparse_dense_ops[] = {
    {.name = "Bincount", .inputs = 3, .run = run_bincount},
    {.name = "DenseBincount",
     .inputs = 3,
     .state_size = sizeof(bool),
     .prepare = prepare_dense_bincount,
     .run = run_dense_bincount},
    {.name = "SparseToDense",
     .inputs = 4,
     .state_size = sizeof(bool),
     .prepare = prepare_to_dense,
     .run = run_to_dense},
    {0},
};
