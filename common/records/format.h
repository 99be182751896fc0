/* What the reader asks of a record format. */
#pragma once

#include "common/hash/crc32c.h"
#include "common/records/reader.h"
#include "common/records/stream.h"

typedef struct {
    /* Checks the options and opens reader->stream. */
    hr_status (*open)(hr_record_reader *reader, hr_fs *fs, hr_memory *memory,
                      const hr_record_options *options);

    /* Takes the sound, whole records at the start of the window, up to `max`, and counts them. */
    size_t (*take)(hr_record_reader *reader, size_t max, hr_string *records);

    /* Follows a `take` that found nothing: refills the window, sets *end, or says what is wrong. */
    hr_status (*advance)(hr_record_reader *reader, bool *end);
} hr_format_vtable;

struct hr_record_reader {
    const hr_format_vtable *format;
    hr_stream stream;
    union {
        struct {
            hr_crc32c_function *crc32c;
        } tfrecord;
        struct {
            bool has_returns; /* whether the window may hold a "\r" */
        } lines;
        struct {
            size_t record_bytes;
            uint64_t framing_bytes; /* of the header and the footer */
            size_t held_back;       /* bytes that may yet turn out to be the footer */
        } fixed;
    };
};

extern const hr_format_vtable hr_tfrecord_format, hr_lines_format, hr_fixed_length_format;

/* RESOURCE_EXHAUSTED for the record at the start of the window. */
HR_FAILURE hr_status hr_record_too_long(const hr_stream *stream);
