/* What the encoding ops ask of an image format. The bytes are TensorFlow's. */
#pragma once

#include "device/op.h"

/* A file that grows in the pool. All but `memory` starts as zeroes. */
typedef struct {
    hr_memory *memory;
    hr_block *block;
    size_t size;
} hr_image_file;

/* Makes room for at least `extra` more bytes. */
HR_MUST_USE hr_status hr_image_file_reserve(hr_image_file *file, size_t extra);

typedef struct {
    const void *data;
    int64_t height, width, channels;
    size_t sample_size;
} hr_image_pixels;

typedef struct {
    int quality;
    bool progressive, optimize, subsample;
    int density_unit; /* 1 for inches, 2 for centimetres */
    uint16_t x_density, y_density;
    hr_string xmp;
} hr_jpeg_style;

/* Takes bytes, in 1 or 3 channels. */
HR_MUST_USE hr_status hr_jpeg_encode(const hr_run_context *context, const hr_image_pixels *image,
                                     const hr_jpeg_style *style, hr_image_file *file);

/* Takes 8 or 16 bits, in 1 to 4 channels. `level` is zlib's. */
HR_MUST_USE hr_status hr_png_encode(const hr_run_context *context, const hr_image_pixels *image,
                                    int level, hr_image_file *file);
