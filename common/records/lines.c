#include "common/records/format.h"
#include "common/records/long_line.h"

static hr_status open_file(hr_record_reader *reader, hr_fs *fs, hr_memory *memory,
                           const hr_record_options *options) {
    hr_file_compression compression = HR_UNCOMPRESSED;
    HR_TRY(hr_file_compression_parse(options->compression, &compression));
    return hr_stream_open(&reader->stream, fs, memory, options->path, compression, options->offset);
}

/* In place: nobody has seen these bytes yet. Returns the new size. */
static size_t drop_returns(char *line, size_t size) {
    char *to = memchr(line, '\r', size);
    if (!to)
        return size;
    for (const char *from = to + 1; from < line + size; from++)
        if (*from != '\r')
            *to++ = *from;
    return (size_t)(to - line);
}

static size_t take(hr_record_reader *reader, size_t max, hr_string *records) {
    char *next = reader->stream.next, *end = reader->stream.end;
    size_t count = 0;
    while (count < max && next != end) {
        char *newline = memchr(next, '\n', (size_t)(end - next));
        if (!newline && !reader->stream.is_at_end)
            break;
        size_t size = (size_t)((newline ? newline : end) - next);
        if (reader->lines.has_returns)
            size = drop_returns(next, size);
        if (newline || size > 0)
            records[count++] = (hr_string){next, size};
        next = newline ? newline + 1 : end;
    }
    reader->stream.next = next;
    return count;
}

static hr_status advance(hr_record_reader *reader, bool *end) {
    hr_stream *stream = &reader->stream;
    *end = stream->is_at_end;
    if (*end)
        return HR_OK;
    HR_TRY(hr_stream_refill_line(stream, (hr_line_syntax){0}));
    size_t size = hr_stream_available(stream);
    reader->lines.has_returns = size > 0 && memchr(stream->next, '\r', size);
    return HR_OK;
}

const hr_format_vtable hr_lines_format = {.open = open_file, .take = take, .advance = advance};
