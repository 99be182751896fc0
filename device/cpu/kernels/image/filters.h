/* The weights of each way to resample an axis. Each filter lies in *storage, which the caller owns.
 */
#pragma once

#include "device/cpu/kernels/image/bilinear.h"
#include "device/cpu/kernels/image/resample.h"

HR_MUST_USE hr_status hr_bicubic_filter(hr_memory *memory, const hr_resize_axis *axis,
                                        hr_filter *out, hr_block **storage);

/* Weighs each source position by how much of it is covered. The weights add up to the scale. */
HR_MUST_USE hr_status hr_area_filter(hr_memory *memory, const hr_resize_axis *axis, hr_filter *out,
                                     hr_block **storage);

typedef struct {
    const char *name;
    float radius;
    float (*weigh)(float distance, float radius);
} hr_sampling_kernel;

/* NULL if there is none of that name, in any case of letters. */
const hr_sampling_kernel *hr_sampling_kernel_named(hr_string name);

typedef struct {
    const hr_sampling_kernel *kernel;
    bool antialias; /* widens the kernel when shrinking */
    bool finite;    /* the source holds no infinity or NaN, so weights of 0 can be left out */
    int64_t source_size, size;
    float scale, shift; /* from the source to the result; the scale is positive */
} hr_sampled_axis;

HR_MUST_USE hr_status hr_sampling_filter(hr_memory *memory, const hr_sampled_axis *axis,
                                         hr_filter *out, hr_block **storage);
