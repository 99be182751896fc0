/* A hash for tables in memory. Its values may change between versions. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"

static inline uint64_t hr_quick_hash_word(uint64_t word, uint64_t seed) {
    __uint128_t product = (__uint128_t)(seed ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Loads overlap at the end, so that none has a variable size. */
static inline uint64_t hr_quick_hash(hr_string bytes, uint64_t seed) {
    const unsigned char *data = (const unsigned char *)bytes.data;
    size_t size = bytes.size;
    uint64_t hash = seed + size * 0xff51afd7ed558ccd, word = 0;
    if (size >= 8) {
        for (size_t at = 0; at < size - 8; at += 8) {
            memcpy(&word, data + at, 8);
            hash = hr_quick_hash_word(word, hash);
        }
        memcpy(&word, data + size - 8, 8);
    } else if (size >= 4) {
        uint32_t low, high;
        memcpy(&low, data, 4);
        memcpy(&high, data + size - 4, 4);
        word = (uint64_t)high << 32 | low;
    } else if (size > 0) {
        word = (uint64_t)data[size - 1] << 16 | (uint64_t)data[size / 2] << 8 | data[0];
    }
    return hr_quick_hash_word(word, hash);
}
