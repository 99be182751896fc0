/* Ops that read a whole tensor in another order, or several times. */
#include "common/base/checked.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/array/mirror.h"

/* Resolves entry `i` of a list of axes, and adds it to a set that must not have it yet. */
static hr_status take_axis(const hr_tensor *axes, int64_t i, int rank, unsigned *taken, int *axis) {
    HR_TRY(hr_resolve_axis(hr_tensor_int_at(axes, i), rank, axis));
    HR_REQUIRE(!(*taken >> *axis & 1), "axis %d is given more than once", *axis);
    *taken |= 1U << *axis;
    return HR_OK;
}

static hr_status prepare_reverse(hr_op_setup *setup) {
    *(hr_mirror_fn **)setup->state = hr_mirror_rgb_for(hr_simd_detect());
    return HR_OK;
}

static hr_status mirror_rows(hr_op_call *call, size_t pixels) {
    hr_mirror_fn *mirror = *(hr_mirror_fn **)call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &input->shape));
    const uint8_t *from = hr_tensor_data(input);
    uint8_t *to = hr_tensor_mutable(&call->outputs[0]);
    for (size_t row = 0; row < (size_t)input->count; row += 3 * pixels)
        mirror(to + row, from + row, pixels);
    return HR_OK;
}

static hr_status run_reverse(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *axes = call->inputs[1];
    if (input->shape.rank == 0)
        return hr_op_reshape(call, &input->shape);
    HR_TRY(hr_expect_integers(axes, "axis", 1));
    hr_walk walk;
    hr_walk_init(&walk, &input->shape);
    unsigned taken = 0;
    for (int64_t i = 0; i < axes->count; i++) {
        int axis;
        HR_TRY(take_axis(axes, i, input->shape.rank, &taken, &axis));
        hr_copy_axis *step = &walk.axes[axis];
        if (axes->count == 1 && step->from == 3 && hr_dtype_size(input->dtype) == 1)
            return mirror_rows(call, (size_t)step->count);
        walk.first += (step->count - 1) * step->from;
        step->from = -step->from;
    }
    return hr_op_output_walk(call, 0, input, &walk, &input->shape);
}

static hr_status run_transpose(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *perm = call->inputs[1];
    hr_shape shape = input->shape;
    HR_TRY(hr_expect_integer_list(perm, "perm", shape.rank));
    hr_walk in_order;
    hr_walk_init(&in_order, &shape);
    hr_walk walk = in_order;
    unsigned taken = 0;
    for (int i = 0; i < shape.rank; i++) {
        int axis;
        HR_TRY(take_axis(perm, i, shape.rank, &taken, &axis));
        walk.axes[i] = in_order.axes[axis];
        shape.dims[i] = walk.axes[i].count;
    }
    return hr_op_output_walk(call, 0, input, &walk, &shape);
}

static hr_status run_tile(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *multiples = call->inputs[1];
    hr_shape shape = input->shape;
    HR_TRY(hr_expect_integer_list(multiples, "multiples", shape.rank));
    hr_walk walk;
    hr_walk_init(&walk, &shape);
    walk.rank *= 2;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t times = hr_tensor_int_at(multiples, axis);
        HR_REQUIRE(times >= 0, "multiples[%d] is negative: %jd", axis, times);
        HR_TRY(hr_checked_mul(shape.dims[axis], times, &shape.dims[axis]));
        walk.axes[2 * axis + 1] = walk.axes[axis];
        walk.axes[2 * axis] = (hr_copy_axis){.count = times};
    }
    return hr_op_output_walk(call, 0, input, &walk, &shape);
}

static hr_status run_broadcast_to(hr_op_call *call) {
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(call->inputs[1], "shape", &shape));
    const hr_tensor *input = call->inputs[0];
    if (hr_shape_equal(&shape, &input->shape))
        return hr_op_reshape(call, &shape);
    return hr_op_output_broadcast(call, input, &shape);
}

const hr_op_def hr_array_rearrange_ops[] = {
    {.name = "BroadcastTo", .inputs = 2, .run = run_broadcast_to},
    {.name = "ReverseV2",
     .inputs = 2,
     .state_size = sizeof(hr_mirror_fn *),
     .prepare = prepare_reverse,
     .run = run_reverse},
    {.name = "Tile", .inputs = 2, .run = run_tile},
    {.name = "Transpose", .inputs = 2, .run = run_transpose},
    {0},
};
