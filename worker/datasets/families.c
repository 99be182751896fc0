#include "worker/datasets/families.h"

/* clang-format off */
#define FAMILIES(X) \
    X(hr_batch_dataset_ops) \
    X(hr_cache_dataset_ops) \
    X(hr_combining_dataset_ops) \
    X(hr_compression_ops) \
    X(hr_csv_dataset_ops) \
    X(hr_dataset_reader_ops) \
    X(hr_file_dataset_ops) \
    X(hr_from_service_dataset_ops) \
    X(hr_grouping_dataset_ops) \
    X(hr_hint_dataset_ops) \
    X(hr_global_shuffle_dataset_ops) \
    X(hr_ignore_errors_dataset_ops) \
    X(hr_iterator_ops) \
    X(hr_matching_dataset_ops) \
    X(hr_snapshot_dataset_ops) \
    X(hr_indexed_dataset_ops) \
    X(hr_interleave_dataset_ops) \
    X(hr_load_dataset_ops) \
    X(hr_map_dataset_ops) \
    X(hr_padded_batch_dataset_ops) \
    X(hr_parse_example_dataset_ops) \
    X(hr_random_dataset_ops) \
    X(hr_repeat_dataset_ops) \
    X(hr_scan_dataset_ops) \
    X(hr_selecting_dataset_ops) \
    X(hr_shuffle_dataset_ops) \
    X(hr_sparse_batch_dataset_ops) \
    X(hr_snapshot_chunk_dataset_ops) \
    X(hr_sparse_slice_dataset_ops) \
    X(hr_take_while_dataset_ops) \
    X(hr_unbatch_dataset_ops) \
    X(hr_uncompress_ops) \
    X(hr_unique_dataset_ops) \
    X(hr_watching_dataset_ops) \
    X(hr_window_dataset_ops) \
    /* one line for each table */
/* clang-format on */

#define DECLARE(table) extern const hr_op_def table[];
FAMILIES(DECLARE)

#define LIST(table) table,
const hr_op_def *const hr_dataset_op_families[] = {FAMILIES(LIST) NULL};
