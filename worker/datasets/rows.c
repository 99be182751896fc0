#include "worker/datasets/rows.h"

#include "common/base/alloc.h"
#include "common/base/macros.h"

/* Smaller rows are copied in less time than it takes to plan for them. */
#define SMALLEST_ROW HR_KIB

hr_status hr_rows_init(hr_rows *rows, hr_memory *memory, size_t arity, size_t batch_size) {
    *rows = (hr_rows){.memory = memory, .arity = arity, .batch_size = batch_size};
    return batch_size > 1 ? HR_NEW_ARRAY(rows->columns, arity) : HR_OK;
}

void hr_rows_clear(hr_rows *rows) {
    for (size_t i = 0; rows->columns && i < rows->arity; i++)
        hr_block_unref(rows->columns[i].batch);
    free(HR_MOVE(rows->columns));
}

void hr_rows_learn(hr_rows *rows, const hr_element *result) {
    for (size_t i = 0; rows->columns && i < rows->arity; i++) {
        const hr_tensor *tensor = &result->tensors[i];
        rows->columns[i].model =
            (hr_tensor){.dtype = tensor->dtype, .count = tensor->count, .shape = tensor->shape};
    }
}

static void begin_batch(const hr_rows *rows, hr_row_column *column) {
    size_t row = hr_tensor_bytes(&column->model);
    /* A batch size may be far above the number of elements that there are. */
    size_t most = hr_memory_limit(rows->memory) / 16;
    if (row >= SMALLEST_ROW && !hr_dtype_is_reference(column->model.dtype) &&
        row <= most / rows->batch_size && !hr_memory_is_tight(rows->memory))
        hr_status_free(hr_block_new(rows->memory, row * rows->batch_size, &column->batch));
}

void hr_rows_assign(hr_rows *rows, hr_tensor *places) {
    size_t index = rows->next_row;
    rows->next_row = (index + 1) % rows->batch_size;
    for (size_t i = 0; i < rows->arity; i++) {
        hr_row_column *column = &rows->columns[i];
        if (index == 0)
            begin_batch(rows, column);
        size_t row = hr_tensor_bytes(&column->model);
        if (column->batch && column->batch->size / rows->batch_size == row &&
            !hr_dtype_is_reference(column->model.dtype)) {
            places[i] = column->model;
            places[i].outside = column->batch->data + index * row;
            places[i].owner = hr_object_ref(&column->batch->object);
        }
        if (rows->next_row == 0)
            hr_block_unref(HR_MOVE(column->batch));
    }
}

void hr_row_settle(hr_tensor *result, const hr_tensor *place) {
    if (!place->dtype || result->owner == place->owner || result->dtype != place->dtype ||
        result->count != place->count)
        return;
    memcpy(place->outside, hr_tensor_data(result), hr_tensor_bytes(result));
    hr_object_unref(result->owner);
    result->owner = hr_object_ref(place->owner);
    result->outside = place->outside;
}
