/* The contents of a compressed file, from start to end. */
#pragma once

#include "common/fs/fs.h"
#include "common/records/compression.h"

typedef struct hr_inflater hr_inflater;

/* `file` must outlive the inflater. */
HR_MUST_USE hr_status hr_inflater_new(hr_file *file, hr_memory *memory,
                                      hr_file_compression compression, hr_inflater **out);
void hr_inflater_free(hr_inflater *inflater);
HR_DEFINE_AUTO(hr_inflater, hr_inflater_free)

/* Another that goes on from the same place. */
HR_MUST_USE hr_status hr_inflater_copy(hr_inflater *inflater, hr_inflater **out);

/* *got is less than `size` only at the end or on failure, where it counts the bytes before the
 * fault. A damaged or cut file is DATA_LOSS. An empty file has no contents. */
HR_MUST_USE hr_status hr_inflater_read(hr_inflater *inflater, char *data, size_t size, size_t *got);
