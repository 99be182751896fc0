#include "common/records/inflater.h"

#include <inttypes.h>
#include <limits.h>

#include "common/base/macros.h"

#define INPUT_BYTES (64 * HR_KIB - 128) /* with the block's own bytes, a size that the pool has */

struct hr_inflater {
    hr_file *file;
    hr_file_compression compression;
    int64_t offset; /* of the next read */
    hr_block *input;
    z_stream zlib;
    enum {
        BETWEEN_MEMBERS,
        IN_MEMBER,
        ENDED
    } state;
};

hr_status hr_inflater_new(hr_file *file, hr_memory *memory, hr_file_compression compression,
                          hr_inflater **out) {
    HR_AUTO(hr_inflater) *inflater = NULL;
    HR_TRY(HR_NEW(inflater));
    inflater->file = file;
    inflater->compression = compression;
    HR_TRY(hr_block_new(memory, HR_MIN((size_t)hr_file_size(file), INPUT_BYTES), &inflater->input));
    if (inflateInit2(&inflater->zlib, hr_zlib_window_bits(compression)) != Z_OK)
        return hr_out_of_memory();
    *out = HR_MOVE(inflater);
    return HR_OK;
}

hr_status hr_inflater_copy(hr_inflater *inflater, hr_inflater **out) {
    HR_AUTO(hr_inflater) *copy = NULL;
    HR_TRY(hr_inflater_new(inflater->file, inflater->input->memory, inflater->compression, &copy));
    inflateEnd(&copy->zlib);
    if (inflateCopy(&copy->zlib, &inflater->zlib) != Z_OK)
        return hr_out_of_memory();
    copy->state = inflater->state;
    copy->offset = inflater->offset - HR_MOVE(copy->zlib.avail_in);
    *out = HR_MOVE(copy);
    return HR_OK;
}

void hr_inflater_free(hr_inflater *inflater) {
    if (!inflater)
        return;
    inflateEnd(&inflater->zlib);
    hr_block_unref(inflater->input);
    free(inflater);
}

static hr_status damaged(const hr_inflater *inflater, const char *cause) {
    return hr_error(HR_DATA_LOSS, "%s: bad %s data at offset %" PRId64 ": %s",
                    hr_file_path(inflater->file),
                    inflater->compression == HR_GZIP ? "GZIP" : "ZLIB",
                    inflater->offset - inflater->zlib.avail_in, cause);
}

static hr_status step(hr_inflater *inflater) {
    z_stream *zlib = &inflater->zlib;
    if (zlib->avail_in == 0) {
        size_t got = 0;
        hr_block *input = inflater->input;
        HR_TRY(hr_file_read(inflater->file, inflater->offset, input->data, input->size, &got));
        inflater->offset += (int64_t)got;
        zlib->next_in = (Bytef *)input->data;
        zlib->avail_in = (uInt)got;
    }
    if (zlib->avail_in == 0 && inflater->state == BETWEEN_MEMBERS) {
        inflater->state = ENDED;
        return HR_OK;
    }
    switch (inflate(zlib, Z_NO_FLUSH)) {
    case Z_OK:
        inflater->state = IN_MEMBER;
        return HR_OK;
    case Z_STREAM_END:
        inflater->state = inflater->compression == HR_GZIP ? BETWEEN_MEMBERS : ENDED;
        inflateReset(zlib);
        return HR_OK;
    case Z_BUF_ERROR:
        return damaged(inflater, "the file is truncated");
    case Z_MEM_ERROR:
        return hr_out_of_memory();
    default:
        return damaged(inflater, zlib->msg ? zlib->msg : "it needs a dictionary");
    }
}

hr_status hr_inflater_read(hr_inflater *inflater, char *data, size_t size, size_t *got) {
    hr_status status = HR_OK;
    size_t done = 0;
    while (!status && done < size && inflater->state != ENDED) {
        inflater->zlib.next_out = (Bytef *)data + done;
        inflater->zlib.avail_out = (uInt)HR_MIN(size - done, UINT_MAX);
        status = step(inflater);
        done = (size_t)((char *)inflater->zlib.next_out - data);
    }
    *got = done;
    return status;
}
