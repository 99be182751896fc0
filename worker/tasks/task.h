/* One worker's part of one iteration: a pipeline, and the readers that wait for its elements.
 * Any thread may call these, and none of them blocks. */
#pragma once

#include "common/rpc/server.h"
#include "proto/worker.pb-c.h"
#include "worker/context.h"

typedef struct hr_task hr_task;

/* Copies the definition. Nothing is planned until the first read, since a client also opens
 * iterations that it never reads; so a bad graph is reported to the readers. */
HR_MUST_USE hr_status hr_task_new(const hr_worker_context *worker, const Tf__TaskDef *definition,
                                  hr_task **out);

hr_task *hr_task_ref(hr_task *task);

/* The last reference must go after hr_task_cancel. The task is then torn down on the pool. */
void hr_task_unref(hr_task *task);
HR_DEFINE_AUTO(hr_task, hr_task_unref)

const Tf__TaskDef *hr_task_definition(const hr_task *task);

/* Answers the call, now or later. */
void hr_task_read(hr_task *task, hr_rpc_call *call, const Tf__GetElementRequest *request);

/* Readers are told that it has ended or, if `may_return`, to try again later. */
void hr_task_cancel(hr_task *task, bool may_return);

/* Once worker->draining is set; may be repeated. True when the worker could go without losing any
 * of this task's data. */
bool hr_task_drain(hr_task *task);

/* What it has lately taken to make an element, or 0. */
int64_t hr_task_element_time(const hr_task *task);

/* The answer for a task that is no more. */
void hr_reply_end_of_sequence(hr_rpc_call *call);
