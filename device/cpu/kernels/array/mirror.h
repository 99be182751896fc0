/* Reversing a row of three-byte pixels, which is what flipping an RGB image comes to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/system/simd.h"

/* The rows do not overlap. Nothing outside them is touched. */
typedef void hr_mirror_fn(uint8_t *to, const uint8_t *from, size_t pixels);

hr_mirror_fn hr_mirror_rgb_c, hr_mirror_rgb_avx2;

hr_mirror_fn *hr_mirror_rgb_for(hr_simd_level level);
