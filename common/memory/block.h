/* Counted bytes from the pool. A block whose bytes point elsewhere keeps those places alive. */
#pragma once

#include <stdint.h>

#include "common/base/object.h"
#include "common/memory/memory.h"

/* This many bytes past the end of a block may be read, which spares SIMD loops a tail. */
#define HR_BLOCK_SLACK 32

typedef struct {
    hr_object object;
    hr_memory *memory;
    size_t size;
    hr_object **kept;
    uint32_t kept_count, kept_capacity;
    char *arena; /* the unused end of the newest block made for hr_block_extend */
    uint32_t arena_left;
    uint32_t depth; /* of the longest chain of kept blocks */
    _Alignas(64) char data[];
} hr_block;

extern const hr_object_type hr_block_type;

/* The bytes are not initialised. */
HR_MUST_USE hr_status hr_block_new(hr_memory *memory, size_t size, hr_block **out);

static inline void hr_block_unref(hr_block *block) {
    hr_object_unref((hr_object *)block);
}
HR_DEFINE_AUTO(hr_block, hr_block_unref)

/* NULL unless the object is a block. */
static inline hr_block *hr_block_cast(hr_object *object) {
    return object && object->type == &hr_block_type ? (hr_block *)(void *)object : NULL;
}

/* These two are for the block's maker, before it is shared. */

/* What `other` keeps alive lives as long as the block, and so do the bytes of an `other` that
 * keeps nothing. Accepts NULL. Repeats are cheap. */
HR_MUST_USE hr_status hr_block_keep(hr_block *block, hr_object *other);

/* `size` more bytes, elsewhere, that live as long as the block. */
HR_MUST_USE hr_status hr_block_extend(hr_block *block, size_t size, char **out);

/* The bytes that a reference to the block holds on to, counted until they reach `enough`. */
size_t hr_block_footprint(const hr_block *block, size_t enough);
