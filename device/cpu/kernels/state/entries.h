/* The hash table inside a lookup table. It has no lock, and lies in pooled memory.
 *
 * Entries are packed side by side in no particular order: a key, its value and, if either has
 * strings, their owner. An index of hashes leads to them, so a miss seldom touches one. */
#pragma once

#include "common/tensor/tensor.h"

typedef struct {
    uint32_t hash;
    uint32_t number; /* of the entry, from 1; 0 in a free bucket */
} hr_bucket;

typedef struct {
    hr_memory *memory;
    size_t key_size, value_size; /* in bytes */
    bool string_keys, has_owners;
    size_t value_offset, entry_size;
    size_t count, capacity; /* there are twice as many buckets */
    hr_block *buckets, *entries;
} hr_entries;

void hr_entries_init(hr_entries *self, hr_memory *memory, hr_dtype key_dtype, size_t key_length,
                     hr_dtype value_dtype, size_t value_length);

/* Leaves it empty, and ready for use. */
void hr_entries_clear(hr_entries *self);

/* An entry begins with its key. */
static inline char *hr_entry_at(const hr_entries *self, size_t index) {
    return self->entries->data + index * self->entry_size;
}

static inline hr_object **hr_entry_owner(const hr_entries *self, char *entry) {
    return (hr_object **)(entry + self->entry_size) - 1;
}

/* Compares keys or values, of `size` bytes. */
bool hr_same_elements(const void *a, const void *b, size_t size, bool strings);

/* The key's entry, or NULL. */
char *hr_entries_find(const hr_entries *self, const void *key);

HR_MUST_USE hr_status hr_entries_reserve(hr_entries *self, size_t extra);

/* Adds or replaces, in room that was reserved. Takes a new reference to the strings' owner. */
void hr_entries_put(hr_entries *self, const void *key, const void *value, hr_object *owner);

void hr_entries_remove(hr_entries *self, const void *key);
