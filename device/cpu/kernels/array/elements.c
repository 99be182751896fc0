#include "device/cpu/kernels/array/elements.h"

#include "common/base/checked.h"

void hr_walk_init(hr_walk *walk, const hr_shape *shape) {
    walk->first = 0;
    walk->rank = shape->rank;
    hr_copy_box_axes(shape, shape, shape, walk->axes);
}

hr_status hr_op_output_walk(hr_op_call *call, size_t output, const hr_tensor *from, hr_walk *walk,
                            const hr_shape *shape) {
    hr_tensor *to = &call->outputs[output];
    int64_t count;
    HR_TRY(hr_shape_count(shape, &count));
    if (count == 0)
        return hr_tensor_view(from, 0, shape, to);

    bool contiguous = true;
    int64_t stride = 1;
    for (int i = walk->rank - 1; i >= 0; i--) {
        hr_copy_axis *axis = &walk->axes[i];
        axis->to = stride;
        contiguous &= axis->count == 1 || axis->from == stride;
        stride *= axis->count;
    }
    if (contiguous)
        return hr_tensor_view(from, walk->first, shape, to);
    HR_TRY(hr_op_allocate(call, output, from->dtype, shape));
    hr_copy_strided(hr_tensor_mutable(to), hr_element_at(from, walk->first),
                    hr_dtype_size(from->dtype), walk->axes, walk->rank);
    return hr_tensor_keep(to, from);
}

bool hr_broadcast_axes(const hr_shape *from, const hr_shape *to, hr_copy_axis *axes) {
    hr_copy_box_axes(to, to, to, axes);
    int64_t stride = 1;
    for (int back = 1; back <= to->rank; back++) {
        hr_copy_axis *axis = &axes[to->rank - back];
        int64_t size = back <= from->rank ? from->dims[from->rank - back] : 1;
        if (size != 1 && size != axis->count)
            return false;
        axis->from = size == 1 ? 0 : stride;
        stride *= size;
    }
    return from->rank <= to->rank;
}

hr_status hr_op_output_broadcast(hr_op_call *call, const hr_tensor *from, const hr_shape *shape) {
    HR_TRY(hr_op_allocate(call, 0, from->dtype, shape));
    hr_tensor *to = &call->outputs[0];
    size_t size = hr_dtype_size(from->dtype);
    if (from->count == 1 && from->shape.rank <= shape->rank) {
        hr_fill(hr_tensor_mutable(to), hr_tensor_data(from), size, to->count);
    } else {
        hr_copy_axis axes[HR_MAX_RANK];
        HR_REQUIRE(hr_broadcast_axes(&from->shape, shape, axes),
                   "Incompatible shapes: %s cannot be broadcast to %s",
                   hr_shape_text(&from->shape).chars, hr_shape_text(shape).chars);
        hr_copy_strided(hr_tensor_mutable(to), hr_tensor_data(from), size, axes, shape->rank);
    }
    return hr_tensor_keep(to, from);
}

hr_status hr_expect_plain(const hr_tensor *tensor, const char *what) {
    if (tensor->dtype == HR_VARIANT || tensor->dtype == HR_RESOURCE)
        return hr_unsupported_dtype(what, tensor->dtype);
    return HR_OK;
}

hr_status hr_expect_integers(const hr_tensor *tensor, const char *what, int rank) {
    if (!hr_dtype_is_integer(tensor->dtype))
        return hr_unsupported_dtype(what, tensor->dtype);
    return hr_tensor_expect(tensor, what, tensor->dtype, rank);
}

hr_status hr_expect_integer_list(const hr_tensor *tensor, const char *what, int64_t count) {
    HR_TRY(hr_expect_integers(tensor, what, 1));
    HR_REQUIRE(tensor->count == count, "%s must have %jd entries, but has %jd", what, count,
               tensor->count);
    return HR_OK;
}

hr_status hr_get_lone_int(const hr_tensor *tensor, const char *what, int64_t *out) {
    HR_REQUIRE(hr_dtype_is_integer(tensor->dtype) && tensor->count == 1,
               "%s must be one integer, but is %s of shape %s", what, hr_dtype_name(tensor->dtype),
               hr_shape_text(&tensor->shape).chars);
    *out = hr_tensor_int_at(tensor, 0);
    return HR_OK;
}

hr_status hr_get_loose_shape(const hr_tensor *tensor, const char *what, hr_shape *out) {
    if (tensor->shape.rank > 0)
        return hr_tensor_get_shape(tensor, what, out);
    *out = (hr_shape){.rank = 1};
    return hr_tensor_get_int(tensor, what, &out->dims[0]);
}

hr_status hr_attr_index_dtype(const hr_node *node, const char *name, hr_dtype fallback,
                              hr_dtype *out) {
    *out = hr_attr_dtype(node, name, fallback);
    return *out == HR_INT32 || *out == HR_INT64 ? HR_OK : hr_unsupported_dtype(name, *out);
}

hr_status hr_read_paddings(const hr_tensor *paddings, hr_shape *shape, int64_t *corner) {
    HR_TRY(hr_expect_integers(paddings, "paddings", 2));
    HR_REQUIRE(hr_shape_equal(&paddings->shape, HR_SHAPE(shape->rank, 2)),
               "paddings must have shape [%d,2], but has %s", shape->rank,
               hr_shape_text(&paddings->shape).chars);
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t before = hr_tensor_int_at(paddings, 2 * axis);
        int64_t after = hr_tensor_int_at(paddings, 2 * axis + 1);
        HR_REQUIRE(before >= 0 && after >= 0, "Paddings must be non-negative: %jd %jd", before,
                   after);
        HR_TRY(hr_checked_add(shape->dims[axis], before, &shape->dims[axis]));
        HR_TRY(hr_checked_add(shape->dims[axis], after, &shape->dims[axis]));
        corner[axis] = before;
    }
    return HR_OK;
}

hr_status hr_prepare_bad_indices_policy(hr_op_setup *setup) {
    hr_string policy = hr_attr_string(setup->node, "bad_indices_policy", "");
    bool *forgiving = setup->state;
    *forgiving = hr_string_is(policy, "IGNORE");
    HR_REQUIRE(*forgiving || policy.size == 0 || hr_string_is(policy, "DEFAULT") ||
                   hr_string_is(policy, "ERROR"),
               "bad_indices_policy cannot be '%.*s'", HR_STRING_ARGS(policy));
    return HR_OK;
}

hr_status hr_shape_extend(hr_shape *shape, const hr_shape *from, int begin, int end) {
    for (int axis = begin; axis < end; axis++)
        HR_TRY(hr_shape_append(shape, from->dims[axis]));
    return HR_OK;
}
