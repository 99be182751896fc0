/* Ops that deal rows out to several tensors, and put them together again. */
#include "common/base/macros.h"
#include "device/cpu/kernels/math/numeric.h"

/* The shape of the rows that `indices` has an entry for, after a leading 0. */
static hr_status shape_without_rows(const hr_tensor *data, const hr_tensor *indices,
                                    hr_shape *out) {
    HR_TRY(hr_expect_plain(data, "data"));
    HR_TRY(hr_expect_integers(indices, "the indices", HR_UNKNOWN_SIZE));
    hr_shape leading = data->shape;
    leading.rank = HR_MIN(leading.rank, indices->shape.rank);
    HR_REQUIRE(hr_shape_equal(&leading, &indices->shape),
               "data of shape %s does not begin with the shape of its indices, %s",
               hr_shape_text(&data->shape).chars, hr_shape_text(&indices->shape).chars);
    *out = (hr_shape){.rank = 1};
    return hr_shape_extend(out, &data->shape, leading.rank, data->shape.rank);
}

static hr_status run_partition(hr_op_call *call) {
    const hr_tensor *data = call->inputs[0], *partitions = call->inputs[1];
    int64_t count = (int64_t)call->output_count;
    hr_shape shape;
    HR_TRY(shape_without_rows(data, partitions, &shape));
    HR_SCOPED(hr_tensor) tally = {0};
    HR_TRY(hr_op_scratch(call, HR_INT64, HR_SHAPE(count), &tally));
    int64_t *rows = hr_tensor_mutable(&tally);
    hr_fill(rows, NULL, sizeof *rows, count);
    for (int64_t i = 0; i < partitions->count; i++) {
        int64_t part = hr_index_at(partitions, i);
        HR_REQUIRE(part >= 0 && part < count, "partitions[%jd] = %jd is not in [0, %jd)", i, part,
                   count);
        rows[part]++;
    }
    for (int64_t part = 0; part < count; part++) {
        shape.dims[0] = rows[part];
        rows[part] = 0;
        HR_TRY(hr_op_allocate(call, (size_t)part, data->dtype, &shape));
        HR_TRY(hr_tensor_keep(&call->outputs[part], data));
    }
    int64_t run = hr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0; i < partitions->count; i++) {
        int64_t part = hr_index_at(partitions, i);
        hr_copy_run(hr_mutable_element_at(&call->outputs[part], rows[part]++ * run),
                    hr_element_at(data, i * run), (size_t)run * hr_dtype_size(data->dtype));
    }
    return HR_OK;
}

/* The inputs are the indices of each part, and then the data of each. */
static hr_status stitched_shape(const hr_op_call *call, hr_shape *out) {
    size_t parts = call->input_count / 2;
    const hr_tensor *const *data = call->inputs + parts;
    HR_REQUIRE(call->input_count % 2 == 0, "not every part has both indices and data");
    HR_TRY(shape_without_rows(data[0], call->inputs[0], out));
    int64_t rows = 0;
    for (size_t k = 0; k < parts; k++) {
        const hr_tensor *indices = call->inputs[k];
        hr_shape shape;
        HR_TRY(shape_without_rows(data[k], indices, &shape));
        HR_REQUIRE(data[k]->dtype == data[0]->dtype && hr_shape_equal(&shape, out),
                   "the rows of data[%zu] are not like those of data[0]", k);
        for (int64_t i = 0; i < indices->count; i++) {
            int64_t index = hr_index_at(indices, i);
            HR_REQUIRE(index >= 0 && index < INT32_MAX, "indices[%zu][%jd] = %jd is out of range",
                       k, i, index);
            rows = HR_MAX(rows, index + 1);
        }
    }
    out->dims[0] = rows;
    return HR_OK;
}

/* The last of equal indices wins, and a row that has none is zero. */
static hr_status run_stitch(hr_op_call *call) {
    size_t parts = call->input_count / 2;
    hr_shape shape;
    HR_TRY(stitched_shape(call, &shape));
    HR_TRY(hr_op_output_zeros(call, call->inputs[parts]->dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    int64_t run = hr_shape_product(&shape, 1, shape.rank);
    for (size_t k = 0; k < parts; k++) {
        const hr_tensor *indices = call->inputs[k], *data = call->inputs[parts + k];
        for (int64_t i = 0; i < indices->count; i++)
            hr_copy_run(hr_mutable_element_at(output, hr_index_at(indices, i) * run),
                        hr_element_at(data, i * run), (size_t)run * hr_dtype_size(data->dtype));
        HR_TRY(hr_tensor_keep(output, data));
    }
    return HR_OK;
}

const hr_op_def hr_array_partition_ops[] = {
    {.name = "DynamicPartition",
     .inputs = 2,
     .outputs = "outputs*num_partitions",
     .run = run_partition},
    {.name = "DynamicStitch", .inputs = 2, .flags = HR_OP_VARIADIC, .run = run_stitch},
    {.name = "ParallelDynamicStitch", .inputs = 2, .flags = HR_OP_VARIADIC, .run = run_stitch},
    {0},
};
