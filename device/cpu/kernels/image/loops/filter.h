/* The two passes of a separable filter. */
#pragma once

#include "device/cpu/kernels/image/loops/loops.h"
#include "device/cpu/kernels/image/loops/quad.h"

static inline void add_fixed_rows(const float *const *rows, const hr_filter_tap *taps, size_t count,
                                  size_t length, float *restrict sums) {
    for (size_t i = 0; i < length; i++) {
        float sum = sums[i];
        for (size_t row = 0; row < count; row++)
            sum += rows[row][i] * taps[row].weight;
        sums[i] = sum;
    }
}

/* A constant count lets the compiler unroll the inner loop, and vectorise the outer one. */
static void add_rows(const float *const *rows, const hr_filter_tap *taps, size_t count,
                     size_t length, float *restrict sums) {
    if (count == 1)
        add_fixed_rows(rows, taps, 1, length, sums);
    else if (count == 2)
        add_fixed_rows(rows, taps, 2, length, sums);
    else if (count == 3)
        add_fixed_rows(rows, taps, 3, length, sums);
    else
        add_fixed_rows(rows, taps, HR_FILTER_ROWS, length, sums);
}

/* The rows share each tap, and their sums do not wait for one another. */
static void filter_rows(const hr_filter *filter, const float *rows, size_t stride, size_t channels,
                        size_t count, float *out) {
    const size_t length = filter->size * channels;
    const quad zero = {filter->zero, filter->zero, filter->zero, filter->zero};
    for (size_t x = 0; x < filter->size; x++) {
        const hr_filter_tap *taps = filter->taps + x * filter->span;
        const hr_filter_tap *end = taps + filter->counts[x];
        for (size_t channel = 0; channel < channels; channel += 4) {
            quad sums[HR_FILTER_ROWS] = {zero, zero, zero, zero};
            for (const hr_filter_tap *tap = taps; tap < end; tap++) {
                const float *pixel = rows + (size_t)tap->source * channels + channel;
                for (size_t row = 0; row < HR_FILTER_ROWS; row++)
                    sums[row] += load_quad(pixel + row * stride) * tap->weight;
            }
            size_t at = x * channels + channel;
            for (size_t row = 0; row < HR_FILTER_ROWS; row++)
                if (row < count)
                    store_quad(out + row * length + at, sums[row], length - at);
        }
    }
}
