/* The records of one file, as views into pooled blocks. A reader has one user at a time. */
#pragma once

#include "common/base/macros.h"
#include "common/fs/fs.h"

/* The longest line, and the longest record of a compressed file, whose size cannot vouch for a
 * length. Beyond it, reading is RESOURCE_EXHAUSTED. */
#define HR_MAX_UNVERIFIED_RECORD HR_GIB

typedef enum {
    HR_TFRECORD,
    HR_TEXT_LINES,   /* without their "\n" and, as in TensorFlow, without any "\r" */
    HR_FIXED_LENGTH, /* aligned to the largest power of two, up to 64, that divides their size */
} hr_record_format;

typedef struct {
    hr_record_format format;
    hr_string path;
    /* "", "GZIP", "ZLIB" or, for TFRecords, "SNAPPY". As in TensorFlow, an unknown name means ""
     * for TFRecords, and is INVALID_ARGUMENT for the others. */
    hr_string compression;
    int64_t offset; /* of the first TFRecord or line, in the uncompressed contents */
    int64_t header_bytes, record_bytes, footer_bytes; /* for HR_FIXED_LENGTH */
} hr_record_options;

typedef struct hr_record_reader hr_record_reader;

HR_MUST_USE hr_status hr_record_reader_open(hr_fs *fs, hr_memory *memory,
                                            const hr_record_options *options,
                                            hr_record_reader **out);

/* Up to `max` records, at least 1, all views into *owner, which is borrowed until the next call.
 * *count is 0 only at the end. Damage is DATA_LOSS; the records before it are returned first. */
HR_MUST_USE hr_status hr_record_reader_read(hr_record_reader *reader, size_t max,
                                            hr_string *records, size_t *count, hr_object **owner);

void hr_record_reader_free(hr_record_reader *reader);
HR_DEFINE_AUTO(hr_record_reader, hr_record_reader_free)
