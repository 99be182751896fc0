/* Ops that move elements along an axis: around its ends, or to their mirror images. */
#include "device/cpu/kernels/array/elements.h"

/* Adds up, for each axis, how far it is rolled towards its end. */
static hr_status read_shifts(const hr_tensor *shifts, const hr_tensor *axes, const hr_shape *shape,
                             int64_t *totals) {
    HR_TRY(hr_expect_integers(shifts, "shift", HR_UNKNOWN_SIZE));
    HR_TRY(hr_expect_integers(axes, "axis", HR_UNKNOWN_SIZE));
    HR_REQUIRE(shape->rank > 0 && shifts->shape.rank <= 1 &&
                   hr_shape_equal(&shifts->shape, &axes->shape),
               "shifts of shape %s and axes of shape %s cannot roll the shape %s",
               hr_shape_text(&shifts->shape).chars, hr_shape_text(&axes->shape).chars,
               hr_shape_text(shape).chars);
    for (int64_t i = 0; i < axes->count; i++) {
        int axis;
        HR_TRY(hr_resolve_axis(hr_index_at(axes, i), shape->rank, &axis));
        int64_t size = shape->dims[axis];
        if (size > 0)
            totals[axis] = (totals[axis] + size + hr_index_at(shifts, i) % size) % size;
    }
    return HR_OK;
}

/* Each rolled axis is cut in two, and the halves change places. A bit of `box` picks a half. */
static hr_status run_roll(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    const hr_shape *shape = &input->shape;
    int64_t shifts[HR_MAX_RANK] = {0};
    HR_TRY(read_shifts(call->inputs[1], call->inputs[2], shape, shifts));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, shape));
    hr_tensor *output = &call->outputs[0];
    for (unsigned box = 0; input->count > 0 && box < 1U << shape->rank; box++) {
        hr_copy_axis axes[HR_MAX_RANK];
        hr_copy_box_axes(shape, shape, shape, axes);
        int64_t to = 0, from = 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            int64_t staying = shape->dims[axis] - shifts[axis];
            bool wraps = box >> axis & 1;
            axes[axis].count = wraps ? shifts[axis] : staying;
            to += wraps ? 0 : shifts[axis] * axes[axis].to;
            from += wraps && shifts[axis] > 0 ? staying * axes[axis].from : 0;
        }
        hr_copy_strided(hr_mutable_element_at(output, to), hr_element_at(input, from),
                        hr_dtype_size(input->dtype), axes, shape->rank);
    }
    return hr_tensor_keep(output, input);
}

/* The state is how many elements at an edge are left out of its mirror image. */
static hr_status prepare_mirror_pad(hr_op_setup *setup) {
    hr_string mode = hr_attr_string(setup->node, "mode", "");
    HR_REQUIRE(hr_string_is(mode, "REFLECT") || hr_string_is(mode, "SYMMETRIC"),
               "mode cannot be '%.*s'", HR_STRING_ARGS(mode));
    *(int64_t *)setup->state = hr_string_is(mode, "REFLECT");
    return HR_OK;
}

/* Fills the margins around a box, from the innermost axis out. The box grows by each pair. */
static void mirror_margins(hr_tensor *output, hr_shape box, const int64_t *corner,
                           int64_t skipped) {
    const hr_shape *shape = &output->shape;
    size_t size = hr_dtype_size(output->dtype);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        hr_copy_axis axes[HR_MAX_RANK];
        hr_copy_box_axes(&box, shape, shape, axes);
        int64_t first = 0, stride = axes[axis].to;
        for (int outer = 0; outer < axis; outer++)
            first += corner[outer] * axes[outer].to;
        int64_t begin = corner[axis], end = begin + box.dims[axis];
        const struct {
            int64_t count, to, from;
        } margins[] = {{begin, 0, 2 * begin - 1 + skipped},
                       {shape->dims[axis] - end, end, end - 1 - skipped}};
        for (int side = 0; side < 2; side++) {
            if (margins[side].count == 0)
                continue;
            axes[axis] = (hr_copy_axis){margins[side].count, stride, -stride};
            hr_copy_strided(hr_mutable_element_at(output, first + margins[side].to * stride),
                            hr_element_at(output, first + margins[side].from * stride), size, axes,
                            shape->rank);
        }
        box.dims[axis] = shape->dims[axis];
    }
}

static hr_status run_mirror_pad(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    int64_t skipped = *(const int64_t *)call->state, corner[HR_MAX_RANK] = {0};
    hr_shape shape = input->shape;
    HR_TRY(hr_read_paddings(call->inputs[1], &shape, corner));
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = input->shape.dims[axis], after = shape.dims[axis] - size - corner[axis];
        HR_REQUIRE(corner[axis] <= size - skipped && after <= size - skipped,
                   "axis %d has size %jd, which is too little to mirror by %jd and %jd", axis, size,
                   corner[axis], after);
    }
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    if (output->count == 0)
        return HR_OK;
    HR_TRY(hr_tensor_pad_at(input, corner, &shape, NULL, hr_tensor_mutable(output)));
    mirror_margins(output, input->shape, corner, skipped);
    return hr_tensor_keep(output, input);
}

typedef struct {
    int64_t sequence, batch;
} sequence_axes;

static hr_status prepare_reverse_sequence(hr_op_setup *setup) {
    *(sequence_axes *)setup->state = (sequence_axes){hr_attr_int(setup->node, "seq_dim", -1),
                                                     hr_attr_int(setup->node, "batch_dim", 0)};
    return HR_OK;
}

static hr_status run_reverse_sequence(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *lengths = call->inputs[1];
    const hr_shape *shape = &input->shape;
    int64_t sequence = ((const sequence_axes *)call->state)->sequence;
    int64_t batch = ((const sequence_axes *)call->state)->batch;
    HR_REQUIRE(sequence != batch && sequence >= 0 && sequence < shape->rank && batch >= 0 &&
                   batch < shape->rank,
               "seq_dim %jd and batch_dim %jd are not two axes of the shape %s", sequence, batch,
               hr_shape_text(shape).chars);
    HR_TRY(hr_expect_integer_list(lengths, "seq_lengths", shape->dims[batch]));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, shape));
    hr_tensor *output = &call->outputs[0];
    hr_copy_bytes(hr_tensor_mutable(output), hr_tensor_data(input), hr_tensor_bytes(input));
    hr_copy_axis axes[HR_MAX_RANK];
    hr_copy_box_axes(shape, shape, shape, axes);
    axes[batch].count = 1;
    axes[sequence].from = -axes[sequence].to;
    for (int64_t i = 0; i < lengths->count; i++) {
        int64_t length = hr_index_at(lengths, i), first = i * axes[batch].to;
        HR_REQUIRE(length >= 0 && length <= shape->dims[sequence],
                   "seq_lengths[%jd] is %jd, which is not in [0, %jd]", i, length,
                   shape->dims[sequence]);
        axes[sequence].count = length;
        if (length > 1 && input->count > 0)
            hr_copy_strided(hr_mutable_element_at(output, first),
                            hr_element_at(input, first + (length - 1) * axes[sequence].to),
                            hr_dtype_size(input->dtype), axes, shape->rank);
    }
    return hr_tensor_keep(output, input);
}

const hr_op_def hr_array_shift_ops[] = {
    {.name = "MirrorPad",
     .inputs = 2,
     .state_size = sizeof(int64_t),
     .prepare = prepare_mirror_pad,
     .run = run_mirror_pad},
    {.name = "ReverseSequence",
     .inputs = 2,
     .state_size = sizeof(sequence_axes),
     .prepare = prepare_reverse_sequence,
     .run = run_reverse_sequence},
    {.name = "Roll", .inputs = 3, .run = run_roll},
    {0},
};
