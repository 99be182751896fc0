/* Floats to integers. C leaves values out of range undefined; these give what TensorFlow's vector
 * code gives on x86. They are macros so that a float32 is not widened on the way. */
#pragma once

#include <stdint.h>

#include "common/base/macros.h"

#define TO_INT32(x) ((((x) >= -0x1p31F) & ((x) < 0x1p31F)) ? (int32_t)(x) : INT32_MIN)
#define TO_INT64(x) ((((x) >= -0x1p63F) & ((x) < 0x1p63F)) ? (int64_t)(x) : INT64_MIN)
#define TO_UINT32(x) ((((x) >= 0x1p31F) & ((x) < 0x1p32F)) ? (uint32_t)(x) : (uint32_t)TO_INT32(x))
#define TO_UINT64(x) ((((x) >= 0x1p63F) & ((x) < 0x1p64F)) ? (uint64_t)(x) : (uint64_t)TO_INT64(x))

static inline int32_t hr_saturate(int32_t value, int32_t low, int32_t high) {
    value = HR_MAX(value, low);
    return HR_MIN(value, high);
}
