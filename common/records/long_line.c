#include "common/records/long_line.h"

#include "common/records/format.h"

#define LONGEST_UNMEASURED (8 * HR_MIB)

/* Whether the line ends in these bytes, which follow on from the last. */
static bool has_end(hr_line_syntax syntax, const char *at, size_t size, bool *is_quoted) {
    for (const char *end = at + size; at != end;) {
        const char *quote = syntax.has_quotes ? memchr(at, '"', (size_t)(end - at)) : NULL;
        size_t run = (size_t)((quote ? quote : end) - at);
        if (!*is_quoted &&
            (memchr(at, '\n', run) || (syntax.ends_at_return && memchr(at, '\r', run))))
            return true;
        *is_quoted ^= quote != NULL;
        at = quote ? quote + 1 : end;
    }
    return false;
}

/* Reads past the window, but keeps nothing and does not move the stream. *size is enough for the
 * line. A fault in the file ends it, and is left for the stream to report. */
static hr_status measure(const hr_stream *stream, hr_line_syntax syntax, size_t *size) {
    HR_AUTO(hr_block) *piece = NULL;
    HR_AUTO(hr_inflater) *inflater = NULL;
    HR_TRY(hr_block_new(stream->memory, HR_STREAM_WINDOW, &piece));
    if (stream->inflater)
        HR_TRY(hr_inflater_copy(stream->inflater, &inflater));
    *size = hr_stream_available(stream);
    bool is_quoted = false, ended = has_end(syntax, stream->next, *size, &is_quoted);
    while (!ended) {
        if (*size > HR_MAX_UNVERIFIED_RECORD)
            return hr_record_too_long(stream);
        size_t wanted = HR_MIN(piece->size, HR_MAX_UNVERIFIED_RECORD + 1 - *size), got = 0;
        int64_t offset = hr_stream_offset(stream) + (int64_t)*size;
        hr_status_free(inflater ? hr_inflater_read(inflater, piece->data, wanted, &got)
                                : hr_file_read(stream->file, offset, piece->data, wanted, &got));
        *size += got;
        ended = got < wanted || has_end(syntax, piece->data, got, &is_quoted);
    }
    return HR_OK;
}

hr_status hr_stream_refill_line(hr_stream *stream, hr_line_syntax syntax) {
    size_t begun = hr_stream_available(stream), size = 0;
    /* Growing fourfold, a line is copied only a little. */
    if (begun <= LONGEST_UNMEASURED || stream->failure)
        return hr_stream_refill(stream, HR_MAX(4 * begun, HR_STREAM_WINDOW));
    if (begun > HR_MAX_UNVERIFIED_RECORD)
        return hr_record_too_long(stream);
    HR_TRY(measure(stream, syntax, &size));
    /* Stray quotes can make the measure too short, so the window grows in any case. */
    return hr_stream_refill(stream, HR_MAX(size + 1, begun + begun / 2));
}
