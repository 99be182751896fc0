/* The float32 loops of matrix products and convolutions. Each result starts at zero and takes its
 * products in order, rounding each, so its bits depend on neither tiling nor instruction set. */
#pragma once

#include <stddef.h>

#include "common/system/simd.h"

/* A tile's sums and one row of its panel fill AVX2's registers. */
#define HR_TILE_ROWS 6
#define HR_PANEL_WIDTH 16

/* How many results `filter` works on at once. */
#define HR_FILTER_BLOCK 32

typedef struct {
    const float *values;
    /* They repeat with the filter's period, and go on for HR_FILTER_BLOCK past the first. */
    const float *weights;
} hr_tap;

typedef struct {
    /* out[r * stride + c] = sum over k < depth of rows[r][k] * panel[k * HR_PANEL_WIDTH + c] */
    void (*tile)(const float *const rows[HR_TILE_ROWS], const float *panel, size_t depth,
                 float *out, size_t stride);
    /* [count, 3] times [3, 1] or [3, 3]: a change of colour space. */
    void (*mix_colours)(const float *pixels, size_t count, const float *matrix, size_t columns,
                        float *out);
    /* out[i] = sum over the taps of values[offset + i] * weights[i % period] */
    void (*filter)(const hr_tap *taps, size_t tap_count, size_t period, size_t offset, size_t count,
                   float *out);
} hr_linear_loops;

extern const hr_linear_loops hr_linear_loops_plain, hr_linear_loops_avx2;

const hr_linear_loops *hr_linear_loops_for(hr_simd_level level);
