/* What the ops on [batch, height, width, channels] share. */
#pragma once

#include "device/op.h"

/* Four dimensions of integers or floats, with sides that fit an int32. They may be empty. */
HR_MUST_USE hr_status hr_expect_images(const hr_tensor *images, const char *what);

/* hr_expect_images that also wants a row, a column and a channel. */
HR_MUST_USE hr_status hr_expect_filled_images(const hr_tensor *images, const char *what);

/* A height and a width, both positive. */
HR_MUST_USE hr_status hr_get_image_size(const hr_tensor *size, const char *what, int64_t *height,
                                        int64_t *width);

/* A scalar float32. */
HR_MUST_USE hr_status hr_get_float(const hr_tensor *scalar, const char *what, float *out);

/* The place of a string attribute in `choices`, which ends in NULL. The first is the default. */
HR_MUST_USE hr_status hr_attr_choice(const hr_node *node, const char *name,
                                     const char *const *choices, int *out);

/* Copies the pixels at `offsets`, in bytes from `source`, side by side. */
void hr_pick_pixels(const char *source, const uint64_t *offsets, int64_t count, size_t pixel_size,
                    char *out);

static inline void hr_fill_floats(float *out, size_t count, float value) {
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}
