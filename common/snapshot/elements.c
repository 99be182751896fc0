#include "common/snapshot/elements.h"

#include "common/records/compression.h"
#include "common/snapshot/layout.h"
#include "common/tensor/decode.h"
#include "common/tensor/encode.h"

hr_status hr_element_writer_open(hr_element_writer *writer, hr_fs *fs, hr_memory *memory,
                                 hr_string path, hr_string compression) {
    *writer = (hr_element_writer){.record = {.memory = memory}};
    if (hr_tfrecord_compression(compression) == HR_UNCOMPRESSED)
        compression = (hr_string){0};
    return hr_record_writer_open(fs, path, compression, &writer->records);
}

hr_status hr_element_writer_write(hr_element_writer *writer, const hr_tensor *tensors,
                                  size_t arity) {
    for (size_t i = 0; i < arity; i++) {
        HR_SCOPED(hr_tensor) component = hr_tensor_share(&tensors[i]);
        HR_TRY(hr_tensor_make_encodable(writer->record.memory, &component));
        hr_tensor_encode(&component, &writer->record);
        HR_TRY(hr_rope_finish(&writer->record));
        HR_TRY(hr_record_writer_write(writer->records, &writer->record));
        writer->bytes += (int64_t)writer->record.size;
        hr_rope_clear(&writer->record);
    }
    writer->count++;
    return HR_OK;
}

void hr_element_writer_clear(hr_element_writer *writer) {
    hr_record_writer_free(HR_MOVE(writer->records));
    hr_rope_clear(&writer->record);
}

/* The count itself is no check: TensorFlow overstates it for chunks that it has recovered. */
static bool promises_elements(const char *path) {
    const char *slash = strrchr(path, '/');
    int64_t numbers[3];
    return hr_snapshot_parse_name(slash ? slash + 1 : path, "chunk", 3, numbers) && numbers[2] > 0;
}

hr_status hr_element_reader_open(hr_element_reader *reader, hr_fs *fs, hr_memory *memory,
                                 hr_string path, hr_string compression) {
    *reader = (hr_element_reader){.memory = memory};
    hr_record_options options = {.format = HR_TFRECORD, .path = path, .compression = compression};
    HR_TRY(hr_record_reader_open(fs, memory, &options, &reader->records));
    HR_TRY(hr_format(&reader->path, "%.*s", (int)path.size, path.data));
    reader->owes_element = promises_elements(reader->path);
    return HR_OK;
}

static hr_status parse_tensor(const hr_element_reader *reader, hr_string record, hr_tensor *out) {
    hr_status status = hr_tensor_parse(reader->memory, record, out);
    if (status && hr_status_code(status) != HR_RESOURCE_EXHAUSTED)
        status = hr_recode(status, HR_DATA_LOSS);
    return status ? hr_annotate(status, "%s: a record's tensor", reader->path) : HR_OK;
}

hr_status hr_element_reader_read(hr_element_reader *reader, hr_tensor *tensors, size_t arity,
                                 bool *end) {
    for (size_t i = 0; i < arity; i++) {
        hr_string record;
        hr_object *owner;
        size_t count;
        HR_TRY(hr_record_reader_read(reader->records, 1, &record, &count, &owner));
        if (count == 0 && (i > 0 || reader->owes_element))
            return hr_error(HR_DATA_LOSS,
                            "%s: the file is truncated: an element has %zu of its %zu tensors",
                            reader->path, i, arity);
        if (count == 0) {
            *end = true;
            return HR_OK;
        }
        HR_TRY(parse_tensor(reader, record, &tensors[i]));
    }
    reader->owes_element = false;
    *end = false;
    return HR_OK;
}

void hr_element_reader_clear(hr_element_reader *reader) {
    hr_record_reader_free(HR_MOVE(reader->records));
    free(HR_MOVE(reader->path));
}
