/* Writes one stream of a snapshot, so that a crash at any moment loses and repeats nothing.
 *
 * Iterators have no checkpoints, so no chunk is committed before the last is written. One rename
 * then seals them all. A restart before it does the stream over; one after it finishes the moves.
 */
#pragma once

#include "proto/data_service.pb-c.h"
#include "worker/context.h"

/* Blocks until the stream is done, or has failed or been cancelled. `pipeline` is fresh, and is
 * closed afterwards. */
HR_MUST_USE hr_status hr_write_stream(const hr_worker_context *worker, hr_pipeline *pipeline,
                                      const Tf__SnapshotTaskDef *task);
