/* The resizing ops. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/filters.h"
#include "device/cpu/kernels/image/pixels.h"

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

static hr_resize_axis plan_axis(const resize_state *state, int64_t source_size, int64_t size) {
    int64_t corner = state->align_corners && source_size > 1 && size > 1;
    return (hr_resize_axis){
        .source_size = source_size,
        .size = size,
        .scale = (float)(source_size - corner) / (float)(size - corner),
        .half_pixel_centers = state->half_pixel_centers,
    };
}

/* Checks the inputs and allocates the output. */
static hr_status begin_resize(hr_op_call *call, hr_dtype dtype, hr_resize_axis *rows,
                              hr_resize_axis *columns) {
    const int64_t *dims = call->inputs[0]->shape.dims;
    int64_t height, width;
    HR_TRY(hr_expect_filled_images(call->inputs[0], "images"));
    HR_TRY(hr_get_image_size(call->inputs[1], "size", &height, &width));
    *rows = plan_axis(call->state, dims[1], height);
    *columns = plan_axis(call->state, dims[2], width);
    return hr_op_allocate(call, 0, dtype, HR_SHAPE(dims[0], height, width, dims[3]));
}

static hr_status run_bilinear(hr_op_call *call) {
    const resize_state *state = call->state;
    hr_resize_axis rows, columns;
    HR_TRY(begin_resize(call, HR_FLOAT32, &rows, &columns));
    return hr_resize_bilinear(call->context->memory, state->simd, call->inputs[0], &rows, &columns,
                              hr_tensor_mutable(&call->outputs[0]));
}

static hr_status run_bicubic(hr_op_call *call) {
    const resize_state *state = call->state;
    hr_resize_axis down, across;
    HR_TRY(begin_resize(call, HR_FLOAT32, &down, &across));
    if (call->outputs[0].count == 0)
        return HR_OK;
    hr_filter rows, columns;
    HR_AUTO(hr_block) *row_storage = NULL;
    HR_AUTO(hr_block) *column_storage = NULL;
    HR_TRY(hr_bicubic_filter(call->context->memory, &down, &rows, &row_storage));
    HR_TRY(hr_bicubic_filter(call->context->memory, &across, &columns, &column_storage));
    return hr_resample_down_first(call->context, state->simd, call->inputs[0], &rows, &columns,
                                  hr_tensor_mutable(&call->outputs[0]));
}

static hr_status run_area(hr_op_call *call) {
    const resize_state *state = call->state;
    hr_resize_axis down, across;
    HR_TRY(begin_resize(call, HR_FLOAT32, &down, &across));
    int64_t count = call->outputs[0].count;
    if (count == 0)
        return HR_OK;
    hr_filter rows, columns;
    HR_AUTO(hr_block) *row_storage = NULL;
    HR_AUTO(hr_block) *column_storage = NULL;
    HR_TRY(hr_area_filter(call->context->memory, &down, &rows, &row_storage));
    HR_TRY(hr_area_filter(call->context->memory, &across, &columns, &column_storage));
    float *out = hr_tensor_mutable(&call->outputs[0]), share = 1 / (down.scale * across.scale);
    HR_TRY(hr_resample_across_first(call->context, state->simd, call->inputs[0], &rows, &columns,
                                    out));
    for (int64_t i = 0; i < count; i++)
        out[i] *= share;
    return HR_OK;
}

static size_t nearest(const resize_state *state, const hr_resize_axis *axis, int64_t index) {
    float position = ((float)index + (axis->half_pixel_centers ? 0.5F : 0)) * axis->scale;
    int64_t whole = (int64_t)(state->align_corners ? roundf(position) : position);
    return (size_t)HR_MIN(whole, axis->source_size - 1);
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
            hr_pick_pixels(image + nearest(call->state, &rows, y) * stride, offsets, columns.size,
                           pixel_size, out);
        image += (size_t)rows.source_size * stride;
    }
    return HR_OK;
}

#define RESIZES .inputs = 2, .state_size = sizeof(resize_state), .prepare = prepare_resize

const hr_op_def hr_image_resize_ops[] = {
    {.name = "ResizeArea", RESIZES, .run = run_area},
    {.name = "ResizeBicubic", RESIZES, .run = run_bicubic},
    {.name = "ResizeBilinear", RESIZES, .run = run_bilinear},
    {.name = "ResizeNearestNeighbor", RESIZES, .run = run_nearest},
    {0},
};
