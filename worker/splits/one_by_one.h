/* Splits by TensorFlow's GetSplit: one for each call, and nobody keeps track of them. */
#pragma once

#include "proto/data_service.pb-c.h"
#include "worker/context.h"

/* Free it with free(). */
HR_MUST_USE hr_status hr_one_by_one_splits_new(const hr_worker_context *worker,
                                               hr_pipeline *pipeline, const Tf__TaskDef *task,
                                               hr_splits **out);

/* A split as TensorFlow's protocol carries it: an integer or a path. `proto` may be NULL. */
HR_MUST_USE hr_status hr_split_from_proto(hr_memory *memory, const Tf__TensorProto *proto,
                                          hr_split *out);
HR_MUST_USE hr_status hr_split_from_tensor(const hr_tensor *split, hr_split *out);
