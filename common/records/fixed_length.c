#include "common/records/format.h"

static hr_status check_framing_fits(const hr_record_reader *reader, int64_t size) {
    HR_REQUIRE((uint64_t)size >= reader->fixed.framing_bytes,
               "%s: its length of %jd bytes is smaller than the sum of the header and the footer "
               "(%ju bytes)",
               hr_file_path(reader->stream.file), size, reader->fixed.framing_bytes);
    return HR_OK;
}

static hr_status open_file(hr_record_reader *reader, hr_fs *fs, hr_memory *memory,
                           const hr_record_options *options) {
    int64_t header = options->header_bytes, record = options->record_bytes;
    int64_t footer = options->footer_bytes;
    HR_REQUIRE(header >= 0, "header_bytes must be >= 0, not %jd", header);
    HR_REQUIRE(record > 0, "record_bytes must be > 0, not %jd", record);
    HR_REQUIRE(footer >= 0, "footer_bytes must be >= 0, not %jd", footer);
    hr_file_compression compression = HR_UNCOMPRESSED;
    HR_TRY(hr_file_compression_parse(options->compression, &compression));
    hr_stream *stream = &reader->stream;
    HR_TRY(hr_stream_open(stream, fs, memory, options->path, compression, header));
    reader->fixed.record_bytes = (size_t)record;
    reader->fixed.framing_bytes = (uint64_t)header + (uint64_t)footer;

    if (compression != HR_UNCOMPRESSED) {
        reader->fixed.held_back = (size_t)footer;
        bool fits = (size_t)record + (size_t)footer <= HR_MAX_UNVERIFIED_RECORD;
        return fits ? HR_OK : hr_record_too_long(stream);
    }
    HR_TRY(check_framing_fits(reader, stream->limit));
    int64_t body = stream->limit - header - footer;
    HR_REQUIRE(
        body % record == 0,
        "%s: its body of %jd bytes is not an exact multiple of the record length (%jd bytes)",
        hr_file_path(stream->file), body, record);
    stream->limit -= footer;
    return HR_OK;
}

static size_t take(hr_record_reader *reader, size_t max, hr_string *records) {
    size_t size = reader->fixed.record_bytes, needed = size + reader->fixed.held_back;
    char *next = reader->stream.next;
    size_t count = 0;
    for (size_t left = hr_stream_available(&reader->stream); count < max && left >= needed;
         left -= size, next += size)
        records[count++] = (hr_string){next, size};
    reader->stream.next = next;
    return count;
}

static hr_status advance(hr_record_reader *reader, bool *end) {
    hr_stream *stream = &reader->stream;
    size_t size = reader->fixed.record_bytes, held_back = reader->fixed.held_back;
    if (!stream->is_at_end) {
        /* Whole records, so that none is copied and each is aligned. */
        size_t count = HR_MAX(HR_MAX(HR_STREAM_WINDOW, held_back) / size, 1);
        return hr_stream_refill(stream, count * size + held_back);
    }
    *end = true;
    if (hr_stream_available(stream) <= held_back)
        return stream->inflater ? check_framing_fits(reader, stream->end_offset) : HR_OK;
    return hr_error(HR_DATA_LOSS,
                    "%s: truncated record at %jd: the body is not an exact multiple of the record "
                    "length (%zu bytes)",
                    hr_file_path(stream->file), hr_stream_offset(stream), size);
}

const hr_format_vtable hr_fixed_length_format = {
    .open = open_file,
    .take = take,
    .advance = advance,
};
