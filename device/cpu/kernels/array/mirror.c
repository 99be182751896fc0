#include "device/cpu/kernels/array/mirror.h"

#include <string.h>

#include "common/base/macros.h"

void hr_mirror_rgb_c(uint8_t *to, const uint8_t *from, size_t pixels) {
    for (; pixels > 0; pixels--, to += 3)
        memcpy(to, from + 3 * (pixels - 1), 3);
}

hr_mirror_fn *hr_mirror_rgb_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return hr_mirror_rgb_avx2;
#endif
    return hr_mirror_rgb_c;
}
