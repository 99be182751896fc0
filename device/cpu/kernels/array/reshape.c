/* Ops that give the same bytes another shape or dtype. */
#include "device/cpu/kernels/array/elements.h"

static int64_t nonzero_product(const hr_shape *shape) {
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        product *= shape->dims[axis] ? shape->dims[axis] : 1;
    return product;
}

/* Replaces the first -1. Beside a 0 any size would do, and TensorFlow picks the one that would be
 * right if neither shape had zeroes. */
static hr_status infer_size(const hr_tensor *input, hr_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != HR_UNKNOWN_SIZE)
            continue;
        shape->dims[axis] = 1;
        int64_t rest;
        HR_TRY(hr_shape_count(shape, &rest));
        shape->dims[axis] = rest > 0 ? input->count / rest
                                     : nonzero_product(&input->shape) / nonzero_product(shape);
        break;
    }
    return HR_OK;
}

static hr_status run_reshape(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_shape requested;
    HR_TRY(hr_get_loose_shape(call->inputs[1], "shape", &requested));
    hr_shape shape = requested;
    HR_TRY(infer_size(input, &shape));
    int64_t count;
    HR_TRY(hr_shape_count(&shape, &count));
    HR_REQUIRE(count == input->count,
               "Input to reshape is a tensor with %jd values, which do not fill the shape %s",
               input->count, hr_shape_text(&requested).chars);
    return hr_op_reshape(call, &shape);
}

static hr_status run_expand_dims(hr_op_call *call) {
    hr_shape shape = call->inputs[0]->shape;
    int64_t given;
    HR_TRY(hr_get_lone_int(call->inputs[1], "dim", &given));
    int axis;
    HR_TRY(hr_resolve_axis(given, shape.rank + 1, &axis));
    HR_TRY(hr_shape_insert(&shape, axis, 1));
    return hr_op_reshape(call, &shape);
}

typedef struct {
    const int64_t *axes; /* none means every axis of size 1 */
    size_t axis_count;
} squeeze_state;

static hr_status prepare_squeeze(hr_op_setup *setup) {
    const Tf__AttrValue__ListValue *list = hr_attr_list(setup->node, "squeeze_dims");
    *(squeeze_state *)setup->state = (squeeze_state){list->i, list->n_i};
    return HR_OK;
}

static hr_status run_squeeze(hr_op_call *call) {
    const squeeze_state *state = call->state;
    const hr_shape *from = &call->inputs[0]->shape;
    unsigned chosen = state->axis_count > 0 ? 0 : ~0U;
    for (size_t i = 0; i < state->axis_count; i++) {
        int axis;
        HR_TRY(hr_resolve_axis(state->axes[i], from->rank, &axis));
        HR_REQUIRE(from->dims[axis] == 1, "axis %d of shape %s cannot be squeezed, as it is not 1",
                   axis, hr_shape_text(from).chars);
        chosen |= 1U << axis;
    }
    hr_shape shape = {0};
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] != 1 || !(chosen >> axis & 1))
            shape.dims[shape.rank++] = from->dims[axis];
    return hr_op_reshape(call, &shape);
}

static hr_status expect_number(const char *what, hr_dtype dtype) {
    if (dtype == HR_INVALID_DTYPE || dtype == HR_BOOL || hr_dtype_is_reference(dtype))
        return hr_unsupported_dtype(what, dtype);
    return HR_OK;
}

static hr_status prepare_bitcast(hr_op_setup *setup) {
    hr_dtype *dtype = setup->state;
    *dtype = hr_attr_dtype(setup->node, "type", HR_INVALID_DTYPE);
    return expect_number("type", *dtype);
}

static hr_status run_bitcast(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    hr_dtype dtype = *(const hr_dtype *)call->state;
    HR_TRY(expect_number("the input", input->dtype));
    size_t from_size = hr_dtype_size(input->dtype), to_size = hr_dtype_size(dtype);
    hr_shape shape = input->shape;
    if (from_size > to_size) {
        HR_TRY(hr_shape_append(&shape, (int64_t)(from_size / to_size)));
    } else if (from_size < to_size) {
        HR_REQUIRE(shape.rank > 0 && shape.dims[shape.rank - 1] == (int64_t)(to_size / from_size),
                   "%s of shape %s cannot become %s: its last dimension must be %zu",
                   hr_dtype_name(input->dtype), hr_shape_text(&shape).chars, hr_dtype_name(dtype),
                   to_size / from_size);
        shape.rank--;
    }
    const void *data = hr_tensor_data(input);
    if ((uintptr_t)data % to_size == 0)
        return hr_tensor_wrap(dtype, &shape, data, input->owner, &call->outputs[0]);
    HR_TRY(hr_op_allocate(call, 0, dtype, &shape));
    hr_copy_bytes(hr_tensor_mutable(&call->outputs[0]), data, hr_tensor_bytes(input));
    return HR_OK;
}

const hr_op_def hr_array_reshape_ops[] = {
    {.name = "Bitcast",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_bitcast,
     .run = run_bitcast},
    {.name = "ExpandDims", .inputs = 2, .run = run_expand_dims},
    {.name = "Reshape", .inputs = 2, .run = run_reshape},
    {.name = "Squeeze",
     .inputs = 1,
     .state_size = sizeof(squeeze_state),
     .prepare = prepare_squeeze,
     .run = run_squeeze},
    {0},
};
