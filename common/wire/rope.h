/* A message in pieces: small ones are copied together, and large ones stay where they are. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"
#include "common/memory/block.h"

typedef struct {
    const char *data;
    size_t size;
    hr_object *owner; /* the rope holds a reference */
} hr_rope_piece;

/* Start with `{.memory = ...}`. Appending cannot fail; a failure shows in hr_rope_finish. */
typedef struct {
    hr_memory *memory;
    size_t size;
    size_t piece_count, piece_capacity;
    hr_rope_piece *many; /* the pieces, once they outgrow `few` */
    hr_rope_piece few[2];
    hr_block *scratch; /* where copies go; the rope holds a reference */
    size_t scratch_used;
    hr_status failure;
} hr_rope;

static inline const hr_rope_piece *hr_rope_pieces(const hr_rope *rope) {
    return rope->many ? rope->many : rope->few;
}

/* Appends a copy. */
void hr_rope_append(hr_rope *rope, const void *data, size_t size);

/* Appends bytes that `owner` keeps alive, without a copy if they are many. */
void hr_rope_refer(hr_rope *rope, const void *data, size_t size, hr_object *owner);

void hr_rope_append_varint(hr_rope *rope, uint64_t value);

/* The tag and the length of a length-delimited field. */
void hr_rope_begin_field(hr_rope *rope, unsigned field, size_t size);
void hr_rope_append_int_field(hr_rope *rope, unsigned field, uint64_t value);

/* Call it after the last append. */
HR_MUST_USE hr_status hr_rope_finish(hr_rope *rope);

/* Writes all rope->size bytes to `out`. */
void hr_rope_flatten(const hr_rope *rope, char *out);

/* Leaves it empty, and ready for use. */
void hr_rope_clear(hr_rope *rope);
