/* Discrete Fourier transforms of any length, in float32 or float64.
 *
 * Audio comes as many short frames, so each vector lane transforms a line of its own. That needs no
 * shuffles, and a line's bits do not depend on its neighbours or on the number of lanes. */
#pragma once

#include <pthread.h>

#include "common/system/simd.h"
#include "device/op.h"

/* The inverses divide by the length. A real line has length / 2 + 1 complex frequencies. */
typedef enum {
    HR_FFT_FORWARD,
    HR_FFT_INVERSE,
    HR_FFT_FROM_REAL,
    HR_FFT_TO_REAL
} hr_fft_kind;

typedef struct {
    hr_fft_kind kind;
    bool doubles;
    size_t length, count; /* of a line, which is not empty, and of the lines */
    const void *in;
    void *out;                /* may be `in`, if each line takes its own place */
    size_t in_line, out_line; /* from one line to the next, in elements */
    size_t step;              /* from one element to the next; 1 for the real kinds */
} hr_fft_lines;

#define HR_FFT_CACHED_PLANS 8

/* The plans that a node used last. Threads may share it. */
typedef struct {
    hr_simd_level simd;
    pthread_mutex_t lock;
    hr_block *plans[HR_FFT_CACHED_PLANS];
    size_t oldest;
} hr_fft;

void hr_fft_init(hr_fft *fft, hr_simd_level simd);
void hr_fft_clear(hr_fft *fft);

HR_MUST_USE hr_status hr_fft_run(hr_fft *fft, const hr_run_context *context,
                                 const hr_fft_lines *lines);
