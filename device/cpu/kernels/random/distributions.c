#include "device/cpu/kernels/random/distributions.h"

#include <math.h>

#include "common/base/macros.h"

#define SMALLEST_UNIFORM 1e-7 /* keeps the logarithm finite */
#define TRUNCATION 2.0        /* in standard deviations */

void hr_fill_uniform(hr_philox philox, hr_tensor *out) {
    hr_random_stream stream = {.philox = philox};
    hr_dtype dtype = out->dtype;
    void *data = hr_tensor_mutable(out);
    for (int64_t i = 0, count = out->count; i < count; i++)
        hr_store_real(dtype, data, i, hr_random_uniform(dtype, &stream));
}

void hr_random_normal_pair(hr_dtype dtype, hr_random_stream *stream, double pair[2]) {
    if (dtype == HR_FLOAT64) {
        double radius = sqrt(-2.0 * log(fmax(hr_random_double(stream), SMALLEST_UNIFORM)));
        sincos(2 * M_PI * hr_random_double(stream), &pair[0], &pair[1]);
        pair[0] *= radius;
        pair[1] *= radius;
        return;
    }
    float radius = sqrtf(-2.0F * logf(fmaxf(hr_random_float(stream), (float)SMALLEST_UNIFORM)));
    float sine, cosine;
    sincosf((float)(2 * M_PI * hr_random_float(stream)), &sine, &cosine);
    pair[0] = sine * radius;
    pair[1] = cosine * radius;
}

/* Writes elements [begin, end) with the stream's normal samples that are smaller than `bound`. */
static void fill_bounded_normal(hr_philox philox, double bound, int64_t begin, int64_t end,
                                hr_tensor *out) {
    hr_random_stream stream = {.philox = philox};
    void *data = hr_tensor_mutable(out);
    for (int64_t i = begin; i < end;) {
        double pair[2];
        hr_random_normal_pair(out->dtype, &stream, pair);
        for (int which = 0; which < 2 && i < end; which++)
            if (fabs(pair[which]) < bound)
                hr_store_real(out->dtype, data, i++, pair[which]);
    }
}

void hr_fill_normal(hr_philox philox, hr_tensor *out) {
    fill_bounded_normal(philox, INFINITY, 0, out->count, out);
}

/* Each 128 bits' worth of samples draws on a stretch of its own. */
void hr_fill_truncated_normal(hr_philox philox, hr_tensor *out) {
    int64_t step = out->dtype == HR_FLOAT64 ? 2 : 4;
    for (int64_t i = 0; i < out->count; i += step) {
        fill_bounded_normal(philox, TRUNCATION, i, HR_MIN(i + step, out->count), out);
        hr_philox_skip(&philox, (uint64_t)step * HR_RANDOM_RESERVE_PER_SAMPLE / 4);
    }
}

void hr_fill_bits(hr_philox philox, hr_tensor *out) {
    char *data = hr_tensor_mutable(out);
    size_t size = hr_tensor_bytes(out);
    for (size_t done = 0; done < size; done += 16) {
        uint32_t group[4];
        hr_philox_next(&philox, group);
        memcpy(data + done, group, HR_MIN(sizeof group, size - done));
    }
}

void hr_fill_range(hr_philox philox, uint64_t low, uint64_t range, hr_tensor *out) {
    hr_fill_bits(philox, out);
    if (hr_dtype_size(out->dtype) == sizeof(uint32_t)) {
        uint32_t *values = hr_tensor_mutable(out);
        for (int64_t i = 0; i < out->count; i++)
            values[i] = (uint32_t)low + values[i] % (uint32_t)range;
    } else {
        uint64_t *values = hr_tensor_mutable(out);
        for (int64_t i = 0; i < out->count; i++)
            values[i] = low + values[i] % range;
    }
}
