#include <immintrin.h>

#include "device/cpu/kernels/array/mirror.h"

/* One shuffle turns five pixels around. Wider vectors would need two more to cross their lanes.
 * The sixteenth byte belongs to a sixth pixel, on both sides, and is written again with that. */
void hr_mirror_rgb_avx2(uint8_t *to, const uint8_t *from, size_t pixels) {
    const __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
#pragma GCC unroll 4
    for (; pixels > 5; pixels -= 5, to += 15) {
        __m128i last = _mm_loadu_si128((const void *)(from + 3 * pixels - 16));
        _mm_storeu_si128((void *)to, _mm_shuffle_epi8(last, order));
    }
    hr_mirror_rgb_c(to, from, pixels);
}
