/* Reading what Dataset.save and Dataset.snapshot write: a run's folder, with a folder for each
 * shard, and beside it a file that names the run. */
#pragma once

#include "common/snapshot/layout.h"
#include "worker/engine/dataset_op.h"

/* The only one that is still written: files of TFRecords. */
#define HR_SAVED_FORMAT_VERSION 2

/* The user's function gets a dataset of the shards' datasets, and decides how to read them. The
 * node has their dtypes and their compression. */
HR_MUST_USE hr_status hr_open_saved(const hr_iterator *parent, const hr_dataset_node *node,
                                    const hr_snapshot_folder *folder, const hr_closure *reader,
                                    hr_iterator **out);
