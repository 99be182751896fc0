/* Sources whose elements can be had by position, which is what makes them splittable. */
#include "common/tensor/half.h"
#include "worker/engine/dataset_op.h"

typedef struct indexed_dataset {
    hr_dataset base;
    uint64_t count;
    hr_status (*element_at)(const struct indexed_dataset *dataset, uint64_t position,
                            hr_tensor *out);
    /* A range: */
    int64_t start, step;
    hr_dtype dtype;
    /* The others: */
    size_t tensor_count;
    hr_tensor *tensors;
} indexed_dataset;

typedef struct {
    hr_iterator base;
    uint64_t position;
} indexed_iterator;

static hr_status range_at(const indexed_dataset *range, uint64_t position, hr_tensor *out) {
    int64_t value = (int64_t)((uint64_t)range->start + position * (uint64_t)range->step);
    if (range->dtype == HR_INT64)
        *out = hr_tensor_of_int64(value);
    else if (range->dtype == HR_FLOAT32)
        *out = hr_tensor_scalar(HR_FLOAT32, &(float){(float)value});
    else if (range->dtype == HR_FLOAT64)
        *out = hr_tensor_scalar(HR_FLOAT64, &(double){(double)value});
    else if (range->dtype == HR_FLOAT16)
        *out = hr_tensor_scalar(HR_FLOAT16, &(uint16_t){hr_float16_from_float((float)value)});
    else if (range->dtype == HR_BFLOAT16)
        *out = hr_tensor_scalar(HR_BFLOAT16, &(uint16_t){hr_bfloat16_from_float((float)value)});
    else
        *out = hr_tensor_scalar(range->dtype, &value); /* its low bytes */
    return HR_OK;
}

static hr_status slices_at(const indexed_dataset *dataset, uint64_t position, hr_tensor *out) {
    for (size_t i = 0; i < dataset->tensor_count; i++)
        HR_TRY(hr_tensor_row(&dataset->tensors[i], (int64_t)position, &out[i]));
    return HR_OK;
}

static hr_status list_at(const indexed_dataset *dataset, uint64_t position, hr_tensor *out) {
    for (size_t i = 0; i < dataset->base.arity; i++)
        out[i] = hr_tensor_share(&dataset->tensors[position * dataset->base.arity + i]);
    return HR_OK;
}

/* How far `to` lies from `from` in the direction of `step`, in whole steps, rounded up. */
static uint64_t steps_between(int64_t from, int64_t to, int64_t step) {
    if (step > 0 ? to <= from : to >= from)
        return 0;
    uint64_t distance = step > 0 ? (uint64_t)to - (uint64_t)from : (uint64_t)from - (uint64_t)to;
    return (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
}

static hr_status push_at(const indexed_dataset *dataset, uint64_t position, hr_object *origin,
                         hr_chunk *out) {
    hr_element *element = hr_chunk_begin(out);
    element->origin = origin;
    if (position >= dataset->count)
        return hr_chunk_settle(out, hr_error(HR_INTERNAL, "got split %ju of a source of %ju",
                                             position, dataset->count));
    return hr_chunk_settle(out, dataset->element_at(dataset, position, element->tensors));
}

static hr_status next_from_splits(hr_iterator *iterator, size_t max, hr_chunk *out) {
    const indexed_dataset *dataset = (indexed_dataset *)iterator->dataset;
    hr_split splits[HR_MAX_CHUNK];
    size_t count;
    HR_TRY(hr_take_splits(iterator, max, splits, &count));
    bool by_value = dataset->step != 0 && iterator->scope.splits->numbers_are_values;
    hr_status status = HR_OK;
    for (hr_split *split = splits; split < splits + count; split++) {
        uint64_t position = by_value ? steps_between(dataset->start, split->number, dataset->step)
                                     : (uint64_t)split->number;
        if (!status)
            status = push_at(dataset, position, HR_MOVE(split->origin), out);
        hr_split_clear(split);
    }
    return status;
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    if (base->scope.splits)
        return next_from_splits(base, max, out);
    indexed_iterator *iterator = (indexed_iterator *)base;
    const indexed_dataset *dataset = (indexed_dataset *)base->dataset;
    for (; max > 0 && iterator->position < dataset->count; max--)
        HR_TRY(push_at(dataset, iterator->position++, NULL, out));
    return HR_OK;
}

static void release(hr_dataset *base) {
    indexed_dataset *dataset = (indexed_dataset *)base;
    hr_tensors_clear(dataset->tensors, dataset->tensor_count);
    free(dataset->tensors);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(indexed_dataset),
    .iterator_size = sizeof(indexed_iterator),
    .next = next,
    .release = release,
};

static hr_status new_indexed(hr_op_call *call, uint64_t count, size_t arity,
                             indexed_dataset **out) {
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, out));
    (*out)->count = count;
    (*out)->base.arity = arity;
    (*out)->base.cardinality = count <= INT64_MAX ? (int64_t)count : HR_INFINITE_CARDINALITY;
    (*out)->base.split_count =
        !hr_attr_bool(hr_dataset_node_of(call)->node, "replicate_on_split", false);
    return HR_OK;
}

static hr_status hold_inputs(indexed_dataset *dataset, const hr_op_call *call) {
    HR_TRY(HR_NEW_ARRAY(dataset->tensors, call->input_count));
    for (size_t i = 0; i < call->input_count; i++)
        dataset->tensors[dataset->tensor_count++] = hr_tensor_share(call->inputs[i]);
    return HR_OK;
}

static hr_status make_range(hr_op_call *call) {
    int64_t start, stop, step;
    HR_TRY(hr_tensor_get_int(call->inputs[0], "start", &start));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "stop", &stop));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "step", &step));
    HR_REQUIRE(step != 0, "the step must not be 0");
    const Tf__AttrValue__ListValue *types =
        hr_attr_list(hr_dataset_node_of(call)->node, "output_types");
    hr_dtype dtype = types->n_type == 1 ? hr_dtype_from_number(types->type[0]) : HR_INVALID_DTYPE;
    if (!hr_dtype_is_integer(dtype) && hr_dtypes[dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("a range", dtype);

    indexed_dataset *range;
    HR_TRY(new_indexed(call, steps_between(start, stop, step), 1, &range));
    range->element_at = range_at;
    range->start = start;
    range->step = step;
    range->dtype = dtype;
    /* This is how `enumerate` counts without end. */
    if (stop == INT64_MAX && step > 0)
        range->base.cardinality = HR_INFINITE_CARDINALITY;
    return HR_OK;
}

static hr_status make_slices(hr_op_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        const hr_shape *shape = &call->inputs[i]->shape;
        HR_REQUIRE(shape->rank > 0, "component %zu is a scalar, which cannot be sliced", i);
        HR_REQUIRE(shape->dims[0] == call->inputs[0]->shape.dims[0],
                   "component %zu has %jd rows, but the first has %jd", i, shape->dims[0],
                   call->inputs[0]->shape.dims[0]);
    }
    indexed_dataset *dataset;
    HR_TRY(
        new_indexed(call, (uint64_t)call->inputs[0]->shape.dims[0], call->input_count, &dataset));
    dataset->element_at = slices_at;
    return hold_inputs(dataset, call);
}

/* The inputs are the tensors of each element in turn. */
static hr_status make_list(hr_op_call *call) {
    size_t arity = hr_dataset_node_of(call)->arity;
    HR_REQUIRE(arity > 0 && call->input_count % arity == 0,
               "%zu tensors do not make elements of %zu", call->input_count, arity);
    indexed_dataset *dataset;
    HR_TRY(new_indexed(call, call->input_count / arity, arity, &dataset));
    dataset->element_at = list_at;
    return hold_inputs(dataset, call);
}

const hr_op_def hr_indexed_dataset_ops[] = {
    HR_DATASET_OP("RangeDataset", 3, make_range, NULL),
    HR_DATASET_OP("TensorSliceDataset", 1, make_slices, NULL),
    HR_DATASET_OP("TensorDataset", 1, make_list, NULL),
    HR_DATASET_OP("ListDataset", 1, make_list, NULL),
    {0},
};
