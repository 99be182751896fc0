#include "worker/datasets/families.h"

/* clang-format off */
#define FAMILIES(X) \
    X(hr_batch_dataset_ops) \
    X(hr_combining_dataset_ops) \
    X(hr_compression_ops) \
    X(hr_file_dataset_ops) \
    X(hr_hint_dataset_ops) \
    X(hr_indexed_dataset_ops) \
    X(hr_interleave_dataset_ops) \
    X(hr_map_dataset_ops) \
    X(hr_padded_batch_dataset_ops) \
    X(hr_repeat_dataset_ops) \
    X(hr_selecting_dataset_ops) \
    X(hr_shuffle_dataset_ops) \
    /* one line for each table */
/* clang-format on */

#define DECLARE(table) extern const hr_op_def table[];
FAMILIES(DECLARE)

#define LIST(table) table,
const hr_op_def *const hr_dataset_op_families[] = {FAMILIES(LIST) NULL};
