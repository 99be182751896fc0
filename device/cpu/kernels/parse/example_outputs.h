/* From an op's inputs to a batch of Examples, and from the parsed batch to the op's outputs. The
 * records are input 0. */
#pragma once

#include "device/cpu/kernels/parse/example_batch.h"
#include "device/op.h"

/* `names` may be NULL. */
HR_MUST_USE hr_status hr_example_set_records(hr_example_batch *batch, const hr_tensor *records,
                                             const hr_tensor *names);

/* Where a batch's columns lie. Only `many` needs to be zeroed first. */
typedef struct {
    hr_block *many;
    hr_example_column few_columns[64];
    hr_example_list few_lists[32];
} hr_example_room;

static inline void hr_example_room_clear(hr_example_room *room) {
    hr_block_unref(room->many);
}

/* Checks the defaults, and gives the batch its columns. Makes the outputs of fixed features. */
HR_MUST_USE hr_status hr_example_open_columns(hr_op_call *call, hr_example_batch *batch,
                                              hr_example_room *room);

/* Makes the other outputs, once every row has been parsed. */
HR_MUST_USE hr_status hr_example_write_columns(hr_op_call *call, const hr_example_batch *batch);
