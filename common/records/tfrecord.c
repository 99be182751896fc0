#include "common/records/tfrecord.h"

#include <endian.h>

#include "common/records/format.h"

/* From this size on, a read of its own costs a record less than being cut by a window's end. */
#define LARGE_RECORD (24 * HR_KIB)

static hr_status open_file(hr_record_reader *reader, hr_fs *fs, hr_memory *memory,
                           const hr_record_options *options) {
    hr_file_compression compression = hr_tfrecord_compression(options->compression);
    reader->tfrecord.crc32c = hr_crc32c_for(hr_simd_detect());
    return hr_stream_open(&reader->stream, fs, memory, options->path, compression, options->offset);
}

static inline uint64_t length_of(const char *header) {
    uint64_t length;
    memcpy(&length, header, sizeof length);
    return le64toh(length);
}

/* Whether the bytes match the checksum that follows them. */
static inline bool is_sound(hr_crc32c_function *crc32c, const char *data, size_t size) {
    uint32_t stored;
    memcpy(&stored, data + size, sizeof stored);
    return hr_crc32c_mask(crc32c(0, data, size)) == le32toh(stored);
}

static size_t take(hr_record_reader *reader, size_t max, hr_string *records) {
    hr_crc32c_function *crc32c = reader->tfrecord.crc32c;
    char *next = reader->stream.next;
    size_t left = hr_stream_available(&reader->stream);
    size_t count = 0;
    while (count < max && left >= HR_TFRECORD_FRAME_BYTES) {
        uint64_t length = length_of(next);
        const char *data = next + HR_TFRECORD_HEADER_BYTES;
        if (length > left - HR_TFRECORD_FRAME_BYTES ||
            !is_sound(crc32c, next, HR_TFRECORD_LENGTH_BYTES) || !is_sound(crc32c, data, length))
            break;
        records[count++] = (hr_string){data, length};
        next += length + HR_TFRECORD_FRAME_BYTES;
        left -= length + HR_TFRECORD_FRAME_BYTES;
    }
    reader->stream.next = next;
    return count;
}

static hr_status damaged(const hr_stream *stream, const char *how, const char *hint) {
    return hr_error(HR_DATA_LOSS, "%s: %s record at %jd%s", hr_file_path(stream->file), how,
                    hr_stream_offset(stream), hint);
}

static hr_status fetch_record(hr_record_reader *reader) {
    hr_stream *stream = &reader->stream;
    int64_t offset = hr_stream_offset(stream);
    if (!is_sound(reader->tfrecord.crc32c, stream->next, HR_TFRECORD_LENGTH_BYTES))
        return damaged(stream, "corrupted",
                       offset == 0 ? " (is it a TFRecord file, with this compression type?)" : "");
    uint64_t length = length_of(stream->next), size;
    if (__builtin_add_overflow(length, HR_TFRECORD_FRAME_BYTES, &size) ||
        size > (uint64_t)(stream->limit - offset))
        return damaged(stream, "truncated", "");
    if (size <= hr_stream_available(stream))
        return damaged(stream, "corrupted", "");
    if (stream->is_at_end)
        return damaged(stream, "truncated", "");
    if (stream->compression != HR_UNCOMPRESSED && length > HR_MAX_UNVERIFIED_RECORD)
        return hr_record_too_long(stream);
    /* With the next header in hand, the next read can end on a record's boundary too. */
    return hr_stream_refill(stream, size >= LARGE_RECORD ? size + HR_TFRECORD_HEADER_BYTES
                                                         : HR_STREAM_WINDOW);
}

static hr_status advance(hr_record_reader *reader, bool *end) {
    hr_stream *stream = &reader->stream;
    if (hr_stream_available(stream) >= HR_TFRECORD_HEADER_BYTES)
        return fetch_record(reader);
    if (!stream->is_at_end)
        return hr_stream_refill(stream, HR_STREAM_WINDOW);
    /* TensorFlow takes part of a header for the end, and so loses the rest without a word. */
    if (hr_stream_available(stream) > 0)
        return damaged(stream, "truncated", "");
    *end = true;
    return HR_OK;
}

const hr_format_vtable hr_tfrecord_format = {.open = open_file, .take = take, .advance = advance};
