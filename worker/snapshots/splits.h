/* The splits of one stream of a snapshot: first those that it was given before, from their files,
 * and then new ones from the dispatcher. So a pipeline that starts over loses none. */
#pragma once

#include "common/snapshot/layout.h"
#include "proto/data_service.pb-c.h"
#include "worker/context.h"

typedef struct hr_stream_splits hr_stream_splits;

/* The pipeline has been planned. All arguments outlive the splits. May block. */
HR_MUST_USE hr_status hr_stream_splits_new(const hr_worker_context *worker, hr_pipeline *pipeline,
                                           const hr_snapshot_folder *folder,
                                           const Tf__SnapshotTaskDef *task, hr_stream_splits **out);
void hr_stream_splits_free(hr_stream_splits *splits);
HR_DEFINE_AUTO(hr_stream_splits, hr_stream_splits_free)

hr_splits *hr_stream_splits_base(hr_stream_splits *splits);

/* Fails if taking a split ever has. All passes end after that. */
HR_MUST_USE hr_status hr_stream_splits_check(const hr_stream_splits *splits);
