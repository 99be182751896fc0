/* What the variants of the transform are given. */
#pragma once

#include "device/cpu/kernels/audio/fft.h"

typedef struct {
    double re, im;
} hr_fft_factor;

typedef struct {
    size_t length;
    bool halved; /* a real line of even length is transformed as half as many complex numbers */
    size_t size; /* of the complex transform */
    /* What the butterflies run on: `size` if it has no prime factor above 5. Any other transform
     * becomes a longer convolution with a chirp (Bluestein, 1970). */
    size_t padded;
    hr_fft_factor *roots;    /* the `padded` roots of unity, clockwise */
    hr_fft_factor *halving;  /* the first size + 1 of the `length` roots, if halved */
    hr_fft_factor *chirp;    /* `size` of them, or NULL */
    hr_fft_factor *response; /* the convolution's `padded` frequencies, divided by their number */
} hr_fft_plan;

typedef struct {
    size_t lanes;
    /* Transforms up to `lanes` lines, from line `first` on. `scratch` is aligned, and has room for
     * 2 * (padded + 1) complex numbers in each lane. */
    void (*run)(const hr_fft_plan *plan, const hr_fft_lines *lines, size_t first, void *scratch);
} hr_fft_variant;

extern const hr_fft_variant hr_fft_plain_floats, hr_fft_plain_doubles;
extern const hr_fft_variant hr_fft_avx2_floats, hr_fft_avx2_doubles;
