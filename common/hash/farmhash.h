/* FarmHash's Fingerprint64, which decides TensorFlow's hash buckets. Short strings are inlined. */
#pragma once

#include "common/base/string.h"
#include "common/base/unaligned.h"

#define HR_FARM_K0 0xc3a5c85c97cb3127
#define HR_FARM_K1 0xb492b66fbe98f273
#define HR_FARM_K2 0x9ae16a3b2f90404f

static inline uint64_t hr_farm_rotate(uint64_t value, int right) {
    return value >> right | value << (64 - right);
}

static inline uint64_t hr_farm_fold(uint64_t value) {
    return value ^ value >> 47;
}

static inline uint64_t hr_farm_merge(uint64_t first, uint64_t second, uint64_t factor) {
    return hr_farm_fold((second ^ hr_farm_fold((first ^ second) * factor)) * factor) * factor;
}

/* For more than 16 bytes. */
uint64_t hr_fingerprint64_long(hr_string string);

static inline uint64_t hr_fingerprint64(hr_string string) {
    const uint8_t *bytes = (const uint8_t *)string.data;
    uint64_t size = string.size, factor = HR_FARM_K2 + 2 * size;
    if (size > 16)
        return hr_fingerprint64_long(string);
    if (size >= 8) {
        uint64_t head = hr_load64(bytes) + HR_FARM_K2, tail = hr_load64(bytes + size - 8);
        return hr_farm_merge(hr_farm_rotate(tail, 37) * factor + head,
                             (hr_farm_rotate(head, 25) + tail) * factor, factor);
    }
    if (size == 0)
        return HR_FARM_K2;
    if (size >= 4)
        return hr_farm_merge(size + ((uint64_t)hr_load32(bytes) << 3), hr_load32(bytes + size - 4),
                             factor);
    uint64_t head = bytes[0] + ((uint64_t)bytes[size / 2] << 8);
    uint64_t tail = size + ((uint64_t)bytes[size - 1] << 2);
    return hr_farm_fold(head * HR_FARM_K2 ^ tail * HR_FARM_K0) * HR_FARM_K2;
}
