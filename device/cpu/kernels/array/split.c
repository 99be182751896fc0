/* Ops that cut boxes out of a tensor. */
#include "device/cpu/kernels/array/elements.h"

static hr_status run_slice(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *begins = call->inputs[1], *sizes = call->inputs[2];
    hr_shape shape = input->shape;
    HR_TRY(hr_expect_integer_list(begins, "begin", shape.rank));
    HR_TRY(hr_expect_integer_list(sizes, "size", shape.rank));
    hr_walk walk;
    hr_walk_init(&walk, &shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t begin = hr_tensor_int_at(begins, axis), size = hr_tensor_int_at(sizes, axis);
        HR_REQUIRE(begin >= 0 && begin <= shape.dims[axis],
                   "Expected begin[%d] in [0, %jd], but got %jd", axis, shape.dims[axis], begin);
        int64_t rest = shape.dims[axis] - begin;
        HR_REQUIRE(size >= -1 && size <= rest, "Expected size[%d] in [0, %jd], but got %jd", axis,
                   rest, size);
        walk.axes[axis].count = shape.dims[axis] = size < 0 ? rest : size;
        walk.first += begin * walk.axes[axis].from;
    }
    return hr_op_output_walk(call, 0, input, &walk, &shape);
}

/* Sets an output to positions [begin, begin + size) of an axis, which a size of -1 leaves out. */
static hr_status output_band(hr_op_call *call, size_t output, const hr_tensor *input, int axis,
                             int64_t begin, int64_t size) {
    hr_shape shape = input->shape;
    hr_walk walk;
    hr_walk_init(&walk, &shape);
    walk.first = begin * walk.axes[axis].from;
    walk.axes[axis].count = shape.dims[axis] = size < 0 ? 1 : size;
    if (size < 0)
        hr_shape_remove(&shape, axis);
    return hr_op_output_walk(call, output, input, &walk, &shape);
}

static hr_status prepare_unpack(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "axis", 0);
    return HR_OK;
}

static hr_status run_unpack(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    int axis;
    HR_TRY(hr_resolve_axis(*(const int64_t *)call->state, input->shape.rank, &axis));
    HR_REQUIRE(input->shape.dims[axis] == (int64_t)call->output_count,
               "axis %d of shape %s cannot be unpacked into %zu tensors", axis,
               hr_shape_text(&input->shape).chars, call->output_count);
    for (size_t i = 0; i < call->output_count; i++)
        HR_TRY(output_band(call, i, input, axis, (int64_t)i, -1));
    return HR_OK;
}

static hr_status get_split_axis(const hr_tensor *axis, const hr_tensor *input, int *out) {
    int64_t given;
    HR_TRY(hr_get_lone_int(axis, "split_dim", &given));
    return hr_resolve_axis(given, input->shape.rank, out);
}

static hr_status run_split(hr_op_call *call) {
    const hr_tensor *input = call->inputs[1];
    int axis;
    HR_TRY(get_split_axis(call->inputs[0], input, &axis));
    int64_t parts = (int64_t)call->output_count;
    HR_REQUIRE(parts > 0 && input->shape.dims[axis] % parts == 0,
               "axis %d of shape %s cannot be split into %jd equal parts", axis,
               hr_shape_text(&input->shape).chars, parts);
    int64_t size = input->shape.dims[axis] / parts;
    for (int64_t i = 0; i < parts; i++)
        HR_TRY(output_band(call, (size_t)i, input, axis, i * size, size));
    return HR_OK;
}

/* Checks that the sizes add up to `total`, and gives what is left for the one that may be -1. */
static hr_status measure_rest(const hr_tensor *sizes, int64_t total, int64_t *rest) {
    bool has_open_size = false;
    *rest = total;
    for (int64_t i = 0; i < sizes->count; i++) {
        int64_t size = hr_tensor_int_at(sizes, i);
        if (size == -1 && !has_open_size) {
            has_open_size = true;
            continue;
        }
        HR_REQUIRE(size >= 0 && size <= *rest, "size_splits[%jd] is %jd, which is not in [0, %jd]",
                   i, size, *rest);
        *rest -= size;
    }
    HR_REQUIRE(has_open_size || *rest == 0, "size_splits adds up to %jd, but the axis has size %jd",
               total - *rest, total);
    return HR_OK;
}

static hr_status run_split_v(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0], *sizes = call->inputs[1];
    HR_TRY(hr_expect_integer_list(sizes, "size_splits", (int64_t)call->output_count));
    int axis;
    HR_TRY(get_split_axis(call->inputs[2], input, &axis));
    int64_t rest, begin = 0;
    HR_TRY(measure_rest(sizes, input->shape.dims[axis], &rest));
    for (int64_t i = 0; i < sizes->count; i++) {
        int64_t given = hr_tensor_int_at(sizes, i), size = given < 0 ? rest : given;
        HR_TRY(output_band(call, (size_t)i, input, axis, begin, size));
        begin += size;
    }
    return HR_OK;
}

const hr_op_def hr_array_split_ops[] = {
    {.name = "Slice", .inputs = 3, .run = run_slice},
    {.name = "Split", .inputs = 2, .outputs = "output*num_split", .run = run_split},
    {.name = "SplitV", .inputs = 3, .outputs = "output*num_split", .run = run_split_v},
    {.name = "Unpack",
     .inputs = 1,
     .outputs = "output*num",
     .state_size = sizeof(int64_t),
     .prepare = prepare_unpack,
     .run = run_unpack},
    {0},
};
