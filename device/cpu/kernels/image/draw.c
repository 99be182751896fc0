/* The outlines of boxes, drawn on images. */
#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/conversions.h"
#include "device/cpu/kernels/math/loops/loops.h"

static const float default_colours[][4] = {
    {1, 1, 0, 1},       {0, 0, 1, 1},    {1, 0, 0, 1},    {0, 1, 0, 1}, {0.5F, 0, 0.5F, 1},
    {0.5F, 0.5F, 0, 1}, {0.5F, 0, 0, 1}, {0, 0, 0.5F, 1}, {0, 1, 1, 1}, {1, 0, 1, 1},
};

typedef struct {
    char *pixels;
    int64_t height, width;
    size_t pixel_size;
    float ink[4]; /* a pixel, in the images' dtype */
} canvas;

/* Fills what is inside the image. The bounds are inclusive. */
static void fill(const canvas *image, int64_t top, int64_t left, int64_t bottom, int64_t right) {
    for (int64_t y = HR_MAX(top, 0); y <= HR_MIN(bottom, image->height - 1); y++)
        for (int64_t x = HR_MAX(left, 0); x <= HR_MIN(right, image->width - 1); x++)
            memcpy(image->pixels + (size_t)(y * image->width + x) * image->pixel_size, image->ink,
                   image->pixel_size);
}

static int64_t edge_at(float fraction, int64_t size) {
    float position = fraction * (float)(size - 1);
    return TO_INT64(position);
}

static void draw_box(const canvas *image, const float *box) {
    int64_t top = edge_at(box[0], image->height), left = edge_at(box[1], image->width);
    int64_t bottom = edge_at(box[2], image->height), right = edge_at(box[3], image->width);
    if (top > bottom || left > right)
        return;
    fill(image, top, left, top, right);
    fill(image, bottom, left, bottom, right);
    fill(image, top, left, bottom, left);
    fill(image, top, right, bottom, right);
}

static const float *colour_of(const hr_tensor *colours, int64_t box, int64_t channels) {
    if (colours && colours->count > 0)
        return (const float *)hr_tensor_data(colours) +
               box % colours->shape.dims[0] * colours->shape.dims[1];
    /* The first colour's first channel makes grey outlines white. */
    return default_colours[channels == 1 ? 0 : (size_t)box % HR_COUNT_OF(default_colours)];
}

static hr_status check_arguments(const hr_tensor *images, const hr_tensor *boxes,
                                 const hr_tensor *colours) {
    if (hr_dtypes[images->dtype].kind != HR_KIND_FLOAT || images->dtype == HR_FLOAT64)
        return hr_unsupported_dtype("images", images->dtype);
    HR_TRY(hr_expect_images(images, "images"));
    int64_t batch = images->shape.dims[0], channels = images->shape.dims[3];
    HR_REQUIRE(channels == 1 || channels == 3 || channels == 4,
               "images must have 1, 3 or 4 channels, not %jd", channels);
    HR_TRY(hr_tensor_expect(boxes, "boxes", HR_FLOAT32, 3));
    HR_REQUIRE(boxes->shape.dims[0] == batch && boxes->shape.dims[2] == 4,
               "boxes must have shape [%jd,?,4], not %s", batch,
               hr_shape_text(&boxes->shape).chars);
    if (!colours)
        return HR_OK;
    HR_TRY(hr_tensor_expect(colours, "colors", HR_FLOAT32, 2));
    HR_REQUIRE(colours->shape.dims[1] >= channels,
               "colors must have at least %jd channels, not %jd", channels, colours->shape.dims[1]);
    return HR_OK;
}

static hr_status run_draw(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0], *boxes = call->inputs[1];
    const hr_tensor *colours = call->input_count > 2 ? call->inputs[2] : NULL;
    HR_TRY(check_arguments(images, boxes, colours));
    HR_TRY(hr_op_allocate(call, 0, images->dtype, &images->shape));
    memcpy(hr_tensor_mutable(&call->outputs[0]), hr_tensor_data(images), hr_tensor_bytes(images));

    const int64_t *dims = images->shape.dims, per_image = boxes->shape.dims[1];
    canvas image = {.height = dims[1],
                    .width = dims[2],
                    .pixel_size = (size_t)dims[3] * hr_dtype_size(images->dtype)};
    for (int64_t box = 0; images->count > 0 && box < boxes->count / 4; box++) {
        HR_TRY(hr_run_check(call->context));
        image.pixels =
            hr_mutable_element_at(&call->outputs[0], box / per_image * dims[1] * dims[2] * dims[3]);
        hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT32,
                      colour_of(colours, box % per_image, dims[3]), images->dtype, image.ink,
                      (size_t)dims[3]);
        draw_box(&image, (const float *)hr_tensor_data(boxes) + 4 * box);
    }
    return HR_OK;
}

const hr_op_def hr_image_draw_ops[] = {
    {.name = "DrawBoundingBoxes", .inputs = 2, .run = run_draw},
    {.name = "DrawBoundingBoxesV2", .inputs = 3, .run = run_draw},
    {0},
};
