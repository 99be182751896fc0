#include "device/cpu/kernels/image/pixels.h"

hr_status hr_expect_images(const hr_tensor *images, const char *what) {
    if (!hr_dtype_is_integer(images->dtype) && hr_dtypes[images->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype(what, images->dtype);
    HR_TRY(hr_tensor_expect(images, what, images->dtype, 4));
    HR_REQUIRE(images->shape.dims[1] < INT32_MAX && images->shape.dims[2] < INT32_MAX,
               "the sides of %s are too long: %s", what, hr_shape_text(&images->shape).chars);
    return HR_OK;
}

hr_status hr_expect_filled_images(const hr_tensor *images, const char *what) {
    HR_TRY(hr_expect_images(images, what));
    HR_REQUIRE(hr_shape_product(&images->shape, 1, 4) > 0,
               "%s must have a row, a column and a channel, but has shape %s", what,
               hr_shape_text(&images->shape).chars);
    return HR_OK;
}

hr_status hr_get_image_size(const hr_tensor *size, const char *what, int64_t *height,
                            int64_t *width) {
    HR_TRY(hr_tensor_expect(size, what, HR_INT32, 1));
    HR_REQUIRE(size->count == 2, "%s must have 2 elements, not %jd", what, size->count);
    *height = hr_tensor_int_at(size, 0);
    *width = hr_tensor_int_at(size, 1);
    HR_REQUIRE(*height > 0 && *width > 0, "%s must be positive, not %jd x %jd", what, *height,
               *width);
    return HR_OK;
}

hr_status hr_get_float(const hr_tensor *scalar, const char *what, float *out) {
    HR_TRY(hr_tensor_expect(scalar, what, HR_FLOAT32, 0));
    memcpy(out, hr_tensor_data(scalar), sizeof *out);
    return HR_OK;
}

hr_status hr_attr_choice(const hr_node *node, const char *name, const char *const *choices,
                         int *out) {
    hr_string value = hr_attr_string(node, name, choices[0]);
    for (*out = 0; choices[*out]; ++*out)
        if (hr_string_is(value, choices[*out]))
            return HR_OK;
    return hr_error(HR_INVALID_ARGUMENT, "%s cannot be \"%.*s\"", name, HR_STRING_ARGS(value));
}

static inline void copy_pixels(const char *source, const uint64_t *offsets, int64_t count,
                               size_t pixel_size, char *out) {
    for (int64_t x = 0; x < count; x++)
        out = mempcpy(out, source + offsets[x], pixel_size);
}

/* The usual sizes of a pixel are spelled out, so that copying one is no call. */
void hr_pick_pixels(const char *source, const uint64_t *offsets, int64_t count, size_t pixel_size,
                    char *out) {
    if (pixel_size == 1)
        copy_pixels(source, offsets, count, 1, out);
    else if (pixel_size == 3)
        copy_pixels(source, offsets, count, 3, out);
    else if (pixel_size == 4)
        copy_pixels(source, offsets, count, 4, out);
    else if (pixel_size == 12)
        copy_pixels(source, offsets, count, 12, out);
    else
        copy_pixels(source, offsets, count, pixel_size, out);
}
