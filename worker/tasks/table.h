/* A worker's tasks, by id. Any thread may call these. */
#pragma once

#include "common/base/alloc.h"
#include "worker/tasks/task.h"

typedef struct hr_task_table hr_task_table;

HR_MUST_USE hr_status hr_task_table_new(const hr_worker_context *worker, hr_task_table **out);

/* Once it is closed. Accepts NULL. */
void hr_task_table_free(hr_task_table *table);

/* Cancels all tasks, and refuses new ones. */
void hr_task_table_close(hr_task_table *table);

/* Tasks may be announced twice, or after their removal; both are ignored. */
HR_MUST_USE hr_status hr_task_table_add(hr_task_table *table, const Tf__TaskDef *definition);
void hr_task_table_remove(hr_task_table *table, int64_t id);

/* A new reference, or NULL. *was_removed tells a task that has gone from one that is yet to come.
 */
hr_task *hr_task_table_find(hr_task_table *table, int64_t id, bool *was_removed);

size_t hr_task_table_count(hr_task_table *table);

/* References to the tasks at some moment. */
typedef HR_VECTOR(hr_task *) hr_task_list;
HR_MUST_USE hr_status hr_task_table_list(hr_task_table *table, hr_task_list *out);
void hr_task_list_clear(hr_task_list *list);
