/* A file of elements, as both kinds of snapshot hold them: one TFRecord for each tensor.
 * Compression is as for hr_tfrecord_compression. */
#pragma once

#include "common/records/reader.h"
#include "common/records/writer.h"
#include "common/tensor/tensor.h"

/* All zeroes is closed. */
typedef struct {
    hr_record_writer *records;
    hr_rope record;
    int64_t count; /* of elements */
    int64_t bytes; /* before compression */
} hr_element_writer;

HR_MUST_USE hr_status hr_element_writer_open(hr_element_writer *writer, hr_fs *fs,
                                             hr_memory *memory, hr_string path,
                                             hr_string compression);
HR_MUST_USE hr_status hr_element_writer_write(hr_element_writer *writer, const hr_tensor *tensors,
                                              size_t arity);

/* The file is whole only after hr_record_writer_finish on `records`. */
void hr_element_writer_clear(hr_element_writer *writer);

/* All zeroes is closed. Clear it after a failure too. */
typedef struct {
    hr_record_reader *records;
    hr_memory *memory;
    char *path;
    bool owes_element; /* its name says that it has some, and none has been read */
} hr_element_reader;

HR_MUST_USE hr_status hr_element_reader_open(hr_element_reader *reader, hr_fs *fs,
                                             hr_memory *memory, hr_string path,
                                             hr_string compression);

/* Fills `arity` tensors, or sets *end. The caller clears them, also after a failure. Damage is
 * DATA_LOSS that names the file. */
HR_MUST_USE hr_status hr_element_reader_read(hr_element_reader *reader, hr_tensor *tensors,
                                             size_t arity, bool *end);
void hr_element_reader_clear(hr_element_reader *reader);
