/* Runs of varints, as in a packed list of integers. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"
#include "common/system/simd.h"

typedef struct {
    /* How many varints end in the run. */
    size_t (*count)(hr_string run);
    /* Writes at most that many values. False if one is too long or cut off. The 7 bytes before the
     * run must be readable, as they are wherever it follows the headers of an Example. */
    bool (*decode)(hr_string run, int64_t *out);
} hr_varint_kernels;

hr_varint_kernels hr_varint_kernels_for(hr_simd_level level);

size_t hr_varints_count_c(hr_string run);
size_t hr_varints_count_avx2(hr_string run);
bool hr_varints_decode_c(hr_string run, int64_t *out);
bool hr_varints_decode_avx2(hr_string run, int64_t *out);
