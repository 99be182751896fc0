/* JPEG's fast integer inverse DCT (Arai, Agui and Nakajima), on two blocks at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The coefficients of two blocks that lie side by side. */
typedef struct {
    _Alignas(32) int16_t rows[8][16];
} hr_block_pair;

/* Writes 16 samples, from `column` on, to each of 8 rows. `multipliers` are libjpeg's 64 for
 * JDCT_IFAST. Every rounding and overflow is that of libjpeg-turbo on x86-64. */
void hr_idct_pair_avx2(const hr_block_pair *blocks, const int16_t *multipliers,
                       uint8_t *const *rows, size_t column);
