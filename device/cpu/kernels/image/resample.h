/* Resizing with a separable filter. The order of the two passes shows in the last bits, so each op
 * takes the one that TensorFlow's does. */
#pragma once

#include "device/cpu/kernels/image/loops/loops.h"
#include "device/op.h"

/* Leaves the counts and the taps for the caller to write. They lie in *storage, which it owns. */
HR_MUST_USE hr_status hr_filter_new(hr_memory *memory, int64_t size, int64_t span, float zero,
                                    hr_filter *out, hr_block **storage);

/* Both take real [batch, height, width, channels] with no empty image. */

HR_MUST_USE hr_status hr_resample_down_first(const hr_run_context *context, hr_simd_level simd,
                                             const hr_tensor *images, const hr_filter *rows,
                                             const hr_filter *columns, float *out);

HR_MUST_USE hr_status hr_resample_across_first(const hr_run_context *context, hr_simd_level simd,
                                               const hr_tensor *images, const hr_filter *rows,
                                               const hr_filter *columns, float *out);
