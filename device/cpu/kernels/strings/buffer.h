/* Room for a result whose size is not known beforehand. Unlike hr_text, it grows in the pool. */
#pragma once

#include "common/base/macros.h"
#include "common/base/string.h"
#include "common/memory/block.h"

/* Start with `{.memory = ...}`. The data is aligned for any dtype. */
typedef struct {
    hr_memory *memory;
    hr_block *block;
    size_t size;
} hr_buffer;

HR_MUST_USE hr_status hr_buffer_grow(hr_buffer *buffer, size_t extra);

/* Makes room for `extra` bytes at hr_buffer_end. The caller adds what it writes to the size. */
HR_MUST_USE static inline hr_status hr_buffer_reserve(hr_buffer *buffer, size_t extra) {
    if (HR_LIKELY(buffer->block && buffer->block->size - buffer->size >= extra))
        return HR_OK;
    return hr_buffer_grow(buffer, extra);
}

static inline char *hr_buffer_end(const hr_buffer *buffer) {
    return buffer->block->data + buffer->size;
}

HR_MUST_USE static inline hr_status hr_buffer_append(hr_buffer *buffer, const void *data,
                                                     size_t size) {
    HR_TRY(hr_buffer_reserve(buffer, size));
    hr_copy_bytes(hr_buffer_end(buffer), data, size);
    buffer->size += size;
    return HR_OK;
}

static inline hr_string hr_buffer_contents(const hr_buffer *buffer) {
    return (hr_string){buffer->block ? buffer->block->data : "", buffer->size};
}

static inline void hr_buffer_clear(hr_buffer *buffer) {
    hr_block_unref(HR_MOVE(buffer->block));
    buffer->size = 0;
}
