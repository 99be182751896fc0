/* Projective transforms: rotations, shears, shifts and zooms.
 *
 * Each image is first copied into a border of the fill value, so that no read needs a check. */
#include "common/base/macros.h"
#include "device/cpu/kernels/image/loops/loops.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/loops.h"

/* Past this, a float cannot name every source position. */
#define SIDE_LIMIT (1 << 24)

enum {
    NEAREST,
    BILINEAR
};

typedef struct {
    int interpolation, fill_mode;
    hr_simd_level simd;
} warp_state;

typedef struct {
    hr_warp warp;
    const hr_image_loops *loops;
    const hr_loops *casts;
    bool bilinear;
    hr_dtype dtype;
    hr_tensor bordered; /* float32 if bilinear, else of `dtype` */
    hr_tensor run;      /* floats on their way to `dtype` */
} warper;

static void warper_clear(warper *self) {
    hr_tensor_clear(&self->bordered);
    hr_tensor_clear(&self->run);
}

static hr_status prepare_warp(hr_op_setup *setup) {
    static const char *const interpolations[] = {"NEAREST", "BILINEAR", NULL};
    static const char *const fill_modes[] = {"CONSTANT", "REFLECT", "WRAP", "NEAREST", NULL};
    warp_state *state = setup->state;
    state->simd = hr_simd_detect();
    HR_TRY(hr_attr_choice(setup->node, "interpolation", interpolations, &state->interpolation));
    return hr_attr_choice(setup->node, "fill_mode", fill_modes, &state->fill_mode);
}

/* The fill value, as the images' dtype holds it. One that is too large for a byte wraps around. */
static hr_tensor narrow_fill(const warper *self, float fill) {
    hr_tensor wide = hr_tensor_scalar(HR_FLOAT32, &fill), narrow = {.dtype = self->dtype};
    if (hr_dtype_is_integer(self->dtype)) {
        wide.dtype = HR_INT64;
        hr_loops_cast(self->casts, HR_FLOAT32, &fill, HR_INT64, hr_tensor_mutable(&wide), 1);
    }
    hr_loops_cast(self->casts, wide.dtype, hr_tensor_data(&wide), self->dtype,
                  hr_tensor_mutable(&narrow), 1);
    return narrow;
}

/* Repeats the first `period` bytes up to `size`. */
static void repeat_bytes(char *bytes, size_t period, size_t size) {
    for (; period < size; period *= 2)
        memcpy(bytes + period, bytes, HR_MIN(period, size - period));
}

static hr_status make_border(warper *self, hr_memory *memory, float fill) {
    hr_warp *warp = &self->warp;
    hr_tensor narrow = narrow_fill(self, fill);
    hr_loops_cast(self->casts, self->dtype, hr_tensor_data(&narrow), HR_FLOAT32, &warp->fill, 1);
    hr_dtype dtype = self->bilinear ? HR_FLOAT32 : self->dtype;
    /* One more row gives the slack. */
    HR_TRY(hr_tensor_new(memory, dtype,
                         HR_SHAPE(warp->height + 2 * HR_WARP_BORDER + 1,
                                  warp->width + 2 * HR_WARP_BORDER, (int64_t)warp->channels),
                         &self->bordered));
    char *bytes = hr_tensor_mutable(&self->bordered);
    hr_loops_cast(self->casts, self->dtype, hr_tensor_data(&narrow), dtype, bytes, 1);
    size_t pixel_size = warp->channels * hr_dtype_size(dtype);
    size_t stride = (size_t)self->bordered.shape.dims[1] * pixel_size;
    size_t side = HR_WARP_BORDER * pixel_size;
    repeat_bytes(bytes, hr_dtype_size(dtype), stride);
    for (int64_t row = 1; row < self->bordered.shape.dims[0]; row++) {
        char *start = bytes + (size_t)row * stride;
        bool inner = row >= HR_WARP_BORDER && row < HR_WARP_BORDER + warp->height;
        memcpy(start, bytes, inner ? side : stride);
        memcpy(start + stride - side, bytes, side);
    }
    return HR_OK;
}

/* Returns the next image. */
static const char *load_image(warper *self, const char *image) {
    const hr_warp *warp = &self->warp;
    size_t pixel_size = warp->channels * hr_dtype_size(self->bordered.dtype);
    size_t stride = (size_t)self->bordered.shape.dims[1] * pixel_size;
    size_t length = (size_t)warp->width * warp->channels;
    char *row = (char *)hr_tensor_mutable(&self->bordered) + HR_WARP_BORDER * (stride + pixel_size);
    for (int32_t y = 0; y < warp->height; y++, row += stride) {
        hr_loops_cast(self->casts, self->dtype, image, self->bordered.dtype, row, length);
        image += length * hr_dtype_size(self->dtype);
    }
    return image;
}

/* Returns the end of what it wrote. */
static char *warp_run(warper *self, hr_warp_run run, char *out) {
    const void *source = hr_tensor_data(&self->bordered);
    size_t pixel_size = self->warp.channels * hr_dtype_size(self->dtype);
    if (!self->bilinear) {
        uint64_t offsets[HR_WARP_RUN];
        self->loops->warp_nearest(&self->warp, run, pixel_size, offsets);
        hr_pick_pixels(source, offsets, run.count, pixel_size, out);
    } else if (self->dtype == HR_FLOAT32) {
        self->loops->warp_bilinear(&self->warp, run, source, (void *)out);
    } else {
        float *floats = hr_tensor_mutable(&self->run);
        self->loops->warp_bilinear(&self->warp, run, source, floats);
        hr_loops_cast(self->casts, HR_FLOAT32, floats, self->dtype, out,
                      (size_t)run.count * self->warp.channels);
    }
    return out + (size_t)run.count * pixel_size;
}

static hr_status warp_images(hr_op_call *call, float fill) {
    const warp_state *state = call->state;
    const hr_tensor *images = call->inputs[0], *transforms = call->inputs[1];
    const int64_t *dims = images->shape.dims, *size = call->outputs[0].shape.dims;
    HR_SCOPED(warper) self = {
        .warp = {.fill_mode = images->count ? (hr_fill_mode)state->fill_mode : HR_FILL_CONSTANT,
                 .height = (int32_t)dims[1],
                 .width = (int32_t)dims[2],
                 .channels = (size_t)dims[3]},
        .loops = hr_image_loops_for(state->simd),
        .casts = hr_loops_for(state->simd),
        .bilinear = state->interpolation == BILINEAR,
        .dtype = images->dtype,
    };
    hr_memory *memory = call->context->memory;
    HR_TRY(make_border(&self, memory, fill));
    HR_TRY(hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(HR_MIN(size[2], HR_WARP_RUN), dims[3]),
                         &self.run));

    const char *image = hr_tensor_data(images);
    char *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t index = 0; index < dims[0]; index++) {
        self.warp.transform =
            (const float *)hr_tensor_data(transforms) + index % transforms->shape.dims[0] * 8;
        image = load_image(&self, image);
        for (int32_t y = 0; y < size[1]; y++) {
            HR_TRY(hr_run_check(call->context));
            for (int64_t x = 0; x < size[2]; x += HR_WARP_RUN) {
                hr_warp_run run = {y, (int32_t)x, (int32_t)HR_MIN(size[2] - x, HR_WARP_RUN)};
                out = warp_run(&self, run, out);
            }
        }
    }
    return HR_OK;
}

static hr_status run_warp(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0], *transforms = call->inputs[1];
    const int64_t *dims = images->shape.dims;
    HR_TRY(hr_expect_images(images, "images"));
    HR_REQUIRE(dims[1] < SIDE_LIMIT && dims[2] < SIDE_LIMIT, "an image's sides must be below %d",
               SIDE_LIMIT);
    HR_TRY(hr_tensor_expect(transforms, "transforms", HR_FLOAT32, 2));
    int64_t count = transforms->shape.dims[0], height, width;
    HR_REQUIRE((count == 1 || count == dims[0]) && transforms->shape.dims[1] == 8,
               "transforms must have shape [1,8] or [%jd,8], not %s", dims[0],
               hr_shape_text(&transforms->shape).chars);
    HR_TRY(hr_get_image_size(call->inputs[2], "output_shape", &height, &width));
    float fill = 0;
    if (call->input_count > 3)
        HR_TRY(hr_get_float(call->inputs[3], "fill_value", &fill));
    HR_TRY(hr_op_allocate(call, 0, images->dtype, HR_SHAPE(dims[0], height, width, dims[3])));
    return call->outputs[0].count > 0 ? warp_images(call, fill) : HR_OK;
}

#define WARPS .state_size = sizeof(warp_state), .prepare = prepare_warp, .run = run_warp

const hr_op_def hr_image_warp_ops[] = {
    {.name = "ImageProjectiveTransformV2", .inputs = 3, WARPS},
    {.name = "ImageProjectiveTransformV3", .inputs = 4, WARPS},
    {0},
};
