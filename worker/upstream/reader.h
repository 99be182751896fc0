/* One pass over a dataset that a tf.data service holds, read as TensorFlow's client reads it. The
 * service may be this worker's own. */
#pragma once

#include "proto/dispatcher.pb-c.h"
#include "proto/worker.pb-c.h"
#include "worker/engine/pipeline.h"

typedef struct {
    const char *address; /* the dispatcher's */
    const Tf__GetOrCreateJobRequest *job;
    int64_t repetition;
    int64_t heartbeat_interval;
} hr_upstream_options;

typedef struct hr_upstream hr_upstream;

/* Does not block, and makes no call before the first read. The pipeline, and what the options point
 * at, outlive the reader. */
HR_MUST_USE hr_status hr_upstream_new(hr_pipeline *pipeline, const hr_upstream_options *options,
                                      hr_upstream **out);

/* Waits for an element, for as long as the service is away and the pipeline is not cancelled. The
 * caller frees *out, which is NULL at the end. The end follows a failure. */
HR_MUST_USE hr_status hr_upstream_read(hr_upstream *reader, Tf__GetElementResponse **out);

/* Tells the dispatcher that the pass is over, and does not wait for its answer. Accepts NULL. */
void hr_upstream_free(hr_upstream *reader);
