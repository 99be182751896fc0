#include "common/records/stream.h"

static hr_status skip_compressed(hr_stream *stream, int64_t offset) {
    while (stream->end_offset < offset && !stream->is_at_end) {
        size_t left = (size_t)(offset - stream->end_offset);
        HR_TRY(hr_stream_refill(stream, HR_MIN(left, HR_STREAM_WINDOW)));
        stream->next = stream->end;
    }
    return HR_OK;
}

hr_status hr_stream_open(hr_stream *stream, hr_fs *fs, hr_memory *memory, hr_string path,
                         hr_file_compression compression, int64_t offset) {
    *stream = (hr_stream){.memory = memory, .compression = compression};
    HR_TRY(hr_fs_open(fs, path, &stream->file));
    if (compression == HR_UNCOMPRESSED) {
        stream->limit = hr_file_size(stream->file);
        stream->end_offset = offset;
        return HR_OK;
    }
    stream->limit = INT64_MAX;
    if (compression == HR_SNAPPY)
        stream->snappy = (hr_snappy_blocks){.file = stream->file, .memory = memory};
    else
        HR_TRY(hr_inflater_new(stream->file, memory, compression, &stream->inflater));
    return skip_compressed(stream, offset);
}

void hr_stream_clear(hr_stream *stream) {
    hr_status_free(stream->failure);
    hr_inflater_free(stream->inflater);
    hr_snappy_blocks_clear(&stream->snappy);
    hr_file_free(stream->file);
    hr_block_unref(stream->block);
    *stream = (hr_stream){0};
}

static hr_status move_window(hr_stream *stream, size_t room) {
    size_t kept = hr_stream_available(stream);
    /* Given back first, the old block may be the new one, and still in the cache. */
    if (kept == 0) {
        hr_block_unref(HR_MOVE(stream->block));
        stream->next = stream->end = NULL;
    }
    hr_block *block;
    HR_TRY_CTX(hr_block_new(stream->memory, kept + room, &block), "%s", hr_file_path(stream->file));
    stream->end = hr_copy_bytes(block->data, stream->next, kept);
    stream->next = block->data;
    hr_block_unref(stream->block);
    stream->block = block;
    return HR_OK;
}

static hr_status read_more(hr_stream *stream, size_t size, size_t *got) {
    if (stream->compression == HR_SNAPPY)
        return hr_snappy_blocks_read(&stream->snappy, stream->end, size, got);
    if (stream->inflater)
        return hr_inflater_read(stream->inflater, stream->end, size, got);
    HR_TRY(hr_file_read(stream->file, stream->end_offset, stream->end, size, got));
    if (*got < size)
        return hr_error(HR_DATA_LOSS, "%s: the file was truncated at offset %jd while open",
                        hr_file_path(stream->file), stream->end_offset + (int64_t)*got);
    return HR_OK;
}

hr_status hr_stream_refill(hr_stream *stream, size_t size) {
    if (stream->failure)
        return hr_status_copy(stream->failure);
    if (stream->end_offset >= stream->limit) {
        stream->is_at_end = true;
        return HR_OK;
    }
    size_t room =
        HR_MIN(size - hr_stream_available(stream), (uint64_t)(stream->limit - stream->end_offset));
    HR_TRY(move_window(stream, room));

    size_t got = 0;
    stream->failure = read_more(stream, room, &got);
    stream->end += got;
    stream->end_offset += (int64_t)got;
    stream->is_at_end = !stream->failure && (got < room || stream->end_offset == stream->limit);
    return HR_OK;
}
