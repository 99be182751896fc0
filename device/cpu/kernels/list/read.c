/* Ops that read lists. */
#include "common/base/checked.h"
#include "device/cpu/kernels/list/list.h"

static hr_status run_length(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    HR_TRY(hr_list_open(call, 0, &list));
    call->outputs[0] = hr_tensor_scalar(HR_INT32, &(int32_t){(int32_t)list->count});
    return HR_OK;
}

static hr_status prepare_element_shape(hr_op_setup *setup) {
    return hr_attr_index_dtype(setup->node, "shape_type", HR_INT32, setup->state);
}

static hr_status run_element_shape(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    HR_TRY(hr_list_open(call, 0, &list));
    const hr_shape *shape = &list->element_shape;
    bool ranked = shape->rank != HR_UNKNOWN_SIZE;
    HR_TRY(hr_op_allocate(call, 0, *(const hr_dtype *)call->state,
                          ranked ? HR_SHAPE(shape->rank) : HR_SCALAR));
    for (int64_t axis = 0; axis < call->outputs[0].count; axis++)
        hr_set_index(&call->outputs[0], axis, ranked ? shape->dims[axis] : HR_UNKNOWN_SIZE);
    return HR_OK;
}

static hr_status expect_known(const hr_shape *shape) {
    HR_REQUIRE(hr_shape_is_known(shape), "no item has been written, and their shape is only %s",
               hr_shape_text(shape).chars);
    return HR_OK;
}

static hr_status output_item(hr_op_call *call, size_t output, const hr_list *list, int64_t index,
                             const hr_shape *shape) {
    hr_tensor *item = &call->outputs[output];
    if (list->items[index].dtype) {
        *item = hr_tensor_share(&list->items[index]);
        return HR_OK;
    }
    HR_TRY(expect_known(shape));
    HR_TRY(hr_op_allocate(call, output, list->dtype, shape));
    memset(hr_tensor_mutable(item), 0, hr_tensor_bytes(item));
    return HR_OK;
}

static hr_status run_get_item(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    hr_shape shape;
    HR_TRY(hr_list_open_typed(call, 2, &list, &shape));
    int64_t index;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "index", &index));
    HR_TRY(hr_list_check_index(list, index));
    if (!list->items[index].dtype && !hr_shape_is_known(&shape))
        for (int64_t i = 0; i < list->count; i++)
            if (list->items[i].dtype)
                HR_TRY(hr_shape_merge(&shape, &list->items[i].shape));
    return output_item(call, 0, list, index, &shape);
}

static hr_status output_last_item(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    hr_shape shape;
    HR_TRY(hr_list_open_typed(call, 1, &list, &shape));
    HR_REQUIRE(list->count > 0, "the list is empty");
    return output_item(call, 1, list, list->count - 1, &shape);
}

static hr_status run_pop_back(hr_op_call *call) {
    HR_TRY(output_last_item(call));
    hr_list *rest;
    HR_TRY(hr_list_output_input(call, &rest));
    return hr_list_resize(rest, rest->count - 1);
}

/* Writes an item of `count` elements from output[first] on. */
static hr_status copy_item(hr_tensor *output, int64_t first, const hr_tensor *item, int64_t count) {
    char *to = hr_mutable_element_at(output, first);
    size_t size = (size_t)count * hr_dtype_size(output->dtype);
    if (!item->dtype) {
        memset(to, 0, size);
        return HR_OK;
    }
    hr_copy_run(to, hr_tensor_data(item), size);
    return hr_tensor_keep(output, item);
}

/* Stacks the items at `indices`, or all of them if that is NULL. */
static hr_status output_stack(hr_op_call *call, const hr_list *list, const hr_tensor *indices,
                              hr_shape *shape) {
    int64_t count = indices ? indices->count : list->count;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = indices ? hr_index_at(indices, i) : i;
        HR_TRY(hr_list_check_index(list, index));
        if (list->items[index].dtype)
            HR_TRY_CTX(hr_shape_merge(shape, &list->items[index].shape), "item %jd", index);
    }
    HR_TRY(expect_known(shape));
    HR_TRY(hr_shape_insert(shape, 0, count));
    HR_TRY(hr_op_allocate(call, 0, list->dtype, shape));
    int64_t each = hr_shape_product(shape, 1, shape->rank);
    for (int64_t i = 0; i < count; i++)
        HR_TRY(copy_item(&call->outputs[0], i * each,
                         &list->items[indices ? hr_index_at(indices, i) : i], each));
    return HR_OK;
}

typedef struct {
    hr_dtype dtype;
    int64_t expected_count; /* or -1 */
} stack_state;

static hr_status prepare_stack(hr_op_setup *setup) {
    ((stack_state *)setup->state)->expected_count = hr_attr_int(setup->node, "num_elements", -1);
    return hr_list_prepare(setup);
}

static hr_status run_stack(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    hr_shape shape;
    HR_TRY(hr_list_open_typed(call, 1, &list, &shape));
    int64_t expected = ((const stack_state *)call->state)->expected_count;
    HR_REQUIRE(expected == -1 || expected == list->count, "the list has %jd items, not %jd",
               list->count, expected);
    return output_stack(call, list, NULL, &shape);
}

static hr_status run_gather(hr_op_call *call) {
    HR_AUTO(hr_list) *list = NULL;
    hr_shape shape;
    HR_TRY(hr_list_open_typed(call, 2, &list, &shape));
    HR_TRY(hr_expect_integers(call->inputs[1], "indices", HR_UNKNOWN_SIZE));
    return output_stack(call, list, call->inputs[1], &shape);
}

/* Narrows `shape` to what the written items share. Their lengths may differ, unless it has one. */
static hr_status merge_items(const hr_list *list, hr_shape *shape) {
    bool first = true, alike = true;
    int64_t usual = HR_UNKNOWN_SIZE;
    for (const hr_tensor *item = list->items; item && item < list->items + list->count; item++) {
        if (!item->dtype)
            continue;
        HR_REQUIRE(item->shape.rank > 0, "scalars cannot be concatenated");
        int64_t required = shape->rank > 0 ? shape->dims[0] : HR_UNKNOWN_SIZE;
        HR_TRY(hr_shape_merge(shape, &item->shape));
        alike &= first || usual == shape->dims[0];
        usual = shape->dims[0];
        shape->dims[0] = required;
        first = false;
    }
    HR_REQUIRE(shape->rank > 0, "items of shape %s cannot be concatenated",
               hr_shape_text(shape).chars);
    if (alike && !first)
        shape->dims[0] = usual;
    return HR_OK;
}

static hr_status run_concat(hr_op_call *call) {
    const hr_tensor *leading_dims = call->inputs[2];
    HR_AUTO(hr_list) *list = NULL;
    hr_shape shape;
    HR_TRY(hr_list_open_typed(call, 1, &list, &shape));
    HR_TRY(hr_expect_integers(leading_dims, "leading_dims", HR_UNKNOWN_SIZE));
    HR_TRY(merge_items(list, &shape));
    HR_TRY(hr_op_allocate(call, 1, HR_INT64, HR_SHAPE(list->count)));
    int64_t *lengths = hr_tensor_mutable(&call->outputs[1]), total = 0;
    for (int64_t i = 0; i < list->count; i++) {
        if (list->items[i].dtype)
            lengths[i] = list->items[i].shape.dims[0];
        else
            lengths[i] = i < leading_dims->count ? hr_index_at(leading_dims, i) : shape.dims[0];
        HR_REQUIRE(lengths[i] >= 0, "item %jd has not been written, and has no known length", i);
        HR_TRY(hr_checked_add(total, lengths[i], &total));
    }
    shape.dims[0] = total;
    HR_TRY(expect_known(&shape));
    HR_TRY(hr_op_allocate(call, 0, list->dtype, &shape));
    int64_t row = hr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0, first = 0; i < list->count; first += lengths[i++] * row)
        HR_TRY(copy_item(&call->outputs[0], first, &list->items[i], lengths[i] * row));
    return HR_OK;
}

const hr_op_def hr_list_read_ops[] = {
    {HR_TYPED_LIST_OP("TensorListConcatV2", 3, run_concat), .outputs = "tensor lengths"},
    {HR_TYPED_LIST_OP("TensorListGather", 3, run_gather)},
    {HR_TYPED_LIST_OP("TensorListGetItem", 3, run_get_item)},
    {HR_TYPED_LIST_OP("TensorListPopBack", 2, run_pop_back), .outputs = "output_handle tensor"},
    {.name = "TensorListElementShape",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_element_shape,
     .run = run_element_shape},
    {.name = "TensorListLength", .inputs = 1, .run = run_length},
    {.name = "TensorListStack",
     .inputs = 2,
     .state_size = sizeof(stack_state),
     .prepare = prepare_stack,
     .run = run_stack},
    {0},
};
