/* What the decoding ops ask of an image format. A format is a decoder and a row in decode.c. */
#pragma once

#include "common/system/simd.h"
#include "device/op.h"

/* An image this large is refused before any memory is taken for it, as a JPEG or a PNG is by
 * TensorFlow. The count is of samples for a JPEG, and otherwise of the pixels in all frames. */
#define HR_IMAGE_SIZE_LIMIT (INT64_C(1) << 29)

HR_MUST_USE static inline hr_status hr_check_image_size(const char *format, int64_t frames,
                                                        int64_t height, int64_t width) {
    HR_REQUIRE((double)frames * (double)height * (double)width < HR_IMAGE_SIZE_LIMIT,
               "the %s is too large: %jd x %jd x %jd pixels, where the limit is %jd", format,
               frames, height, width, HR_IMAGE_SIZE_LIMIT);
    return HR_OK;
}

typedef struct {
    int32_t top, left, height, width;
} hr_image_window;

typedef struct {
    int ratio; /* shrinks by 1, 2, 4 or 8 */
    bool fancy_upscaling;
    bool accurate_dct;
    bool recover_truncated;
    float acceptable_fraction;     /* of the rows; those that are missing are black */
    const hr_image_window *window; /* in the shrunk image; NULL for all of it */
} hr_jpeg_options;

typedef struct {
    int channels; /* 1, 3, 4, or 0 for the file's own */
    bool deep;    /* uint16 is wanted, from a format that has it */
    bool first_frame_only;
    hr_simd_level simd;
    hr_jpeg_options jpeg;
} hr_image_options;

/* A decoder sets output 0 of the call to [height, width, channels] of uint8 or uint16. For a
 * format that has animations, frames come first. */
typedef hr_status hr_image_decoder(hr_op_call *call, hr_string file,
                                   const hr_image_options *options);

HR_MUST_USE hr_image_decoder hr_bmp_decode;
HR_MUST_USE hr_image_decoder hr_gif_decode;
HR_MUST_USE hr_image_decoder hr_jpeg_decode;
HR_MUST_USE hr_image_decoder hr_png_decode;
HR_MUST_USE hr_image_decoder hr_webp_decode;

/* [height, width, channels], from the header alone. */
HR_MUST_USE hr_status hr_jpeg_read_shape(const hr_run_context *context, hr_string file,
                                         hr_shape *out);
