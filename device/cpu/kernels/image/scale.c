/* ScaleAndTranslate, which is behind tf.image.resize with antialiasing or with a wide kernel. */
#include "device/cpu/kernels/image/filters.h"
#include "device/cpu/kernels/image/pixels.h"

typedef struct {
    const hr_sampling_kernel *kernel;
    bool antialias;
    hr_simd_level simd;
} scale_state;

static hr_status prepare_scale(hr_op_setup *setup) {
    hr_string name = hr_attr_string(setup->node, "kernel_type", "lanczos3");
    scale_state *state = setup->state;
    *state = (scale_state){hr_sampling_kernel_named(name),
                           hr_attr_bool(setup->node, "antialias", true), hr_simd_detect()};
    HR_REQUIRE(state->kernel, "kernel_type cannot be \"%.*s\"", HR_STRING_ARGS(name));
    return HR_OK;
}

static hr_status get_pair(const hr_tensor *pair, const char *what, float *first, float *second) {
    HR_TRY(hr_tensor_expect(pair, what, HR_FLOAT32, 1));
    HR_REQUIRE(pair->count == 2, "%s must have 2 elements, not %jd", what, pair->count);
    const float *values = hr_tensor_data(pair);
    *first = values[0];
    *second = values[1];
    return HR_OK;
}

static hr_status run_scale(hr_op_call *call) {
    const scale_state *state = call->state;
    const hr_tensor *images = call->inputs[0];
    HR_TRY(hr_expect_filled_images(images, "images"));
    const int64_t *dims = images->shape.dims;
    hr_sampled_axis down = {.kernel = state->kernel,
                            .antialias = state->antialias,
                            .finite = hr_dtype_is_integer(images->dtype)};
    hr_sampled_axis across = down;
    down.source_size = dims[1];
    across.source_size = dims[2];
    HR_TRY(hr_get_image_size(call->inputs[1], "size", &down.size, &across.size));
    HR_TRY(get_pair(call->inputs[2], "scale", &down.scale, &across.scale));
    HR_TRY(get_pair(call->inputs[3], "translation", &down.shift, &across.shift));
    HR_REQUIRE(down.scale > 0 && across.scale > 0, "scale must be positive, not [%g,%g]",
               down.scale, across.scale);
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, HR_SHAPE(dims[0], down.size, across.size, dims[3])));
    if (images->count == 0)
        return HR_OK;

    hr_filter rows, columns;
    HR_AUTO(hr_block) *row_storage = NULL;
    HR_AUTO(hr_block) *column_storage = NULL;
    HR_TRY(hr_sampling_filter(call->context->memory, &down, &rows, &row_storage));
    HR_TRY(hr_sampling_filter(call->context->memory, &across, &columns, &column_storage));
    return hr_resample_down_first(call->context, state->simd, images, &rows, &columns,
                                  hr_tensor_mutable(&call->outputs[0]));
}

const hr_op_def hr_image_scale_ops[] = {
    {.name = "ScaleAndTranslate",
     .inputs = 4,
     .state_size = sizeof(scale_state),
     .prepare = prepare_scale,
     .run = run_scale},
    {0},
};
