/* Contrast, hue, saturation, and HSV. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/loops/loops.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/loops.h"

/* Means are repeated for this many pixels, so that the loop over them is long and flat. */
#define MEAN_REPEATS 64

#define HALF_TILE_PIXELS 256

static hr_status prepare_colour(hr_op_setup *setup) {
    *(hr_simd_level *)setup->state = hr_simd_detect();
    return HR_OK;
}

static const hr_image_loops *loops_of(const hr_op_call *call) {
    return hr_image_loops_for(*(const hr_simd_level *)call->state);
}

static hr_status read_adjustment(const hr_op_call *call, const char *what, float *amount) {
    const hr_tensor *images = call->inputs[0];
    HR_TRY(hr_tensor_expect(images, "images", HR_FLOAT32, HR_UNKNOWN_SIZE));
    HR_REQUIRE(images->shape.rank >= 3, "images must have at least 3 dimensions, not shape %s",
               hr_shape_text(&images->shape).chars);
    return hr_get_float(call->inputs[1], what, amount);
}

/* Adds the second half of the pixels to the first until one is left, which is TensorFlow's order.
 * `sums` has room for half of them. */
static void sum_by_halves(const float *pixels, size_t count, size_t channels, float *sums) {
    do {
        size_t folded = count / 2 * channels, kept = (count - count / 2) * channels;
        for (size_t i = 0; i < folded; i++)
            sums[i] = pixels[i] + pixels[kept + i];
        memmove(sums + folded, pixels + folded, (kept - folded) * sizeof *sums);
        pixels = sums;
        count -= count / 2;
    } while (count > 1);
}

static void stretch_around_mean(const float *in, size_t pixels, size_t channels, float factor,
                                float *means, float *out) {
    sum_by_halves(in, pixels, channels, means);
    size_t period = HR_MIN((pixels + 1) / 2, MEAN_REPEATS) * channels;
    for (size_t i = 0; i < period; i++)
        means[i] = i < channels ? means[i] * (1 / (float)pixels) : means[i - channels];
    for (size_t done = 0; done < pixels * channels; done += period) {
        size_t count = HR_MIN(period, pixels * channels - done);
        for (size_t i = 0; i < count; i++)
            out[done + i] = means[i] + factor * (in[done + i] - means[i]);
    }
}

static hr_status run_contrast(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0];
    const hr_shape *shape = &images->shape;
    float factor;
    HR_TRY(read_adjustment(call, "contrast_factor", &factor));
    HR_TRY(hr_op_allocate_in_place(call, 0, HR_FLOAT32, shape));
    if (images->count == 0)
        return HR_OK;
    int64_t pixels = hr_shape_product(shape, shape->rank - 3, shape->rank - 1);
    int64_t channels = shape->dims[shape->rank - 1];
    HR_SCOPED(hr_tensor) sums = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT32, HR_SHAPE((pixels + 1) / 2, channels),
                         &sums));
    const float *in = hr_tensor_data(images);
    float *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t at = 0; at < images->count; at += pixels * channels)
        stretch_around_mean(in + at, (size_t)pixels, (size_t)channels, factor,
                            hr_tensor_mutable(&sums), out + at);
    return HR_OK;
}

static void recolour_halves(const hr_loops *casts, hr_colour_loop *loop, float amount,
                            const hr_tensor *images, uint16_t *out) {
    const uint16_t *in = hr_tensor_data(images);
    float before[3 * HALF_TILE_PIXELS], after[3 * HALF_TILE_PIXELS];
    for (size_t done = 0; done < (size_t)images->count; done += HR_COUNT_OF(before)) {
        size_t count = HR_MIN(HR_COUNT_OF(before), (size_t)images->count - done);
        hr_loops_cast(casts, images->dtype, in + done, HR_FLOAT32, before, count);
        loop(before, amount, count / 3, after);
        hr_loops_cast(casts, HR_FLOAT32, after, images->dtype, out + done, count);
    }
}

/* `loop` is for the images' dtype, or for float32 if they are narrower. `miscounted` is the op's
 * code for a wrong number of channels. */
static hr_status recolour(hr_op_call *call, hr_colour_loop *loop, float amount,
                          hr_code miscounted) {
    const hr_tensor *images = call->inputs[0];
    const hr_shape *shape = &images->shape;
    if (hr_dtypes[images->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("images", images->dtype);
    HR_REQUIRE(shape->rank > 0, "images cannot be a scalar");
    if (shape->dims[shape->rank - 1] != 3)
        return hr_error(miscounted, "images must have 3 channels, not shape %s",
                        hr_shape_text(shape).chars);
    HR_TRY(hr_op_allocate(call, 0, images->dtype, shape));
    void *out = hr_tensor_mutable(&call->outputs[0]);
    if (hr_dtype_size(images->dtype) < sizeof(float))
        recolour_halves(hr_loops_for(*(hr_simd_level *)call->state), loop, amount, images, out);
    else
        loop(hr_tensor_data(images), amount, (size_t)images->count / 3, out);
    return HR_OK;
}

static hr_status run_hue(hr_op_call *call) {
    float turns;
    HR_TRY(read_adjustment(call, "delta", &turns));
    return recolour(call, loops_of(call)->turn_hue, fabsf(turns) > 1 ? fmodf(turns, 1) : turns,
                    HR_INVALID_ARGUMENT);
}

static hr_status run_saturation(hr_op_call *call) {
    float scale;
    HR_TRY(read_adjustment(call, "scale", &scale));
    return recolour(call, loops_of(call)->scale_saturation, scale, HR_INVALID_ARGUMENT);
}

static hr_status run_rgb_to_hsv(hr_op_call *call) {
    const hr_image_loops *loops = loops_of(call);
    bool doubles = call->inputs[0]->dtype == HR_FLOAT64;
    return recolour(call, doubles ? loops->rgb_to_hsv_doubles : loops->rgb_to_hsv, 0,
                    HR_FAILED_PRECONDITION);
}

static hr_status run_hsv_to_rgb(hr_op_call *call) {
    const hr_image_loops *loops = loops_of(call);
    bool doubles = call->inputs[0]->dtype == HR_FLOAT64;
    return recolour(call, doubles ? loops->hsv_to_rgb_doubles : loops->hsv_to_rgb, 0,
                    HR_FAILED_PRECONDITION);
}

#define RECOLOURS .state_size = sizeof(hr_simd_level), .prepare = prepare_colour

const hr_op_def hr_image_colour_ops[] = {
    {.name = "AdjustContrastv2", .inputs = 2, .run = run_contrast},
    {.name = "AdjustHue", .inputs = 2, RECOLOURS, .run = run_hue},
    {.name = "AdjustSaturation", .inputs = 2, RECOLOURS, .run = run_saturation},
    {.name = "RGBToHSV", .inputs = 1, RECOLOURS, .run = run_rgb_to_hsv},
    {.name = "HSVToRGB", .inputs = 1, RECOLOURS, .run = run_hsv_to_rgb},
    {0},
};
