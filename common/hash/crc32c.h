/* The Castagnoli checksum. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/system/simd.h"

/* The checksum of the bytes that gave `crc`, followed by these. That of no bytes is 0. */
typedef uint32_t hr_crc32c_function(uint32_t crc, const void *data, size_t size);

/* Hot loops ask once, and keep the function. */
hr_crc32c_function *hr_crc32c_for(hr_simd_level level);

/* The form in which TensorFlow's files store a checksum. */
static inline uint32_t hr_crc32c_mask(uint32_t crc) {
    return ((crc >> 15) | (crc << 17)) + 0xa282ead8U;
}
