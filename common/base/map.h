/* A hash table from byte strings to pointers. It owns neither: a key usually lies in its value. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"

typedef struct {
    hr_string key;
    uint64_t hash;
    void *value; /* NULL in a free entry */
} hr_map_entry;

/* All zeroes is empty. */
typedef struct {
    hr_map_entry *entries;
    size_t count, capacity;
} hr_map;

/* The key for an id. Like any key, *id must stay where it is while it is in a map. */
static inline hr_string hr_id_key(const int64_t *id) {
    return (hr_string){(const char *)id, sizeof *id};
}

/* NULL if the key is absent. */
void *hr_map_get(const hr_map *map, hr_string key);

/* Adds or replaces. `value` is not NULL. Cannot fail after hr_map_reserve. */
HR_MUST_USE hr_status hr_map_put(hr_map *map, hr_string key, void *value);
HR_MUST_USE hr_status hr_map_reserve(hr_map *map, size_t extra);

/* Returns the value that was there, or NULL. */
void *hr_map_remove(hr_map *map, hr_string key);

/* Walks the values from *cursor = 0 until it returns NULL. The map must not change meanwhile. */
void *hr_map_next(const hr_map *map, size_t *cursor);

void hr_map_clear(hr_map *map);
