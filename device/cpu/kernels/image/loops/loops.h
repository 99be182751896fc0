/* The inner loops of the ops that filter, warp and recolour images.
 *
 * They are written once, without branches, and compiled for each instruction set. Each does its
 * arithmetic in TensorFlow's order, as pipelines often truncate the results to bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/system/simd.h"

/* Pixels are handled four channels at a time, so a source must be readable this many floats past
 * its end. */
#define HR_PIXEL_SLACK 4

/* The most rows that are filtered or added at once. */
#define HR_FILTER_ROWS 4

/* The most pixels that are warped at once. */
#define HR_WARP_RUN 256

/* A warp's source has this many pixels of the fill value on each side. */
#define HR_WARP_BORDER 2

typedef struct {
    int32_t source;
    float weight;
} hr_filter_tap;

/* Each position on an axis of the result, as a weighted sum of positions in the source. */
typedef struct {
    size_t size, span;
    size_t *counts;      /* of the taps in use, for each position */
    hr_filter_tap *taps; /* `span` for each position; their sources rise by 0 or 1 */
    float zero;          /* what each sum starts from, which decides the sign of a zero */
} hr_filter;

typedef enum {
    HR_FILL_CONSTANT,
    HR_FILL_REFLECT,
    HR_FILL_WRAP,
    HR_FILL_NEAREST
} hr_fill_mode;

typedef struct {
    const float *transform; /* the first 8 elements of a 3 x 3 matrix, from result to source */
    hr_fill_mode fill_mode;
    float fill;
    int32_t height, width; /* of the source, without its border */
    size_t channels;
} hr_warp;

/* Part of a row of a warp's result. */
typedef struct {
    int32_t row, column, count;
} hr_warp_run;

/* Loops over pixels of three channels. `out` and `in` do not overlap. */
typedef void hr_colour_loop(const void *restrict in, float amount, size_t count,
                            void *restrict out);

typedef struct {
    /* Adds `count` weighted rows to `sums`, one after another. */
    void (*add_rows)(const float *const *rows, const hr_filter_tap *taps, size_t count,
                     size_t length, float *restrict sums);
    /* Filters HR_FILTER_ROWS rows, `stride` apart, and writes the first `count` side by side. */
    void (*filter_rows)(const hr_filter *filter, const float *rows, size_t stride, size_t channels,
                        size_t count, float *out);

    /* Gives the offset of each nearest pixel in the bordered source. */
    void (*warp_nearest)(const hr_warp *warp, hr_warp_run run, size_t pixel_size,
                         uint64_t *offsets);
    void (*warp_bilinear)(const hr_warp *warp, hr_warp_run run, const float *bordered, float *out);

    hr_colour_loop *turn_hue; /* by at most one turn */
    hr_colour_loop *scale_saturation;
    hr_colour_loop *rgb_to_hsv, *hsv_to_rgb;
    hr_colour_loop *rgb_to_hsv_doubles, *hsv_to_rgb_doubles;
} hr_image_loops;

extern const hr_image_loops hr_image_loops_plain, hr_image_loops_avx2;

static inline const hr_image_loops *hr_image_loops_for(hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return &hr_image_loops_avx2;
#endif
    (void)level;
    return &hr_image_loops_plain;
}
