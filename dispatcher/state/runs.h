/* Sets of splits, kept as sorted runs, so that their size does not follow the number of splits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/alloc.h"

/* Positions [begin, end) of one pass over one source. */
typedef struct {
    int64_t source, repetition, begin, end;
    int64_t debtor; /* in an iteration's pool, the task that left it undone; otherwise 0 */
} hr_run;

/* Sorted by source, repetition and position. No two overlap. */
typedef HR_VECTOR(hr_run) hr_runs;

/* The index of the first run that does not lie wholly before `run`; the count if there is none. */
size_t hr_runs_seek(const hr_runs *runs, hr_run run);

bool hr_runs_overlap(const hr_runs *runs, hr_run run);

/* `run` is not empty, and overlaps none of the set. */
HR_MUST_USE hr_status hr_runs_add(hr_runs *runs, hr_run run);

/* Takes out whatever the set has of `run`. Unless `to` is NULL, that goes there, with the debtor
 * of `run`. */
HR_MUST_USE hr_status hr_runs_move(hr_runs *runs, hr_run run, hr_runs *to);

/* The number of splits. */
uint64_t hr_runs_size(const hr_runs *runs);

void hr_runs_clear(hr_runs *runs);
