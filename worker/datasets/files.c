/* The records of a list of files. Each is a view into the buffer that it was read into. */
#include "common/records/reader.h"
#include "worker/engine/dataset_op.h"

typedef struct {
    hr_dataset base;
    hr_record_options options; /* for every file */
    hr_tensor paths, compression;
    hr_tensor offsets; /* one for each file, or none */
} file_dataset;

typedef struct {
    hr_iterator base;
    hr_record_reader *reader;
    int64_t files_opened;
} file_iterator;

static hr_status open_next_file(file_iterator *iterator) {
    const file_dataset *dataset = (file_dataset *)iterator->base.dataset;
    int64_t index = iterator->files_opened++;
    hr_record_options options = dataset->options;
    options.path = ((const hr_string *)hr_tensor_data(&dataset->paths))[index];
    if (dataset->offsets.count > 0)
        options.offset = hr_tensor_int_at(&dataset->offsets, index);
    const hr_run_context *context = &iterator->base.pipeline->context;
    return hr_record_reader_open(context->fs, context->memory, &options, &iterator->reader);
}

/* A failure gives up the rest of its file, so a reader that ignores it always moves on. */
static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    file_iterator *iterator = (file_iterator *)base;
    const file_dataset *dataset = (file_dataset *)base->dataset;
    hr_string records[HR_MAX_CHUNK];
    hr_object *owner = NULL;
    size_t count = 0;
    while (count == 0 && (iterator->reader || iterator->files_opened < dataset->paths.count)) {
        if (!iterator->reader)
            HR_TRY_CTX(open_next_file(iterator), "%s", base->dataset->maker->op);
        hr_status status = hr_record_reader_read(iterator->reader, max, records, &count, &owner);
        if (status || count == 0)
            hr_record_reader_free(HR_MOVE(iterator->reader));
        HR_TRY_CTX(status, "%s", base->dataset->maker->op);
    }
    hr_object_ref_many(owner, count);
    for (size_t i = 0; i < count; i++) {
        hr_tensor *record = hr_chunk_begin(out)->tensors;
        *record = hr_tensor_of_string(records[i], NULL);
        record->owner = owner;
        hr_chunk_commit(out);
    }
    return HR_OK;
}

static void close(hr_iterator *base) {
    hr_record_reader_free(((file_iterator *)base)->reader);
}

static void release(hr_dataset *base) {
    file_dataset *dataset = (file_dataset *)base;
    hr_tensor_clear(&dataset->paths);
    hr_tensor_clear(&dataset->compression);
    hr_tensor_clear(&dataset->offsets);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(file_dataset),
    .iterator_size = sizeof(file_iterator),
    .next = next,
    .close = close,
    .release = release,
};

/* `compression` is NULL for an op that lacks it. The ops' buffer sizes are only hints. */
static hr_status new_files(hr_op_call *call, hr_record_format format, const hr_tensor *compression,
                           file_dataset **out) {
    const hr_tensor *paths = call->inputs[0];
    HR_TRY(hr_tensor_expect(paths, "filenames", HR_STRING, paths->shape.rank > 0));
    HR_TRY(hr_op_new_dataset(call, &vtable, 0, out));
    (*out)->base.arity = 1;
    (*out)->options.format = format;
    (*out)->paths = hr_tensor_share(paths);
    if (!compression)
        return HR_OK;
    (*out)->compression = hr_tensor_share(compression);
    return hr_tensor_get_string(compression, "compression_type", &(*out)->options.compression);
}

static hr_status make_tfrecords(hr_op_call *call) {
    file_dataset *dataset;
    HR_TRY(new_files(call, HR_TFRECORD, call->inputs[1], &dataset));
    if (call->input_count < 4)
        return HR_OK;
    const hr_tensor *offsets = call->inputs[3];
    HR_TRY(hr_tensor_expect(offsets, "byte_offsets", HR_INT64, HR_UNKNOWN_SIZE));
    HR_REQUIRE(offsets->count == 0 || offsets->count == dataset->paths.count,
               "there are %jd byte_offsets for %jd files", offsets->count, dataset->paths.count);
    dataset->offsets = hr_tensor_share(offsets);
    return HR_OK;
}

static hr_status make_lines(hr_op_call *call) {
    file_dataset *dataset;
    return new_files(call, HR_TEXT_LINES, call->inputs[1], &dataset);
}

static hr_status make_fixed_length(hr_op_call *call) {
    file_dataset *dataset;
    HR_TRY(
        new_files(call, HR_FIXED_LENGTH, call->input_count > 5 ? call->inputs[5] : NULL, &dataset));
    hr_record_options *options = &dataset->options;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "header_bytes", &options->header_bytes));
    HR_TRY(hr_tensor_get_int(call->inputs[2], "record_bytes", &options->record_bytes));
    return hr_tensor_get_int(call->inputs[3], "footer_bytes", &options->footer_bytes);
}

const hr_op_def hr_file_dataset_ops[] = {
    HR_DATASET_OP("TFRecordDataset", 3, make_tfrecords, NULL),
    HR_DATASET_OP("TFRecordDatasetV2", 4, make_tfrecords, NULL),
    HR_DATASET_OP("TextLineDataset", 3, make_lines, NULL),
    HR_DATASET_OP("FixedLengthRecordDataset", 5, make_fixed_length, NULL),
    HR_DATASET_OP("FixedLengthRecordDatasetV2", 6, make_fixed_length, NULL),
    {0},
};
