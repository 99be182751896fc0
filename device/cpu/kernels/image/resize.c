/* The resizing ops. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/bilinear.h"
#include "device/op.h"

/* Past this, a float cannot name every source position. */
#define NEAREST_SIZE_LIMIT (1 << 24)

typedef struct {
    bool align_corners, half_pixel_centers;
    hr_simd_level simd;
} resize_state;

static hr_status prepare_resize(hr_op_setup *setup) {
    resize_state *state = setup->state;
    state->align_corners = hr_attr_bool(setup->node, "align_corners", false);
    state->half_pixel_centers = hr_attr_bool(setup->node, "half_pixel_centers", false);
    state->simd = hr_simd_detect();
    HR_REQUIRE(!state->align_corners || !state->half_pixel_centers,
               "align_corners and half_pixel_centers cannot both be set");
    return HR_OK;
}

static hr_status plan_axis(const resize_state *state, int64_t source_size, int64_t size,
                           hr_resize_axis *out) {
    HR_REQUIRE(source_size > 0 && source_size < INT32_MAX && size > 0,
               "an image's side cannot be resized from %jd to %jd", source_size, size);
    int64_t corner = state->align_corners && source_size > 1 && size > 1;
    *out = (hr_resize_axis){
        .source_size = source_size,
        .size = size,
        .scale = (float)(source_size - corner) / (float)(size - corner),
        .half_pixel_centers = state->half_pixel_centers,
    };
    return HR_OK;
}

/* Checks the inputs and allocates the output. */
static hr_status begin_resize(hr_op_call *call, hr_dtype dtype, hr_resize_axis *rows,
                              hr_resize_axis *columns) {
    const hr_tensor *images = call->inputs[0], *size = call->inputs[1];
    if (!hr_dtype_is_integer(images->dtype) && hr_dtypes[images->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("images", images->dtype);
    HR_TRY(hr_tensor_expect(images, "images", images->dtype, 4));
    HR_TRY(hr_tensor_expect(size, "size", HR_INT32, 1));
    HR_REQUIRE(size->count == 2, "size must have 2 elements, not %jd", size->count);
    const int64_t *dims = images->shape.dims;
    HR_REQUIRE(dims[3] > 0, "images must have at least one channel");
    HR_TRY(plan_axis(call->state, dims[1], hr_tensor_int_at(size, 0), rows));
    HR_TRY(plan_axis(call->state, dims[2], hr_tensor_int_at(size, 1), columns));
    return hr_op_allocate(call, 0, dtype, HR_SHAPE(dims[0], rows->size, columns->size, dims[3]));
}

static hr_status run_bilinear(hr_op_call *call) {
    const resize_state *state = call->state;
    hr_resize_axis rows, columns;
    HR_TRY(begin_resize(call, HR_FLOAT32, &rows, &columns));
    return hr_resize_bilinear(call->context->memory, state->simd, call->inputs[0], &rows, &columns,
                              hr_tensor_mutable(&call->outputs[0]));
}

static size_t nearest(const resize_state *state, const hr_resize_axis *axis, int64_t index) {
    float position = ((float)index + (axis->half_pixel_centers ? 0.5F : 0)) * axis->scale;
    int64_t whole = (int64_t)(state->align_corners ? roundf(position) : position);
    return (size_t)HR_MIN(whole, axis->source_size - 1);
}

static inline void copy_pixels(const char *row, const uint64_t *offsets, int64_t count,
                               size_t pixel_size, char *out) {
    for (int64_t x = 0; x < count; x++)
        out = mempcpy(out, row + offsets[x], pixel_size);
}

/* The usual sizes of a pixel are spelled out, so that copying one is no call. */
static void pick_pixels(const char *row, const uint64_t *offsets, int64_t count, size_t pixel_size,
                        char *out) {
    if (pixel_size == 1)
        copy_pixels(row, offsets, count, 1, out);
    else if (pixel_size == 3)
        copy_pixels(row, offsets, count, 3, out);
    else if (pixel_size == 4)
        copy_pixels(row, offsets, count, 4, out);
    else if (pixel_size == 12)
        copy_pixels(row, offsets, count, 12, out);
    else
        copy_pixels(row, offsets, count, pixel_size, out);
}

static hr_status run_nearest(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0];
    hr_resize_axis rows = {0}, columns = {0};
    HR_TRY(begin_resize(call, images->dtype, &rows, &columns));
    HR_REQUIRE(rows.source_size < NEAREST_SIZE_LIMIT && columns.source_size < NEAREST_SIZE_LIMIT,
               "an image's sides must be below %d", NEAREST_SIZE_LIMIT);
    if (images->count == 0)
        return HR_OK;

    size_t pixel_size = (size_t)images->shape.dims[3] * hr_dtype_size(images->dtype);
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_UINT64, HR_SHAPE(columns.size), &scratch));
    uint64_t *offsets = hr_tensor_mutable(&scratch);
    for (int64_t x = 0; x < columns.size; x++)
        offsets[x] = nearest(call->state, &columns, x) * pixel_size;

    size_t stride = (size_t)columns.source_size * pixel_size;
    const char *image = hr_tensor_data(images);
    char *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t index = 0; index < images->shape.dims[0]; index++) {
        for (int64_t y = 0; y < rows.size; y++, out += (size_t)columns.size * pixel_size)
            pick_pixels(image + nearest(call->state, &rows, y) * stride, offsets, columns.size,
                        pixel_size, out);
        image += (size_t)rows.source_size * stride;
    }
    return HR_OK;
}

#define RESIZES .inputs = 2, .state_size = sizeof(resize_state), .prepare = prepare_resize

const hr_op_def hr_image_resize_ops[] = {
    {.name = "ResizeBilinear", RESIZES, .run = run_bilinear},
    {.name = "ResizeNearestNeighbor", RESIZES, .run = run_nearest},
    {0},
};
