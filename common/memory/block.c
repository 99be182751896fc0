#include "common/memory/block.h"

#include "common/base/alloc.h"
#include "common/base/macros.h"

/* Interleaved inputs take turns, so a repeat is looked for among several recent entries. */
enum {
    RECENT_KEPT = 8,
    MAX_DEPTH = 8
};

static size_t allocation_size(size_t size) {
    return sizeof(hr_block) + size + HR_BLOCK_SLACK;
}

static void destroy(hr_object *object) {
    hr_block *block = hr_block_cast(object);
    for (uint32_t i = 0; i < block->kept_count; i++)
        hr_object_unref(block->kept[i]);
    if (block->kept)
        hr_memory_give(block->memory, block->kept, block->kept_capacity * sizeof *block->kept);
    hr_memory_give(block->memory, block, allocation_size(block->size));
}

const hr_object_type hr_block_type = {.name = "block", .destroy = destroy};

hr_status hr_block_new(hr_memory *memory, size_t size, hr_block **out) {
    void *bytes;
    HR_TRY(hr_memory_take(memory, size < SIZE_MAX / 2 ? allocation_size(size) : size, &bytes));
    hr_block *block = bytes;
    *block = (hr_block){.memory = memory, .size = size};
    hr_object_init(&block->object, &hr_block_type);
    *out = block;
    return HR_OK;
}

static hr_status grow_kept(hr_block *block) {
    uint32_t capacity = HR_MAX(2 * block->kept_capacity, 8);
    if (capacity <= block->kept_capacity)
        return hr_out_of_memory();
    void *kept;
    HR_TRY(hr_memory_take(block->memory, capacity * sizeof *block->kept, &kept));
    if (block->kept) {
        memcpy(kept, block->kept, block->kept_count * sizeof *block->kept);
        hr_memory_give(block->memory, block->kept, block->kept_capacity * sizeof *block->kept);
    }
    block->kept = kept;
    block->kept_capacity = capacity;
    return HR_OK;
}

hr_status hr_block_keep(hr_block *block, hr_object *other) {
    if (!other || other == &block->object)
        return HR_OK;
    for (uint32_t back = 1; back <= HR_MIN(block->kept_count, RECENT_KEPT); back++)
        if (block->kept[block->kept_count - back] == other)
            return HR_OK;

    const hr_block *inner = hr_block_cast(other);
    if (inner && inner->depth >= MAX_DEPTH) {
        /* A loop that builds on its last result would otherwise keep every earlier one. */
        for (uint32_t i = 0; i < inner->kept_count; i++)
            HR_TRY(hr_block_keep(block, inner->kept[i]));
        return HR_OK;
    }
    if (block->kept_count == block->kept_capacity)
        HR_TRY(grow_kept(block));
    block->kept[block->kept_count++] = hr_object_ref(other);
    block->depth = HR_MAX(block->depth, (inner ? inner->depth : 0) + 1);
    return HR_OK;
}

hr_status hr_block_extend(hr_block *block, size_t size, char **out) {
    if (size > block->arena_left || !block->arena) {
        /* Many small requests share arenas that double, up to 64 KiB. */
        size_t usual = block->arena ? (size_t)256 << HR_MIN(block->kept_count, 8) : 0;
        HR_AUTO(hr_block) *arena = NULL;
        HR_TRY(hr_block_new(block->memory, HR_MAX(size, usual), &arena));
        HR_TRY(hr_block_keep(block, &arena->object));
        block->arena = arena->data + size;
        block->arena_left = (uint32_t)(arena->size - size);
        *out = arena->data;
        return HR_OK;
    }
    *out = block->arena;
    block->arena += size;
    block->arena_left -= (uint32_t)size;
    return HR_OK;
}

size_t hr_block_footprint(const hr_block *block, size_t enough) {
    size_t total = sizeof *block + block->size;
    for (uint32_t i = 0; i < block->kept_count && total < enough; i++) {
        const hr_block *inner = hr_block_cast(block->kept[i]);
        if (inner)
            total += hr_block_footprint(inner, enough - total);
    }
    return total;
}
