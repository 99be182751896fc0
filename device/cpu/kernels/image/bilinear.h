/* Bilinear resizing, in two passes: across each source row that is needed, once, and then between
 * two such rows. Both compute a + (b - a) * weight, so the floats are TensorFlow's. */
#pragma once

#include "common/system/simd.h"
#include "common/tensor/tensor.h"

/* How the positions on one axis of the result map to the source. */
typedef struct {
    int64_t source_size, size;
    float scale;
    bool half_pixel_centers;
} hr_resize_axis;

static inline float hr_resize_position(const hr_resize_axis *axis, int64_t index) {
    return axis->half_pixel_centers ? ((float)index + 0.5F) * axis->scale - 0.5F
                                    : (float)index * axis->scale;
}

/* Resizes `images`, a real [batch, height, width, channels] with no empty image, into `out`. */
HR_MUST_USE hr_status hr_resize_bilinear(hr_memory *memory, hr_simd_level simd,
                                         const hr_tensor *images, const hr_resize_axis *rows,
                                         const hr_resize_axis *columns, float *out);

/* The rest is for the variants, and for crops. */

/* A resized row has room for this many floats past its end, which a variant may overwrite. */
#define HR_BILINEAR_SLACK 8

/* The two source positions that a position of the result lies between. */
typedef struct {
    size_t before, after;
    float weight; /* of `after` */
} hr_bilinear_tap;

typedef struct {
    const hr_bilinear_tap *taps; /* one for each pixel, in elements from the start of the row */
    size_t width, channels;
    size_t source_length; /* of a row, in elements */
} hr_bilinear_row;

/* Makes eight elements of a row, four from each of two windows of 16 source bytes. */
typedef struct {
    _Alignas(32) uint8_t picks[8][4]; /* `before` and `after` in the window, as a byte shuffle */
    float weights[8];
    size_t windows[2];
} hr_bilinear_group;

typedef struct {
    void (*across_floats)(const hr_bilinear_row *row, const float *source, float *out);
    /* NULL if bytes are to be made floats first. */
    void (*across_bytes)(const hr_bilinear_group *groups, size_t count, const uint8_t *source,
                         float *out);
    void (*between)(const float *above, const float *below, float weight, size_t count, float *out);
} hr_bilinear_kernels;

extern const hr_bilinear_kernels hr_bilinear_scalar, hr_bilinear_avx2;

const hr_bilinear_kernels *hr_bilinear_kernels_for(hr_simd_level simd);
