#include "common/records/writer.h"

#include <endian.h>
#include <limits.h>
#include <snappy-c.h>

#include "common/base/macros.h"
#include "common/hash/crc32c.h"
#include "common/records/compression.h"
#include "common/records/tfrecord.h"

struct hr_record_writer {
    hr_output *output;
    hr_crc32c_function *crc32c;
    bool is_deflated;
    z_stream zlib;
    char *snappy_block; /* if set, the buffer is compressed into it on its way to the file */
    size_t buffered;
    char buffer[64 * HR_KIB];
};

hr_status hr_record_writer_open(hr_fs *fs, hr_string path, hr_string compression_type,
                                hr_record_writer **out) {
    hr_file_compression compression = hr_tfrecord_compression(compression_type);
    if (compression != HR_SNAPPY)
        HR_TRY(hr_file_compression_parse(compression_type, &compression));
    HR_AUTO(hr_record_writer) *writer = NULL;
    HR_TRY(HR_NEW(writer));
    writer->crc32c = hr_crc32c_for(hr_simd_detect());
    if (compression == HR_SNAPPY)
        HR_TRY(HR_NEW_ARRAY(writer->snappy_block, sizeof(uint32_t) + snappy_max_compressed_length(
                                                                         sizeof writer->buffer)));
    writer->is_deflated = compression == HR_GZIP || compression == HR_ZLIB;
    if (writer->is_deflated &&
        deflateInit2(&writer->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                     hr_zlib_window_bits(compression), MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return hr_out_of_memory();
    HR_TRY(hr_fs_create(fs, path, HR_TRUNCATE, &writer->output));
    *out = HR_MOVE(writer);
    return HR_OK;
}

void hr_record_writer_free(hr_record_writer *writer) {
    if (!writer)
        return;
    if (writer->is_deflated)
        deflateEnd(&writer->zlib);
    hr_output_free(writer->output);
    free(writer->snappy_block);
    free(writer);
}

static hr_status flush(hr_record_writer *writer) {
    size_t size = HR_MOVE(writer->buffered);
    if (!writer->snappy_block || size == 0)
        return hr_output_write(writer->output, writer->buffer, size);
    uint32_t header;
    size_t packed = snappy_max_compressed_length(size);
    if (snappy_compress(writer->buffer, size, writer->snappy_block + sizeof header, &packed))
        return hr_error(HR_INTERNAL, "Snappy refused a block of %zu bytes", size);
    header = htobe32((uint32_t)packed);
    memcpy(writer->snappy_block, &header, sizeof header);
    return hr_output_write(writer->output, writer->snappy_block, sizeof header + packed);
}

/* Until zlib has no more to say, which it shows by leaving room in the buffer. */
static hr_status run_deflate(hr_record_writer *writer, int mode) {
    for (;;) {
        writer->zlib.next_out = (Bytef *)writer->buffer + writer->buffered;
        writer->zlib.avail_out = (uInt)(sizeof writer->buffer - writer->buffered);
        if (deflate(&writer->zlib, mode) == Z_STREAM_ERROR)
            return hr_error(HR_INTERNAL, "a record was written to a finished file");
        writer->buffered = sizeof writer->buffer - writer->zlib.avail_out;
        if (writer->zlib.avail_out > 0)
            return HR_OK;
        HR_TRY(flush(writer));
    }
}

static hr_status append_deflated(hr_record_writer *writer, const char *data, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        part = HR_MIN(size - done, UINT_MAX);
        writer->zlib.next_in = (Bytef *)data + done;
        writer->zlib.avail_in = (uInt)part;
        HR_TRY(run_deflate(writer, Z_NO_FLUSH));
    }
    return HR_OK;
}

static hr_status append_in_blocks(hr_record_writer *writer, const char *data, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        if (writer->buffered == sizeof writer->buffer)
            HR_TRY(flush(writer));
        part = HR_MIN(size - done, sizeof writer->buffer - writer->buffered);
        memcpy(writer->buffer + writer->buffered, data + done, part);
        writer->buffered += part;
    }
    return HR_OK;
}

static hr_status append(hr_record_writer *writer, const void *data, size_t size) {
    if (writer->snappy_block)
        return append_in_blocks(writer, data, size);
    if (writer->is_deflated)
        return append_deflated(writer, data, size);
    if (size > sizeof writer->buffer - writer->buffered)
        HR_TRY(flush(writer));
    if (size > sizeof writer->buffer)
        return hr_output_write(writer->output, data, size);
    hr_copy_bytes(writer->buffer + writer->buffered, data, size);
    writer->buffered += size;
    return HR_OK;
}

static hr_status append_checksum(hr_record_writer *writer, uint32_t crc) {
    uint32_t stored = htole32(hr_crc32c_mask(crc));
    return append(writer, &stored, HR_TFRECORD_CRC_BYTES);
}

hr_status hr_record_writer_write(hr_record_writer *writer, const hr_rope *record) {
    uint64_t length = htole64(record->size);
    HR_TRY(append(writer, &length, HR_TFRECORD_LENGTH_BYTES));
    HR_TRY(append_checksum(writer, writer->crc32c(0, &length, HR_TFRECORD_LENGTH_BYTES)));
    uint32_t crc = 0;
    const hr_rope_piece *pieces = hr_rope_pieces(record);
    for (size_t i = 0; i < record->piece_count; i++) {
        crc = writer->crc32c(crc, pieces[i].data, pieces[i].size);
        HR_TRY(append(writer, pieces[i].data, pieces[i].size));
    }
    return append_checksum(writer, crc);
}

hr_status hr_record_writer_finish(hr_record_writer *writer) {
    if (writer->is_deflated)
        HR_TRY(run_deflate(writer, Z_FINISH));
    HR_TRY(flush(writer));
    HR_TRY(hr_output_sync(writer->output));
    return hr_output_close(writer->output);
}
