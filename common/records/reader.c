#include "common/records/reader.h"

#include "common/records/format.h"

hr_status hr_record_reader_open(hr_fs *fs, hr_memory *memory, const hr_record_options *options,
                                hr_record_reader **out) {
    static const hr_format_vtable *const formats[] = {
        [HR_TFRECORD] = &hr_tfrecord_format,
        [HR_TEXT_LINES] = &hr_lines_format,
        [HR_FIXED_LENGTH] = &hr_fixed_length_format,
    };
    HR_REQUIRE(options->offset >= 0, "%.*s: the offset %jd is negative",
               HR_STRING_ARGS(options->path), options->offset);
    HR_AUTO(hr_record_reader) *reader = NULL;
    HR_TRY(HR_NEW(reader));
    reader->format = formats[options->format];
    HR_TRY(reader->format->open(reader, fs, memory, options));
    *out = HR_MOVE(reader);
    return HR_OK;
}

hr_status hr_record_reader_read(hr_record_reader *reader, size_t max, hr_string *records,
                                size_t *count, hr_object **owner) {
    HR_REQUIRE(max > 0, "a read needs room for a record");
    size_t taken = 0;
    for (bool end = false; !end && (taken = reader->format->take(reader, max, records)) == 0;)
        HR_TRY(reader->format->advance(reader, &end));
    *count = taken;
    *owner = (hr_object *)reader->stream.block;
    return HR_OK;
}

void hr_record_reader_free(hr_record_reader *reader) {
    if (reader)
        hr_stream_clear(&reader->stream);
    free(reader);
}

hr_status hr_record_too_long(const hr_stream *stream) {
    return hr_error(HR_RESOURCE_EXHAUSTED,
                    "%s: the record at offset %jd is longer than the limit of %zu bytes",
                    hr_file_path(stream->file), hr_stream_offset(stream), HR_MAX_UNVERIFIED_RECORD);
}
