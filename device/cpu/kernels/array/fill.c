/* Ops whose output is one value, all over or for the most part. */
#include "common/tensor/half.h"
#include "device/cpu/kernels/array/elements.h"

static hr_status run_fill(hr_op_call *call) {
    const hr_tensor *value = call->inputs[1];
    hr_shape shape;
    HR_TRY(hr_get_loose_shape(call->inputs[0], "dims", &shape));
    HR_REQUIRE(value->count == 1 && value->shape.rank <= 1,
               "value must be a scalar, but has shape %s", hr_shape_text(&value->shape).chars);
    hr_tensor scalar = *value;
    scalar.shape.rank = 0;
    return hr_op_output_broadcast(call, &scalar, &shape);
}

static hr_status run_zeros_like(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_plain(input, "the input"));
    return hr_op_output_broadcast(call, &(hr_tensor){.count = 1, .dtype = input->dtype},
                                  &input->shape);
}

static hr_tensor one_of(hr_dtype dtype) {
    static const float floats[] = {1, 0};
    static const double doubles[] = {1, 0};
    switch (dtype) {
    case HR_FLOAT16:
        return hr_tensor_scalar(dtype, &(uint16_t){hr_float16_from_float(1)});
    case HR_BFLOAT16:
        return hr_tensor_scalar(dtype, &(uint16_t){hr_bfloat16_from_float(1)});
    case HR_FLOAT32:
    case HR_COMPLEX64:
        return hr_tensor_scalar(dtype, floats);
    case HR_FLOAT64:
    case HR_COMPLEX128:
        return hr_tensor_scalar(dtype, doubles);
    default:
        return hr_tensor_scalar(dtype, &(uint64_t){1});
    }
}

static hr_status run_ones_like(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    if (hr_dtype_is_reference(input->dtype))
        return hr_unsupported_dtype("the input", input->dtype);
    hr_tensor one = one_of(input->dtype);
    return hr_op_output_broadcast(call, &one, &input->shape);
}

static hr_status run_pad(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], zero = {.count = 1, .dtype = input->dtype};
    const hr_tensor *value = call->input_count > 2 ? call->inputs[2] : &zero;
    HR_TRY(hr_tensor_expect(value, "constant_values", input->dtype, 0));
    hr_shape shape = input->shape;
    int64_t corner[HR_MAX_RANK] = {0};
    HR_TRY(hr_read_paddings(call->inputs[1], &shape, corner));
    if (hr_shape_equal(&shape, &input->shape))
        return hr_op_reshape(call, &shape);
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    HR_TRY(
        hr_tensor_pad_at(input, corner, &shape, hr_tensor_data(value), hr_tensor_mutable(output)));
    HR_TRY(hr_tensor_keep(output, value));
    return hr_tensor_keep(output, input);
}

static hr_status prepare_one_hot(hr_op_setup *setup) {
    int64_t *axis = setup->state;
    *axis = hr_attr_int(setup->node, "axis", -1);
    HR_REQUIRE(*axis >= -1, "axis must be -1 or more, but is %jd", *axis);
    return HR_OK;
}

static hr_status run_one_hot(hr_op_call *call) {
    const hr_tensor *indices = call->inputs[0], *on = call->inputs[2], *off = call->inputs[3];
    HR_TRY(hr_expect_integers(indices, "indices", HR_UNKNOWN_SIZE));
    int64_t depth;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "depth", &depth));
    HR_TRY(hr_tensor_expect(on, "on_value", on->dtype, 0));
    HR_TRY(hr_tensor_expect(off, "off_value", on->dtype, 0));
    hr_shape shape = indices->shape;
    int axis;
    HR_TRY(hr_resolve_axis(*(const int64_t *)call->state, shape.rank + 1, &axis));
    int64_t outer = hr_shape_product(&shape, 0, axis);
    int64_t inner = hr_shape_product(&shape, axis, shape.rank);
    HR_TRY(hr_shape_insert(&shape, axis, depth));

    HR_TRY(hr_op_output_broadcast(call, off, &shape));
    hr_tensor *output = &call->outputs[0];
    for (int64_t row = 0; output->count > 0 && row < outer; row++) {
        for (int64_t column = 0; column < inner; column++) {
            int64_t hot = hr_tensor_int_at(indices, row * inner + column);
            if (hot >= 0 && hot < depth)
                hr_copy_run(hr_mutable_element_at(output, (row * depth + hot) * inner + column),
                            hr_tensor_data(on), hr_dtype_size(on->dtype));
        }
    }
    return hr_tensor_keep(output, on);
}

const hr_op_def hr_array_fill_ops[] = {
    {.name = "Fill", .inputs = 2, .run = run_fill},
    {.name = "OneHot",
     .inputs = 4,
     .state_size = sizeof(int64_t),
     .prepare = prepare_one_hot,
     .run = run_one_hot},
    {.name = "OnesLike", .inputs = 1, .run = run_ones_like},
    {.name = "Pad", .inputs = 2, .run = run_pad},
    {.name = "PadV2", .inputs = 3, .run = run_pad},
    {.name = "ZerosLike", .inputs = 1, .run = run_zeros_like},
    {0},
};
