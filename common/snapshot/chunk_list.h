/* The chunks of a snapshot that may still be growing. A chunk keeps its place once it is listed. */
#pragma once

#include "common/snapshot/layout.h"

/* All zeroes is a snapshot that has not been looked at. */
typedef struct {
    hr_names paths;
    bool is_complete;
} hr_chunk_list;

/* Appends the chunks that have appeared, by their place in their stream and then by stream. May
 * block. Fails if the snapshot is missing, or could not be written. */
HR_MUST_USE hr_status hr_chunk_list_refresh(hr_chunk_list *list, const hr_snapshot_folder *folder);

/* Takes from a later list of the same snapshot the paths that `list` lacks. */
HR_MUST_USE hr_status hr_chunk_list_merge(hr_chunk_list *list, hr_chunk_list *later);

void hr_chunk_list_clear(hr_chunk_list *list);
