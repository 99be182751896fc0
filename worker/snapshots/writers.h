/* The snapshot streams that a worker has been given, each written by a job of the pool. Any thread
 * may call these, and none waits for the disk. */
#pragma once

#include "proto/worker.pb-c.h"
#include "worker/context.h"

typedef struct hr_writers hr_writers;

HR_MUST_USE hr_status hr_writers_new(const hr_worker_context *worker, hr_writers **out);

/* `on_end` is called whenever a stream is done or has failed, until the writers are closed. */
void hr_writers_listen(hr_writers *writers, void (*on_end)(void *context), void *context);

/* Starts those of the tasks that are new, and cancels or forgets all streams but these. */
HR_MUST_USE hr_status hr_writers_assign(hr_writers *writers, Tf__SnapshotTaskDef *const *tasks,
                                        size_t count);

/* The caller frees *out with hr_message_free. */
HR_MUST_USE hr_status hr_writers_report(hr_writers *writers,
                                        Tf__GetSnapshotTaskProgressesResponse **out);

/* Cancels all streams, and ignores new ones. */
void hr_writers_close(hr_writers *writers);

/* Once they are closed and the pool's jobs have run. Accepts NULL. */
void hr_writers_free(hr_writers *writers);
