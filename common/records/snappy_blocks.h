/* The contents of a file of Snappy blocks, from start to end. */
#pragma once

#include "common/fs/fs.h"

/* Start with `{.file = ..., .memory = ...}`. The file must outlive it. */
typedef struct {
    hr_file *file;
    hr_memory *memory;
    int64_t offset;  /* of the next block in the file */
    hr_block *block; /* the last one, expanded */
    size_t taken;    /* of its bytes */
} hr_snappy_blocks;

/* As for hr_inflater_read. */
HR_MUST_USE hr_status hr_snappy_blocks_read(hr_snappy_blocks *blocks, char *data, size_t size,
                                            size_t *got);
void hr_snappy_blocks_clear(hr_snappy_blocks *blocks);
