/* Stand-ins: tasks that a Headrace dispatcher lists to clients, and that any Headrace worker ends
 * at once.
 *
 * TensorFlow's client has as many calls under way as it has tasks, and its calls have no deadline.
 * One to a frozen or vanished worker keeps its place after that worker's task is unlisted, and so
 * would starve the others. A stand-in makes up for that place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For each iteration. Each costs its clients a thread, and room for an element. */
#define HR_MAX_STAND_INS 16

#define HR_STAND_IN_IDS (UINT64_C(1) << 62)

/* A client keeps the address that an id first came with, so ids differ with the task beside which
 * they are listed. */
static inline int64_t hr_stand_in_id(int64_t host_task_id, uint32_t index) {
    uint64_t offset = (uint64_t)host_task_id * HR_MAX_STAND_INS + index;
    return INT64_MIN + (int64_t)(offset % HR_STAND_IN_IDS);
}

static inline bool hr_is_stand_in(int64_t task_id) {
    return task_id < INT64_MIN + (int64_t)HR_STAND_IN_IDS;
}
