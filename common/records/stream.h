/* A window that moves over the contents of a file, compressed or not.
 *
 * The user takes bytes by advancing `next`, and may keep them with a reference to `block`: the
 * stream never writes to a block twice. */
#pragma once

#include "common/base/macros.h"
#include "common/records/inflater.h"
#include "common/records/snappy_blocks.h"

/* Stays in a core's cache and, with the block's own bytes, is a size that the pool has. */
#define HR_STREAM_WINDOW (256 * HR_KIB - 128)

/* All zeroes is closed. */
typedef struct {
    char *next, *end; /* the window */
    hr_block *block;  /* holds the window; NULL before the first refill */
    bool is_at_end;   /* nothing follows the window */
    int64_t limit;    /* where the contents end, or INT64_MAX if compressed; may be lowered */

    int64_t end_offset;
    hr_memory *memory;
    hr_file *file;
    hr_file_compression compression;
    hr_inflater *inflater;
    hr_snappy_blocks snappy;
    hr_status failure; /* what follows the window, if it is a fault */
} hr_stream;

/* The window is empty, at `offset` in the contents. Clear the stream after a failure too. */
HR_MUST_USE hr_status hr_stream_open(hr_stream *stream, hr_fs *fs, hr_memory *memory,
                                     hr_string path, hr_file_compression compression,
                                     int64_t offset);
void hr_stream_clear(hr_stream *stream);

/* Moves what is left of the window to a new block, aligned to 64 bytes, and reads until the window
 * has `size` bytes, which must be more than it has now. It gets fewer at the end, and before a
 * fault in the file, which the next refill reports. */
HR_MUST_USE hr_status hr_stream_refill(hr_stream *stream, size_t size);

static inline size_t hr_stream_available(const hr_stream *stream) {
    return (size_t)(stream->end - stream->next);
}

/* Of `next`, in the contents. */
static inline int64_t hr_stream_offset(const hr_stream *stream) {
    return stream->end_offset - (int64_t)hr_stream_available(stream);
}
