#include <immintrin.h>

#include "device/cpu/kernels/image/idct.h"

#define INLINE static inline __attribute__((always_inline))

/* The transform's factors, in 256ths. */
enum {
    FACTOR_1_082 = 277,
    FACTOR_1_414 = 362,
    FACTOR_1_613 = 413,
    FACTOR_1_848 = 473,
};

#define DESCALE_BITS 5

INLINE __m256i add(__m256i a, __m256i b) {
    return _mm256_add_epi16(a, b);
}

INLINE __m256i subtract(__m256i a, __m256i b) {
    return _mm256_sub_epi16(a, b);
}

/* The high half of a product drops 16 bits: 8 of the factor's, and 2 + 6 that are added here. */
INLINE __m256i scale(__m256i values, int factor) {
    return _mm256_mulhi_epi16(_mm256_slli_epi16(values, 2),
                              _mm256_set1_epi16((short)(factor * 64)));
}

INLINE void transform_even(const __m256i v[8], __m256i even[4]) {
    __m256i sum04 = add(v[0], v[4]), difference04 = subtract(v[0], v[4]), sum26 = add(v[2], v[6]);
    __m256i rotated26 = subtract(scale(subtract(v[2], v[6]), FACTOR_1_414), sum26);
    even[0] = add(sum04, sum26);
    even[1] = add(difference04, rotated26);
    even[2] = subtract(difference04, rotated26);
    even[3] = subtract(sum04, sum26);
}

INLINE void transform_odd(const __m256i v[8], __m256i odd[4]) {
    __m256i sum53 = add(v[5], v[3]), difference53 = subtract(v[5], v[3]);
    __m256i sum17 = add(v[1], v[7]), difference17 = subtract(v[1], v[7]);
    __m256i shared = scale(add(difference53, difference17), FACTOR_1_848);
    /* The factor -2.613 does not fit in 16 bits, so it is applied as -1.613 and -1. */
    __m256i rotated53 = add(subtract(scale(difference53, -FACTOR_1_613), difference53), shared);
    __m256i rotated17 = subtract(shared, scale(difference17, FACTOR_1_082));
    odd[0] = add(sum17, sum53);
    odd[1] = subtract(rotated53, odd[0]);
    odd[2] = subtract(scale(subtract(sum17, sum53), FACTOR_1_414), odd[1]);
    odd[3] = subtract(rotated17, odd[2]);
}

/* One dimension, down the vectors. */
INLINE void transform(__m256i v[8]) {
    __m256i even[4], odd[4];
    transform_even(v, even);
    transform_odd(v, odd);
    for (int i = 0; i < 4; i++) {
        v[i] = add(even[i], odd[i]);
        v[7 - i] = subtract(even[i], odd[i]);
    }
}

/* Three perfect shuffles transpose each block. */
INLINE void transpose(__m256i v[8]) {
    for (int round = 0; round < 3; round++) {
        __m256i mixed[8];
        for (int i = 0; i < 4; i++) {
            mixed[2 * i] = _mm256_unpacklo_epi16(v[i], v[i + 4]);
            mixed[2 * i + 1] = _mm256_unpackhi_epi16(v[i], v[i + 4]);
        }
        for (int i = 0; i < 8; i++)
            v[i] = mixed[i];
    }
}

/* Turns eight columns into bytes, with two rows of each block in each of four vectors. */
INLINE void narrow_and_transpose(const __m256i columns[8], __m256i v[4]) {
    for (int i = 0; i < 4; i++) {
        __m256i bytes = _mm256_packs_epi16(_mm256_srai_epi16(columns[2 * i], DESCALE_BITS),
                                           _mm256_srai_epi16(columns[2 * i + 1], DESCALE_BITS));
        v[i] = _mm256_xor_si256(bytes, _mm256_set1_epi8(INT8_MIN));
    }
    for (int round = 0; round < 3; round++) {
        __m256i mixed[4];
        for (int i = 0; i < 2; i++) {
            mixed[2 * i] = _mm256_unpacklo_epi8(v[i], v[i + 2]);
            mixed[2 * i + 1] = _mm256_unpackhi_epi8(v[i], v[i + 2]);
        }
        for (int i = 0; i < 4; i++)
            v[i] = mixed[i];
    }
}

void hr_idct_pair_avx2(const hr_block_pair *blocks, const int16_t *multipliers,
                       uint8_t *const *rows, size_t column) {
    __m256i v[8], samples[4];
    for (int i = 0; i < 8; i++) {
        __m128i row = _mm_loadu_si128((const __m128i_u *)(multipliers + 8 * i));
        v[i] = _mm256_mullo_epi16(_mm256_load_si256((const __m256i *)blocks->rows[i]),
                                  _mm256_broadcastsi128_si256(row));
    }
    transform(v);
    transpose(v);
    transform(v);
    narrow_and_transpose(v, samples);
    for (int i = 0; i < 4; i++) {
        __m256i two_rows = _mm256_permute4x64_epi64(samples[i], _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu2_m128i((__m128i_u *)(rows[2 * i + 1] + column),
                             (__m128i_u *)(rows[2 * i] + column), two_rows);
    }
}
