/* The datasets that stand for ours in TensorFlow. The caller clears *out after a failure too. */
#pragma once

#include "worker/fallback/spec.h"

/* What a generator asks of its host. */
typedef enum {
    HR_OPEN_PASS,  /* of a feed; gives the pass's number */
    HR_READ_PASS,  /* gives an element, or OUT_OF_RANGE */
    HR_CLOSE_PASS, /* gives any number */
} hr_feed_action;

/* One that reads from a host, for a dataset that has a maker. */
HR_MUST_USE hr_status hr_generator_new(hr_tf_session *session, const hr_dataset *dataset,
                                       const hr_tf_address *host, int64_t feed, hr_tensor *out);

/* One that holds all the elements, for a dataset that is in memory already, as a window is. */
HR_MUST_USE hr_status hr_copy_to_tensorflow(hr_tf_session *session, hr_pipeline *pipeline,
                                            hr_dataset *dataset, hr_tensor *out);
