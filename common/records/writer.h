/* Writes a file of TFRecords. A writer has one user at a time, and is only freed after a failure.
 */
#pragma once

#include "common/fs/fs.h"
#include "common/wire/rope.h"

typedef struct hr_record_writer hr_record_writer;

/* Replaces the file. `compression_type` is "", "GZIP", "ZLIB" or "SNAPPY". */
HR_MUST_USE hr_status hr_record_writer_open(hr_fs *fs, hr_string path, hr_string compression_type,
                                            hr_record_writer **out);

HR_MUST_USE hr_status hr_record_writer_write(hr_record_writer *writer, const hr_rope *record);

/* The file is whole, and on disk, only once this succeeds. Only freeing may follow. */
HR_MUST_USE hr_status hr_record_writer_finish(hr_record_writer *writer);

void hr_record_writer_free(hr_record_writer *writer);
HR_DEFINE_AUTO(hr_record_writer, hr_record_writer_free)
