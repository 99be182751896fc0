/* Lays out the results of a map as the rows of the batches that its reader will make, so that the
 * last kernel writes into the batch and the reader has nothing to copy. It is only ever a guess,
 * which the reader checks. */
#pragma once

#include "worker/engine/chunk.h"

typedef struct {
    hr_tensor model; /* the dtype and the shape of the last result; no data */
    hr_block *batch;
} hr_row_column;

typedef struct {
    hr_memory *memory;
    size_t arity, batch_size;
    size_t next_row;
    hr_row_column *columns; /* NULL if no rows are laid out */
} hr_rows;

HR_MUST_USE hr_status hr_rows_init(hr_rows *rows, hr_memory *memory, size_t arity,
                                   size_t batch_size);
void hr_rows_clear(hr_rows *rows);

/* Expects later results to be like this one. */
void hr_rows_learn(hr_rows *rows, const hr_element *result);

/* Sets those of `places`, which hold nothing, that it can to the next element's rows. */
void hr_rows_assign(hr_rows *rows, hr_tensor *places);

/* Any thread. Moves a result that was made elsewhere into its place, if it fits. */
void hr_row_settle(hr_tensor *result, const hr_tensor *place);
