#include <immintrin.h>

#include "device/cpu/kernels/image/bilinear.h"

static inline __m256 interpolate(__m256 from, __m256 to, __m256 weight) {
    return _mm256_add_ps(from, _mm256_mul_ps(_mm256_sub_ps(to, from), weight));
}

/* Two pixels at a time, four channels of each. Where a pixel has fewer left, the extra lanes spill
 * into the next pixel, so channels go from last to first and that pixel's own store comes later. */
static void across_floats(const hr_bilinear_row *row, const float *source, float *out) {
    size_t channels = row->channels, padded = (channels + 3) / 4 * 4, x = 0;
    for (; x + 1 < row->width && row->taps[x + 1].after + padded <= row->source_length; x += 2) {
        const hr_bilinear_tap *first = &row->taps[x], *second = first + 1;
        __m256 weight = _mm256_set_m128(_mm_set1_ps(second->weight), _mm_set1_ps(first->weight));
        for (size_t end = padded; end > 0; end -= 4) {
            const float *from = source + end - 4;
            float *to = out + x * channels + end - 4;
            __m256 before = _mm256_loadu2_m128(from + second->before, from + first->before);
            __m256 after = _mm256_loadu2_m128(from + second->after, from + first->after);
            __m256 result = interpolate(before, after, weight);
            _mm_storeu_ps(to, _mm256_castps256_ps128(result));
            _mm_storeu_ps(to + channels, _mm256_extractf128_ps(result, 1));
        }
    }
    hr_bilinear_row rest = *row;
    rest.taps += x;
    rest.width -= x;
    hr_bilinear_scalar.across_floats(&rest, source, out + x * channels);
}

/* The difference of two bytes is exact as an integer and as a float, so it can be taken first. */
static void across_bytes(const hr_bilinear_group *groups, size_t count, const uint8_t *source,
                         float *out) {
    const __m256i low_half = _mm256_set1_epi32(0xffff), minus_plus = _mm256_set1_epi32(0x1ffff);
    for (const hr_bilinear_group *group = groups; group < groups + count; group++, out += 8) {
        __m256i windows = _mm256_loadu2_m128i((const __m128i_u *)(source + group->windows[1]),
                                              (const __m128i_u *)(source + group->windows[0]));
        __m256i pairs =
            _mm256_shuffle_epi8(windows, _mm256_load_si256((const __m256i *)group->picks));
        __m256 before = _mm256_cvtepi32_ps(_mm256_and_si256(pairs, low_half));
        __m256 rise = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, minus_plus));
        __m256 weights = _mm256_load_ps(group->weights);
        _mm256_storeu_ps(out, _mm256_add_ps(before, _mm256_mul_ps(rise, weights)));
    }
}

static void between(const float *above, const float *below, float weight, size_t count,
                    float *out) {
    __m256 weights = _mm256_set1_ps(weight);
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(
            out + i, interpolate(_mm256_loadu_ps(above + i), _mm256_loadu_ps(below + i), weights));
    hr_bilinear_scalar.between(above + i, below + i, weight, count - i, out + i);
}

const hr_bilinear_kernels hr_bilinear_avx2 = {
    .across_floats = across_floats, .across_bytes = across_bytes, .between = between};
