#include "common/base/map.h"

#include "common/base/alloc.h"
#include "common/base/quick_hash.h"

/* The key's entry, or the free one where it belongs. */
static hr_map_entry *probe(const hr_map *map, hr_string key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        hr_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->value || (entry->hash == hash && hr_string_equal(entry->key, key)))
            return entry;
    }
}

void *hr_map_get(const hr_map *map, hr_string key) {
    return map->count > 0 ? probe(map, key, hr_quick_hash(key, 0))->value : NULL;
}

hr_status hr_map_reserve(hr_map *map, size_t extra) {
    if (extra > SIZE_MAX / 4 - map->count)
        return hr_out_of_memory();
    size_t needed = 2 * (map->count + extra);
    if (needed <= map->capacity)
        return HR_OK;
    hr_map grown = {.count = map->count, .capacity = 8};
    while (grown.capacity < needed)
        grown.capacity *= 2;
    HR_TRY(HR_NEW_ARRAY(grown.entries, grown.capacity));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *probe(&grown, map->entries[i].key, map->entries[i].hash) = map->entries[i];
    free(map->entries);
    *map = grown;
    return HR_OK;
}

hr_status hr_map_put(hr_map *map, hr_string key, void *value) {
    HR_TRY(hr_map_reserve(map, 1));
    uint64_t hash = hr_quick_hash(key, 0);
    hr_map_entry *entry = probe(map, key, hash);
    map->count += !entry->value;
    *entry = (hr_map_entry){key, hash, value};
    return HR_OK;
}

void *hr_map_remove(hr_map *map, hr_string key) {
    if (map->count == 0)
        return NULL;
    hr_map_entry *entry = probe(map, key, hr_quick_hash(key, 0));
    void *value = entry->value;
    if (!value)
        return NULL;
    /* Entries that probed past the hole move back into it, so no tombstones are needed. */
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - map->entries[at].hash) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void *hr_map_next(const hr_map *map, size_t *cursor) {
    while (*cursor < map->capacity) {
        void *value = map->entries[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void hr_map_clear(hr_map *map) {
    free(map->entries);
    *map = (hr_map){0};
}
