#include "device/cpu/kernels/parse/example_outputs.h"

#include "common/base/checked.h"
#include "common/tensor/copy.h"

hr_status hr_example_set_records(hr_example_batch *batch, const hr_tensor *records,
                                 const hr_tensor *names) {
    HR_REQUIRE(records->dtype == HR_STRING && records->shape.rank <= 1,
               "the records must be a scalar or a vector of strings, but are %s of shape %s",
               hr_dtype_name(records->dtype), hr_shape_text(&records->shape).chars);
    bool has_names = names && names->count > 0;
    HR_REQUIRE(!has_names ||
                   (names->dtype == HR_STRING && hr_shape_equal(&names->shape, &records->shape)),
               "the names must be strings, in the shape of the records");
    batch->records = hr_tensor_data(records);
    batch->names = has_names ? hr_tensor_data(names) : NULL;
    batch->rows = records->count;
    batch->scalar = records->shape.rank == 0;
    return HR_OK;
}

static hr_status check_default(const hr_feature *feature, const hr_tensor *fallback) {
    bool fits = feature->kind == HR_FEATURE_PADDED
                    ? fallback->count == 1
                    : fallback->count == 0 || hr_shape_equal(&fallback->shape, &feature->shape);
    HR_REQUIRE(fits && fallback->dtype == feature->dtype,
               "the default of feature '%.*s' cannot be %s of shape %s",
               HR_STRING_ARGS(feature->key), hr_dtype_name(fallback->dtype),
               hr_shape_text(&fallback->shape).chars);
    return HR_OK;
}

static hr_status allocate_values(hr_op_call *call, const hr_example_batch *batch,
                                 const hr_feature *feature, const hr_shape *shape) {
    HR_TRY(hr_op_allocate(call, feature->output, feature->dtype, shape));
    if (feature->dtype != HR_STRING)
        return HR_OK;
    hr_tensor *values = &call->outputs[feature->output];
    if (feature->kind <= HR_FEATURE_PADDED)
        HR_TRY(hr_tensor_keep(values, batch->defaults[feature->index]));
    return hr_tensor_keep(values, call->inputs[0]);
}

/* `length` is that of the padded dimension, if the feature has one. */
static hr_status allocate_dense(hr_op_call *call, const hr_example_batch *batch,
                                const hr_feature *feature, int64_t length) {
    hr_shape shape = feature->shape;
    if (feature->kind == HR_FEATURE_PADDED)
        HR_TRY(hr_shape_insert(&shape, 0, length));
    if (!batch->scalar)
        HR_TRY(hr_shape_insert(&shape, 0, batch->rows));
    return allocate_values(call, batch, feature, &shape);
}

static hr_status take_room(hr_op_call *call, hr_example_batch *batch, hr_example_room *room,
                           hr_example_list **lists) {
    const hr_example_spec *spec = batch->spec;
    int64_t list_bytes;
    HR_TRY(hr_checked_mul(
        batch->rows, (int64_t)((spec->count - spec->fixed_count) * sizeof **lists), &list_bytes));
    batch->columns = room->few_columns;
    *lists = room->few_lists;
    if (spec->count > HR_COUNT_OF(room->few_columns) ||
        (size_t)list_bytes > sizeof room->few_lists) {
        size_t column_bytes = spec->count * sizeof *batch->columns;
        HR_TRY(hr_block_new(call->context->memory, column_bytes + (size_t)list_bytes, &room->many));
        batch->columns = (void *)room->many->data;
        *lists = (void *)(room->many->data + column_bytes);
    }
    return HR_OK;
}

hr_status hr_example_open_columns(hr_op_call *call, hr_example_batch *batch,
                                  hr_example_room *room) {
    hr_example_list *lists = NULL;
    HR_TRY(take_room(call, batch, room, &lists));
    for (size_t i = 0; i < batch->spec->count; i++) {
        const hr_feature *feature = &batch->spec->features[i];
        if (feature->kind <= HR_FEATURE_PADDED)
            HR_TRY(check_default(feature, batch->defaults[i]));
        if (feature->kind == HR_FEATURE_FIXED) {
            HR_TRY(allocate_dense(call, batch, feature, 0));
            batch->columns[i] =
                (hr_example_column){.values = hr_tensor_mutable(&call->outputs[feature->output])};
        } else {
            batch->columns[i] = (hr_example_column){.lists = lists};
            lists += batch->rows;
        }
    }
    return HR_OK;
}

/* Decodes the lists one after another, each padded to at least `width` values. */
static hr_status write_values(hr_op_call *call, const hr_example_batch *batch,
                              const hr_feature *feature, int64_t width) {
    const hr_example_list *lists = batch->columns[feature->index].lists;
    size_t size = hr_dtype_size(feature->dtype);
    char *to = hr_tensor_mutable(&call->outputs[feature->output]);
    for (int64_t row = 0; row < batch->rows; row++) {
        if (!hr_example_list_decode(&batch->spec->varints, feature->dtype, &lists[row], to))
            return hr_example_damaged(batch, feature, row);
        int64_t count = lists[row].count;
        if (count < width)
            hr_fill(to + (size_t)count * size, hr_tensor_data(batch->defaults[feature->index]),
                    size, width - count);
        to += (size_t)HR_MAX(count, width) * size;
    }
    return HR_OK;
}

static hr_status write_sparse_indices(hr_op_call *call, const hr_example_batch *batch,
                                      const hr_feature *feature, int64_t total, int64_t longest) {
    size_t indices_output = feature->output - batch->spec->sparse_count;
    size_t shape_output = feature->output + batch->spec->sparse_count;
    int64_t rank = batch->scalar ? 1 : 2;
    HR_TRY(hr_op_allocate(call, indices_output, HR_INT64, HR_SHAPE(total, rank)));
    HR_TRY(hr_op_allocate(call, shape_output, HR_INT64, HR_SHAPE(rank)));
    int64_t *dims = hr_tensor_mutable(&call->outputs[shape_output]);
    dims[0] = batch->rows;
    dims[rank - 1] = longest;

    const hr_example_list *lists = batch->columns[feature->index].lists;
    int64_t *index = hr_tensor_mutable(&call->outputs[indices_output]);
    for (int64_t row = 0; row < batch->rows; row++) {
        for (int64_t i = 0; i < lists[row].count; i++, index += rank) {
            index[0] = row;
            index[rank - 1] = i;
        }
    }
    return HR_OK;
}

/* A single record has no splits at all. */
static hr_status write_row_splits(hr_op_call *call, const hr_example_batch *batch,
                                  const hr_feature *feature) {
    size_t output = feature->output + batch->spec->ragged_count;
    int64_t count = batch->scalar ? 0 : batch->rows + 1, offset = 0;
    HR_TRY(hr_op_allocate(call, output, feature->splits_dtype, HR_SHAPE(count)));
    void *splits = hr_tensor_mutable(&call->outputs[output]);
    for (int64_t i = 0; i < count; i++) {
        offset += i > 0 ? batch->columns[feature->index].lists[i - 1].count : 0;
        if (feature->splits_dtype == HR_INT64)
            ((int64_t *)splits)[i] = offset;
        else
            ((int32_t *)splits)[i] = (int32_t)offset;
    }
    return HR_OK;
}

static hr_status write_lists(hr_op_call *call, const hr_example_batch *batch,
                             const hr_feature *feature) {
    const hr_example_list *lists = batch->columns[feature->index].lists;
    int64_t total = 0, longest = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        HR_TRY(hr_checked_add(total, lists[row].count, &total));
        longest = HR_MAX(longest, lists[row].count);
    }
    if (feature->kind == HR_FEATURE_PADDED) {
        int64_t length = feature->stride > 1 ? longest / feature->stride : longest;
        HR_TRY(allocate_dense(call, batch, feature, length));
        return write_values(call, batch, feature, longest);
    }
    HR_TRY(allocate_values(call, batch, feature, HR_SHAPE(total)));
    HR_TRY(write_values(call, batch, feature, 0));
    return feature->kind == HR_FEATURE_SPARSE
               ? write_sparse_indices(call, batch, feature, total, longest)
               : write_row_splits(call, batch, feature);
}

hr_status hr_example_write_columns(hr_op_call *call, const hr_example_batch *batch) {
    for (size_t i = 0; i < batch->spec->count; i++)
        if (batch->spec->features[i].kind != HR_FEATURE_FIXED)
            HR_TRY(write_lists(call, batch, &batch->spec->features[i]));
    return HR_OK;
}
