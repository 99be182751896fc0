/* The encoding ops. */
#include "device/cpu/kernels/image/encode.h"

#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/image/pixels.h"

#define FIRST_FILE_SIZE (16 * HR_KIB)

typedef struct {
    hr_jpeg_style style;
    int channels; /* or 0 for the image's own */
} jpeg_state;

hr_status hr_image_file_reserve(hr_image_file *file, size_t extra) {
    if (file->block && file->block->size - file->size >= extra)
        return HR_OK;
    HR_AUTO(hr_block) *old = HR_MOVE(file->block);
    HR_TRY(
        hr_block_new(file->memory, HR_MAX(2 * file->size + extra, FIRST_FILE_SIZE), &file->block));
    if (old)
        memcpy(file->block->data, old->data, file->size);
    return HR_OK;
}

static void hr_image_file_clear(hr_image_file *file) {
    hr_block_unref(file->block);
}

static hr_image_pixels image_at(const hr_tensor *images, int64_t index) {
    const int64_t *dims = images->shape.dims + images->shape.rank - 3;
    return (hr_image_pixels){hr_element_at(images, index * dims[0] * dims[1] * dims[2]), dims[0],
                             dims[1], dims[2], hr_dtype_size(images->dtype)};
}

static hr_status set_quality(int64_t quality, hr_jpeg_style *style) {
    HR_REQUIRE(quality >= 0 && quality <= 100, "quality must be from 0 to 100, not %jd", quality);
    style->quality = (int)quality;
    return HR_OK;
}

static hr_status prepare_jpeg(hr_op_setup *setup) {
    static const char *const formats[] = {"", "grayscale", "rgb", NULL};
    static const char *const units[] = {"in", "cm", NULL};
    const hr_node *node = setup->node;
    int format, unit;
    HR_TRY(hr_attr_choice(node, "format", formats, &format));
    HR_TRY(hr_attr_choice(node, "density_unit", units, &unit));
    jpeg_state *state = setup->state;
    state->channels = (int[]){0, 1, 3}[format];
    state->style = (hr_jpeg_style){
        .progressive = hr_attr_bool(node, "progressive", false),
        .optimize = hr_attr_bool(node, "optimize_size", false),
        .subsample = hr_attr_bool(node, "chroma_downsampling", true),
        .density_unit = unit + 1,
        .x_density = (uint16_t)hr_attr_int(node, "x_density", 300),
        .y_density = (uint16_t)hr_attr_int(node, "y_density", 300),
        .xmp = hr_attr_string(node, "xmp_metadata", ""),
    };
    return set_quality(hr_attr_int(node, "quality", 95), &state->style);
}

static hr_status run_jpeg(hr_op_call *call) {
    const jpeg_state *state = call->state;
    hr_jpeg_style style = state->style;
    if (call->input_count > 1) {
        int64_t quality;
        HR_TRY(hr_tensor_get_int(call->inputs[1], "quality", &quality));
        HR_TRY(set_quality(quality, &style));
    }
    HR_TRY(hr_tensor_expect(call->inputs[0], "image", HR_UINT8, 3));
    hr_image_pixels image = image_at(call->inputs[0], 0);
    HR_REQUIRE(image.channels == 1 || image.channels == 3,
               "the image must have 1 or 3 channels, not %jd", image.channels);
    HR_REQUIRE(state->channels == 0 || state->channels == image.channels,
               "the format has %d channels, and the image %jd", state->channels, image.channels);
    HR_SCOPED(hr_image_file) file = {.memory = call->context->memory};
    HR_TRY(hr_jpeg_encode(call->context, &image, &style, &file));
    return hr_tensor_copy_string(file.memory, (hr_string){file.block->data, file.size},
                                 &call->outputs[0]);
}

static hr_status prepare_png(hr_op_setup *setup) {
    int64_t level = hr_attr_int(setup->node, "compression", -1);
    HR_REQUIRE(level >= -1 && level <= 9, "compression must be from -1 to 9, not %jd", level);
    *(int *)setup->state = (int)level;
    return HR_OK;
}

static hr_status run_png(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0];
    hr_shape batch = images->shape;
    if (images->dtype != HR_UINT8 && images->dtype != HR_UINT16)
        return hr_unsupported_dtype("image", images->dtype);
    HR_REQUIRE(batch.rank >= 3 && hr_shape_product(&batch, batch.rank - 3, batch.rank) > 0 &&
                   batch.dims[batch.rank - 1] <= 4,
               "image must have a row, a column and 1 to 4 channels, not shape %s",
               hr_shape_text(&batch).chars);
    batch.rank -= 3;
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, &batch));
    HR_SCOPED(hr_image_file) file = {.memory = call->context->memory};
    for (int64_t index = 0; index < call->outputs[0].count; index++, file.size = 0) {
        hr_image_pixels image = image_at(images, index);
        HR_TRY(hr_png_encode(call->context, &image, *(const int *)call->state, &file));
        HR_TRY(hr_tensor_set_string(&call->outputs[0], index,
                                    (hr_string){file.block->data, file.size}));
    }
    return HR_OK;
}

#define ENCODES_JPEG .state_size = sizeof(jpeg_state), .prepare = prepare_jpeg, .run = run_jpeg

const hr_op_def hr_image_encode_ops[] = {
    {.name = "EncodeJpeg", .inputs = 1, ENCODES_JPEG},
    {.name = "EncodeJpegVariableQuality", .inputs = 2, ENCODES_JPEG},
    {.name = "EncodePng",
     .inputs = 1,
     .state_size = sizeof(int),
     .prepare = prepare_png,
     .run = run_png},
    {0},
};
