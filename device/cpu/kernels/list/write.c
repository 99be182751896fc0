/* Ops that make lists and change them. */
#include "device/cpu/kernels/list/list.h"

static hr_status output_empty(hr_op_call *call, hr_dtype dtype, size_t shape_input, hr_list **out) {
    hr_shape shape;
    HR_TRY(hr_list_read_shape(call->inputs[shape_input], &shape));
    return hr_list_output_empty(call, dtype, &shape, out);
}

static hr_status resize_as_told(const hr_op_call *call, hr_list *list) {
    int64_t count;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "the number of items", &count));
    return hr_list_resize(list, count);
}

static hr_status run_empty(hr_op_call *call) {
    hr_list *list;
    HR_TRY(output_empty(call, *(const hr_dtype *)call->state, 0, &list));
    return hr_tensor_get_int(call->inputs[1], "max_num_elements", &list->most);
}

static hr_status run_reserve(hr_op_call *call) {
    hr_list *list;
    HR_TRY(output_empty(call, *(const hr_dtype *)call->state, 0, &list));
    return resize_as_told(call, list);
}

static hr_status run_resize(hr_op_call *call) {
    hr_list *list;
    HR_TRY(hr_list_output_input(call, &list));
    return resize_as_told(call, list);
}

static hr_status set_growing(hr_list *list, int64_t index, const hr_tensor *item) {
    if (index >= list->count && index < INT32_MAX)
        HR_TRY(hr_list_resize(list, index + 1));
    return hr_list_set(list, index, item);
}

static hr_status prepare_set_item(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "resize_if_index_out_of_bounds", false);
    return HR_OK;
}

static hr_status run_set_item(hr_op_call *call) {
    int64_t index;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "index", &index));
    hr_list *list;
    HR_TRY(hr_list_output_input(call, &list));
    return (*(const bool *)call->state ? set_growing : hr_list_set)(list, index, call->inputs[2]);
}

static hr_status run_push_back(hr_op_call *call) {
    hr_list *list;
    HR_TRY(hr_list_output_input(call, &list));
    HR_REQUIRE(list->most == -1 || list->count < list->most, "the list is full, with %jd items",
               list->count);
    return set_growing(list, list->count, call->inputs[1]);
}

static hr_status expect_rows(const hr_tensor *tensor) {
    HR_REQUIRE(tensor->shape.rank > 0, "a scalar cannot be cut into the items of a list");
    return HR_OK;
}

/* Makes each row an item: at its entry of `indices`, or if that is NULL at its own index. */
static hr_status scatter(hr_list *list, const hr_tensor *rows, const hr_tensor *indices) {
    HR_TRY(expect_rows(rows));
    int64_t count = rows->shape.dims[0];
    HR_TRY(indices ? hr_expect_integer_list(indices, "indices", count)
                   : hr_list_resize(list, count));
    for (int64_t i = 0; i < count; i++) {
        HR_SCOPED(hr_tensor) row = {0};
        HR_TRY(hr_tensor_row(rows, i, &row));
        HR_TRY(set_growing(list, indices ? hr_index_at(indices, i) : i, &row));
    }
    return HR_OK;
}

static hr_status run_from_tensor(hr_op_call *call) {
    hr_list *list;
    HR_TRY(output_empty(call, call->inputs[0]->dtype, 1, &list));
    return scatter(list, call->inputs[0], NULL);
}

static hr_status run_scatter(hr_op_call *call) {
    int64_t count = -1;
    if (call->input_count > 3)
        HR_TRY(hr_tensor_get_int(call->inputs[3], "num_elements", &count));
    hr_list *list;
    HR_TRY(output_empty(call, call->inputs[0]->dtype, 2, &list));
    HR_TRY(hr_list_resize(list, count == -1 ? 0 : count));
    HR_TRY(scatter(list, call->inputs[0], call->inputs[1]));
    HR_REQUIRE(count == -1 || list->count == count, "a list of %jd items has no item %jd", count,
               list->count - 1);
    return HR_OK;
}

static hr_status run_scatter_into(hr_op_call *call) {
    hr_list *list;
    HR_TRY(hr_list_output_input(call, &list));
    return scatter(list, call->inputs[1], call->inputs[2]);
}

static hr_status run_split(hr_op_call *call) {
    const hr_tensor *rows = call->inputs[0], *lengths = call->inputs[2];
    HR_TRY(expect_rows(rows));
    HR_TRY(hr_expect_integers(lengths, "lengths", 1));
    hr_list *list;
    HR_TRY(output_empty(call, rows->dtype, 1, &list));
    int64_t first = 0, total = rows->shape.dims[0];
    for (int64_t i = 0; i < lengths->count; i++) {
        int64_t length = hr_index_at(lengths, i);
        HR_REQUIRE(length >= 0 && length <= total - first,
                   "lengths[%jd] is %jd, which is not in [0, %jd]", i, length, total - first);
        HR_SCOPED(hr_tensor) item = {0};
        hr_tensor_rows(rows, first, length, &item);
        HR_TRY(set_growing(list, i, &item));
        first += length;
    }
    HR_REQUIRE(first == total, "lengths adds up to %jd, but there are %jd rows", first, total);
    return HR_OK;
}

static hr_status run_concat_lists(hr_op_call *call) {
    HR_AUTO(hr_list) *tail = NULL;
    HR_TRY(hr_list_open(call, 1, &tail));
    hr_list *list;
    HR_TRY(hr_list_output_input(call, &list));
    HR_REQUIRE(list->dtype == tail->dtype &&
                   hr_shape_equal(&list->element_shape, &tail->element_shape),
               "the lists hold %s of shape %s, and %s of shape %s", hr_dtype_name(list->dtype),
               hr_shape_text(&list->element_shape).chars, hr_dtype_name(tail->dtype),
               hr_shape_text(&tail->element_shape).chars);
    int64_t first = list->count;
    HR_TRY(hr_list_resize(list, first + tail->count));
    for (int64_t i = 0; i < tail->count; i++)
        list->items[first + i] = hr_tensor_share(&tail->items[i]);
    return HR_OK;
}

const hr_op_def hr_list_write_ops[] = {
    {HR_TYPED_LIST_OP("EmptyTensorList", 2, run_empty)},
    {HR_TYPED_LIST_OP("TensorListReserve", 2, run_reserve)},
    {.name = "TensorListConcatLists", .inputs = 2, .run = run_concat_lists},
    {.name = "TensorListFromTensor", .inputs = 2, .run = run_from_tensor},
    {.name = "TensorListPushBack", .inputs = 2, .run = run_push_back},
    {.name = "TensorListResize", .inputs = 2, .run = run_resize},
    {.name = "TensorListScatter", .inputs = 3, .run = run_scatter},
    {.name = "TensorListScatterIntoExistingList", .inputs = 3, .run = run_scatter_into},
    {.name = "TensorListScatterV2", .inputs = 4, .run = run_scatter},
    {.name = "TensorListSetItem",
     .inputs = 3,
     .state_size = sizeof(bool),
     .prepare = prepare_set_item,
     .run = run_set_item},
    {.name = "TensorListSplit", .inputs = 3, .run = run_split},
    {0},
};
