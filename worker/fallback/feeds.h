/* Our datasets, as the inputs of an op in TensorFlow.
 *
 * Each becomes a GeneratorDataset there, whose three functions call back to open a pass, to read an
 * element and to close the pass. So the op may read an input many times, or leave it early. */
#pragma once

#include "device/tensorflow/ops.h"
#include "worker/engine/dataset.h"

typedef struct hr_feeds hr_feeds;

/* Runs the node with a feed in place of each dataset in the call's inputs, and sets *out to the
 * host of those feeds. Later requests that may read them must attend it. */
HR_MUST_USE hr_status hr_feeds_run_node(const hr_tf_node *node, hr_tf_call call, hr_feeds **out);

static inline hr_tf_host *hr_feeds_host(hr_feeds *feeds) {
    return (hr_tf_host *)feeds;
}

static inline void hr_feeds_unref(hr_feeds *feeds) {
    hr_object_unref((hr_object *)feeds);
}
HR_DEFINE_AUTO(hr_feeds, hr_feeds_unref)

/* NULL unless the tensor holds one of our datasets. */
hr_dataset *hr_dataset_in(const hr_tensor *tensor);

/* From now on, the first feeds are the inputs of `reader`, and take its splits. */
HR_MUST_USE hr_status hr_feeds_attach(hr_feeds *feeds, hr_iterator *reader);

/* A new reference to an origin for all that the feeds have given or will give to the reader.
 * Nothing tells which inputs an op has used up, so every element must count as made from them all.
 */
hr_object *hr_feeds_origin(const hr_feeds *feeds);

/* The reader has had its last element, so the feeds need hold on to no split. */
void hr_feeds_finish(hr_feeds *feeds);

/* Feeds give nothing more until the next reader. */
void hr_feeds_stop(hr_feeds *feeds);

/* Closes the passes that are still open. */
void hr_feeds_detach(hr_feeds *feeds);
