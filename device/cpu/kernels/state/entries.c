#include "device/cpu/kernels/state/entries.h"

#include "common/base/checked.h"
#include "common/base/quick_hash.h"
#include "common/tensor/copy.h"

#define MOST_ENTRIES ((size_t)1 << 31)

static size_t aligned(size_t size) {
    return (size + 7) & ~(size_t)7;
}

void hr_entries_init(hr_entries *self, hr_memory *memory, hr_dtype key_dtype, size_t key_length,
                     hr_dtype value_dtype, size_t value_length) {
    *self =
        (hr_entries){.memory = memory,
                     .key_size = key_length * hr_dtype_size(key_dtype),
                     .value_size = value_length * hr_dtype_size(value_dtype),
                     .string_keys = key_dtype == HR_STRING,
                     .has_owners = key_dtype == HR_STRING || hr_dtype_is_reference(value_dtype)};
    self->value_offset = aligned(self->key_size);
    self->entry_size = self->value_offset + aligned(self->value_size) +
                       (self->has_owners ? sizeof(hr_object *) : 0);
}

static void drop_owner(const hr_entries *self, char *entry) {
    if (self->has_owners)
        hr_object_unref(*hr_entry_owner(self, entry));
}

void hr_entries_clear(hr_entries *self) {
    for (size_t i = 0; i < self->count; i++)
        drop_owner(self, hr_entry_at(self, i));
    hr_block_unref(HR_MOVE(self->buckets));
    hr_block_unref(HR_MOVE(self->entries));
    self->count = self->capacity = 0;
}

bool hr_same_elements(const void *a, const void *b, size_t size, bool strings) {
    if (!strings)
        return size == 8 ? memcmp(a, b, 8) == 0 : memcmp(a, b, size) == 0;
    for (size_t i = 0; i < size / sizeof(hr_string); i++)
        if (!hr_string_equal(((const hr_string *)a)[i], ((const hr_string *)b)[i]))
            return false;
    return true;
}

static inline uint32_t hash_of(const hr_entries *self, const void *key) {
    if (!self->string_keys)
        return (uint32_t)hr_quick_hash((hr_string){key, self->key_size}, 0);
    uint64_t hash = 0;
    for (size_t i = 0; i < self->key_size / sizeof(hr_string); i++)
        hash = hr_quick_hash(((const hr_string *)key)[i], hash);
    return (uint32_t)hash;
}

static hr_bucket *buckets_of(const hr_entries *self) {
    return (hr_bucket *)self->buckets->data;
}

/* The key's bucket, or the free one where it belongs. */
static inline hr_bucket *probe(const hr_entries *self, const void *key, uint32_t hash) {
    for (size_t at = hash;; at++) {
        hr_bucket *bucket = &buckets_of(self)[at & (2 * self->capacity - 1)];
        if (bucket->number == 0 ||
            (bucket->hash == hash && hr_same_elements(hr_entry_at(self, bucket->number - 1), key,
                                                      self->key_size, self->string_keys)))
            return bucket;
    }
}

char *hr_entries_find(const hr_entries *self, const void *key) {
    uint32_t number = self->count > 0 ? probe(self, key, hash_of(self, key))->number : 0;
    return number > 0 ? hr_entry_at(self, number - 1) : NULL;
}

hr_status hr_entries_reserve(hr_entries *self, size_t extra) {
    if (extra <= self->capacity - self->count)
        return HR_OK;
    if (extra > MOST_ENTRIES - self->count)
        return hr_error(HR_RESOURCE_EXHAUSTED, "a table holds at most %zu entries", MOST_ENTRIES);
    size_t capacity = 1;
    while (capacity < self->count + extra)
        capacity *= 2;
    int64_t size;
    HR_TRY(hr_checked_mul((int64_t)capacity, (int64_t)self->entry_size, &size));
    HR_AUTO(hr_block) *entries = NULL;
    HR_AUTO(hr_block) *buckets = NULL;
    HR_TRY(hr_block_new(self->memory, (size_t)size, &entries));
    HR_TRY(hr_block_new(self->memory, 2 * capacity * sizeof(hr_bucket), &buckets));
    memset(buckets->data, 0, buckets->size);
    if (self->count > 0)
        memcpy(entries->data, self->entries->data, self->count * self->entry_size);

    hr_block_unref(self->entries);
    hr_block_unref(self->buckets);
    self->entries = HR_MOVE(entries);
    self->buckets = HR_MOVE(buckets);
    self->capacity = capacity;
    for (uint32_t i = 0; i < self->count; i++) {
        uint32_t hash = hash_of(self, hr_entry_at(self, i));
        *probe(self, hr_entry_at(self, i), hash) = (hr_bucket){hash, i + 1};
    }
    return HR_OK;
}

void hr_entries_put(hr_entries *self, const void *key, const void *value, hr_object *owner) {
    uint32_t hash = hash_of(self, key);
    hr_bucket *bucket = probe(self, key, hash);
    if (bucket->number > 0)
        drop_owner(self, hr_entry_at(self, bucket->number - 1));
    else
        *bucket = (hr_bucket){hash, (uint32_t)++self->count};
    char *entry = hr_entry_at(self, bucket->number - 1);
    hr_copy_run(entry, key, self->key_size);
    hr_copy_run(entry + self->value_offset, value, self->value_size);
    if (self->has_owners)
        *hr_entry_owner(self, entry) = hr_object_ref(owner);
}

/* Buckets that probed past the hole move back into it, so no tombstones are needed. */
static void free_bucket(hr_entries *self, hr_bucket *bucket) {
    hr_bucket *buckets = buckets_of(self);
    size_t mask = 2 * self->capacity - 1, hole = (size_t)(bucket - buckets);
    for (size_t at = (hole + 1) & mask; buckets[at].number > 0; at = (at + 1) & mask) {
        if (((at - buckets[at].hash) & mask) >= ((at - hole) & mask)) {
            buckets[hole] = buckets[at];
            hole = at;
        }
    }
    buckets[hole].number = 0;
}

void hr_entries_remove(hr_entries *self, const void *key) {
    hr_bucket *bucket = self->count > 0 ? probe(self, key, hash_of(self, key)) : NULL;
    if (!bucket || bucket->number == 0)
        return;
    uint32_t number = bucket->number;
    char *entry = hr_entry_at(self, number - 1), *last = hr_entry_at(self, --self->count);
    free_bucket(self, bucket);
    drop_owner(self, entry);
    if (entry != last) {
        probe(self, last, hash_of(self, last))->number = number;
        memcpy(entry, last, self->entry_size);
    }
}
