/* A dataset that reads part of a snapshot, with the dtypes and the compression that a node names.
 */
#pragma once

#include "worker/engine/dataset_op.h"

typedef enum {
    HR_ONE_CHUNK, /* the path is a file's */
    HR_ONE_SHARD, /* the path is a folder's, whose files are numbered from 0 */
} hr_snapshot_part;

/* `path` is a scalar string. */
HR_MUST_USE hr_status hr_snapshot_files_new(const hr_dataset_node *node, hr_snapshot_part part,
                                            const hr_tensor *path, hr_dataset **out);
