#include "common/wire/rope.h"

#include "common/base/macros.h"
#include "common/wire/varint.h"

/* Below this, a piece of its own costs the transport more than a copy does. */
#define REFER_FROM (4 * HR_KIB)
#define FIRST_SCRATCH ((size_t)96)
#define LARGEST_SCRATCH (256 * HR_KIB)

static hr_rope_piece *pieces_of(hr_rope *rope) {
    return rope->many ? rope->many : rope->few;
}

static void add_piece(hr_rope *rope, const char *data, size_t size, hr_object *owner) {
    if (rope->piece_count == HR_MAX(rope->piece_capacity, HR_COUNT_OF(rope->few))) {
        size_t capacity = 4 * rope->piece_count;
        hr_rope_piece *grown = reallocarray(rope->many, capacity, sizeof *grown);
        if (!grown) {
            rope->failure = hr_out_of_memory();
            return;
        }
        if (!rope->many)
            memcpy(grown, rope->few, sizeof rope->few);
        rope->many = grown;
        rope->piece_capacity = capacity;
    }
    pieces_of(rope)[rope->piece_count++] = (hr_rope_piece){data, size, hr_object_ref(owner)};
    rope->size += size;
}

static void renew_scratch(hr_rope *rope, size_t at_least) {
    size_t usual = rope->scratch ? HR_MIN(4 * rope->scratch->size, LARGEST_SCRATCH) : FIRST_SCRATCH;
    hr_block_unref(HR_MOVE(rope->scratch));
    rope->scratch_used = 0;
    rope->failure = hr_block_new(rope->memory, HR_MAX(usual, at_least), &rope->scratch);
}

void hr_rope_append(hr_rope *rope, const void *data, size_t size) {
    if (rope->failure || size == 0)
        return;
    if (!rope->scratch || size > rope->scratch->size - rope->scratch_used)
        renew_scratch(rope, size);
    if (rope->failure)
        return;
    char *copy = memcpy(rope->scratch->data + rope->scratch_used, data, size);
    rope->scratch_used += size;
    hr_rope_piece *last = rope->piece_count > 0 ? &pieces_of(rope)[rope->piece_count - 1] : NULL;
    if (last && last->owner == &rope->scratch->object && last->data + last->size == copy) {
        last->size += size;
        rope->size += size;
    } else {
        add_piece(rope, copy, size, &rope->scratch->object);
    }
}

void hr_rope_refer(hr_rope *rope, const void *data, size_t size, hr_object *owner) {
    if (size < REFER_FROM || !owner)
        hr_rope_append(rope, data, size);
    else if (!rope->failure)
        add_piece(rope, data, size, owner);
}

void hr_rope_append_varint(hr_rope *rope, uint64_t value) {
    char bytes[HR_MAX_VARINT_SIZE];
    hr_rope_append(rope, bytes, (size_t)(hr_varint_write(bytes, value) - bytes));
}

static void append_tagged(hr_rope *rope, unsigned tag, uint64_t value) {
    char bytes[2 * HR_MAX_VARINT_SIZE];
    char *end = hr_varint_write(hr_varint_write(bytes, tag), value);
    hr_rope_append(rope, bytes, (size_t)(end - bytes));
}

void hr_rope_begin_field(hr_rope *rope, unsigned field, size_t size) {
    append_tagged(rope, HR_WIRE_TAG(field, HR_WIRE_BYTES), size);
}

void hr_rope_append_int_field(hr_rope *rope, unsigned field, uint64_t value) {
    append_tagged(rope, HR_WIRE_TAG(field, HR_WIRE_VARINT), value);
}

hr_status hr_rope_finish(hr_rope *rope) {
    hr_block_unref(HR_MOVE(rope->scratch));
    return HR_MOVE(rope->failure);
}

void hr_rope_flatten(const hr_rope *rope, char *out) {
    const hr_rope_piece *pieces = hr_rope_pieces(rope);
    for (size_t i = 0; i < rope->piece_count; i++)
        out = hr_copy_bytes(out, pieces[i].data, pieces[i].size);
}

void hr_rope_clear(hr_rope *rope) {
    for (size_t i = 0; i < rope->piece_count; i++)
        hr_object_unref(pieces_of(rope)[i].owner);
    free(rope->many);
    hr_status_free(hr_rope_finish(rope));
    *rope = (hr_rope){.memory = rope->memory};
}
