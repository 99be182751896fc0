/* Compiled once for each instruction set, by a file that defines LOOPS as the name of that set's
 * table and LANES as the floats in one of its registers. */

#include <string.h>

#include "device/cpu/kernels/linear/loops.h"

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

/* Sums stay in registers only if the loops over them are unrolled. */
#define UNROLLED _Pragma("GCC unroll 8")

static inline vector load(const float *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void store(float *to, vector value) {
    memcpy(to, &value, sizeof value);
}

static void tile(const float *const rows[HR_TILE_ROWS], const float *panel, size_t depth,
                 float *out, size_t stride) {
    for (size_t column = 0; column < HR_PANEL_WIDTH; column += 2 * LANES) {
        vector sums[HR_TILE_ROWS][2] = {0};
        for (size_t k = 0; k < depth; k++) {
            const float *factors = panel + k * HR_PANEL_WIDTH + column;
            vector left = load(factors), right = load(factors + LANES);
            UNROLLED for (size_t r = 0; r < HR_TILE_ROWS; r++) {
                sums[r][0] += rows[r][k] * left;
                sums[r][1] += rows[r][k] * right;
            }
        }
        UNROLLED for (size_t r = 0; r < HR_TILE_ROWS; r++) {
            store(out + r * stride + column, sums[r][0]);
            store(out + r * stride + column + LANES, sums[r][1]);
        }
    }
}

static inline void mix_into(const float *restrict pixels, size_t count,
                            const float *restrict matrix, size_t columns, float *restrict out) {
    for (size_t i = 0; i < count; i++, pixels += 3)
        for (size_t c = 0; c < columns; c++)
            out[i * columns + c] = 0 + pixels[0] * matrix[c] + pixels[1] * matrix[columns + c] +
                                   pixels[2] * matrix[2 * columns + c];
}

static void mix_colours(const float *pixels, size_t count, const float *matrix, size_t columns,
                        float *out) {
    if (columns == 1)
        mix_into(pixels, count, matrix, 1, out);
    else
        mix_into(pixels, count, matrix, 3, out);
}

static void filter(const hr_tap *taps, size_t tap_count, size_t period, size_t offset, size_t count,
                   float *out) {
    const hr_tap *end = taps + tap_count;
    for (size_t next = 0; next < count && count >= HR_FILTER_BLOCK; next += HR_FILTER_BLOCK) {
        /* The last block overlaps the one before it, which is cheaper than a tail. */
        size_t first = next + HR_FILTER_BLOCK <= count ? next : count - HR_FILTER_BLOCK;
        size_t phase = first % period;
        vector sums[HR_FILTER_BLOCK / LANES] = {0};
        for (const hr_tap *tap = taps; tap < end; tap++) {
            const float *values = tap->values + offset + first, *weights = tap->weights + phase;
            UNROLLED for (size_t v = 0; v < HR_FILTER_BLOCK / LANES; v++) {
                sums[v] += load(values + v * LANES) * load(weights + v * LANES);
            }
        }
        UNROLLED for (size_t v = 0; v < HR_FILTER_BLOCK / LANES; v++) {
            store(out + first + v * LANES, sums[v]);
        }
    }
    for (size_t i = 0; i < count && count < HR_FILTER_BLOCK; i++) {
        float sum = 0;
        for (const hr_tap *tap = taps; tap < end; tap++)
            sum += tap->values[offset + i] * tap->weights[i];
        out[i] = sum;
    }
}

const hr_linear_loops LOOPS = {tile, mix_colours, filter};
