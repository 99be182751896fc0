/* Turning Philox's bits into samples, exactly as TensorFlow does. */
#pragma once

#include "common/random/philox.h"
#include "common/tensor/real.h"

/* TensorFlow sets aside this much of a stream for each sample, as some draws may be rejected. */
#define HR_RANDOM_RESERVE_PER_SAMPLE 256

/* These two are uniform in [0, 1): the bits become the fraction of a number in [1, 2). */
static inline float hr_random_float(hr_random_stream *stream) {
    return hr_float_from_bits(0x3f800000 | (hr_random_next(stream) & 0x7fffff)) - 1.0F;
}

static inline double hr_random_double(hr_random_stream *stream) {
    uint64_t high = hr_random_next(stream) & 0xfffff;
    return (double)(int64_t)(high << 32 | hr_random_next(stream)) * 0x1p-52;
}

/* The same for any floating dtype. */
static inline double hr_random_uniform(hr_dtype dtype, hr_random_stream *stream) {
    if (dtype == HR_FLOAT32)
        return hr_random_float(stream);
    if (dtype == HR_FLOAT64)
        return hr_random_double(stream);
    if (dtype == HR_FLOAT16)
        return (hr_random_next(stream) & 0x3ff) * 0x1p-10;
    return (hr_random_next(stream) & 0x7f) * 0x1p-7;
}

/* Two normal samples by the Box-Muller transform, in single precision unless the dtype is float64.
 */
void hr_random_normal_pair(hr_dtype dtype, hr_random_stream *stream, double pair[2]);

/* Each writes all of `out`. These take any floating dtype. */
void hr_fill_uniform(hr_philox philox, hr_tensor *out);
void hr_fill_normal(hr_philox philox, hr_tensor *out);
void hr_fill_truncated_normal(hr_philox philox, hr_tensor *out);

/* These take integers of 32 or 64 bits. The second draws from [low, low + range), with a `range`
 * that is not 0 and fits the dtype's width. */
void hr_fill_bits(hr_philox philox, hr_tensor *out);
void hr_fill_range(hr_philox philox, uint64_t low, uint64_t range, hr_tensor *out);
