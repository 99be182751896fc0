/* The decoding ops. As in TensorFlow, a file's first bytes choose the decoder, not the op's name.
 */
#include "common/base/macros.h"
#include "device/cpu/kernels/image/formats.h"

enum {
    JPEG = 1,
    PNG = 2,
    GIF = 4,
    BMP = 8,
    WEBP = 16,
    JXL = 32,
    ANY_FORMAT = 63
};

typedef struct {
    unsigned id;
    const char *name;
    hr_string magic;          /* what a file starts with; '?' stands for any byte */
    hr_image_decoder *decode; /* NULL for a format that is only recognised */
} image_format;

static const image_format formats[] = {
    {JPEG, "JPEG", {"\xff\xd8\xff", 3}, hr_jpeg_decode},
    {PNG, "PNG", {"\x89PNG\r\n\x1a\n", 8}, hr_png_decode},
    {GIF, "GIF", {"GIF8", 4}, hr_gif_decode},
    {BMP, "BMP", {"BM", 2}, hr_bmp_decode},
    {WEBP, "WebP", {"RIFF????WEBP", 12}, hr_webp_decode},
    {JXL, "JPEG XL", {"\xff\x0a", 2}, NULL},
    {JXL, "JPEG XL", {"\0\0\0\x0cJXL \r\n\x87\n", 12}, NULL},
};

/* How an op treats each format. These are sets of ids. */
typedef struct {
    unsigned takes;
    unsigned animated; /* those whose result has an axis of frames */
    int channels;      /* if the op has no such attribute */
} decode_rules;

typedef struct {
    hr_image_options options;
    hr_dtype dtype;
} decode_state;

static bool has_magic(hr_string file, hr_string magic) {
    if (file.size < magic.size)
        return false;
    for (size_t i = 0; i < magic.size; i++)
        if (magic.data[i] != '?' && magic.data[i] != file.data[i])
            return false;
    return true;
}

static hr_status read_file(const hr_op_call *call, hr_string *file, const image_format **format) {
    const decode_rules *rules = call->op->data;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "contents", file));
    HR_REQUIRE(file->size > 0, "Input is empty.");
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        if (has_magic(*file, formats[i].magic)) {
            *format = &formats[i];
            HR_REQUIRE(rules->takes & formats[i].id,
                       "the file is a %s, which this op does not take. Use decode_image",
                       formats[i].name);
            return HR_OK;
        }
    }
    return hr_error(HR_INVALID_ARGUMENT,
                    "Unknown image file format. A JPEG, PNG, GIF, BMP, WebP or JPEG XL is needed");
}

static hr_status read_jpeg_options(const hr_node *node, hr_jpeg_options *out) {
    int64_t ratio = hr_attr_int(node, "ratio", 1);
    HR_REQUIRE(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8,
               "ratio must be 1, 2, 4 or 8, not %jd", ratio);
    hr_string method = hr_attr_string(node, "dct_method", "");
    bool accurate = hr_string_is(method, "INTEGER_ACCURATE");
    HR_REQUIRE(accurate || method.size == 0 || hr_string_is(method, "INTEGER_FAST"),
               "dct_method must be INTEGER_FAST, INTEGER_ACCURATE or empty, not \"%.*s\"",
               HR_STRING_ARGS(method));
    *out = (hr_jpeg_options){
        .ratio = (int)ratio,
        .fancy_upscaling = hr_attr_bool(node, "fancy_upscaling", true),
        .accurate_dct = accurate,
        .recover_truncated = hr_attr_bool(node, "try_recover_truncated", false),
        .acceptable_fraction = hr_attr_float(node, "acceptable_fraction", 1),
    };
    return HR_OK;
}

static hr_status prepare_decode(hr_op_setup *setup) {
    decode_state *state = setup->state;
    const decode_rules *rules = setup->op->data;
    int64_t channels = hr_attr_int(setup->node, "channels", rules->channels);
    HR_REQUIRE(channels == 0 || channels == 1 || channels == 3 || channels == 4,
               "channels must be 0, 1, 3 or 4, not %jd", channels);
    state->dtype = hr_attr_dtype(setup->node, "dtype", HR_UINT8);
    if (state->dtype != HR_UINT8 && state->dtype != HR_UINT16 && state->dtype != HR_FLOAT32)
        return hr_unsupported_dtype("a decoded image", state->dtype);
    state->options = (hr_image_options){
        .channels = (int)channels,
        .deep = state->dtype != HR_UINT8,
        .first_frame_only = !hr_attr_bool(setup->node, "expand_animations", true),
        .simd = hr_simd_detect(),
    };
    return read_jpeg_options(setup->node, &state->options.jpeg);
}

/* Scales the decoder's pixels to a wider dtype. */
static hr_status widen_output(hr_op_call *call, hr_dtype dtype) {
    HR_SCOPED(hr_tensor) narrow = {0};
    hr_tensor_move(&narrow, &call->outputs[0]);
    HR_TRY(hr_op_allocate(call, 0, dtype, &narrow.shape));
    const void *from = hr_tensor_data(&narrow);
    void *to = hr_tensor_mutable(&call->outputs[0]);
    if (dtype == HR_UINT16)
        for (int64_t i = 0; i < narrow.count; i++)
            ((uint16_t *)to)[i] = (uint16_t)(((const uint8_t *)from)[i] << 8);
    else if (narrow.dtype == HR_UINT8)
        for (int64_t i = 0; i < narrow.count; i++)
            ((float *)to)[i] = (float)((const uint8_t *)from)[i] * (float)(1.0 / UINT8_MAX);
    else
        for (int64_t i = 0; i < narrow.count; i++)
            ((float *)to)[i] = (float)((const uint16_t *)from)[i] * (float)(1.0 / UINT16_MAX);
    return HR_OK;
}

static hr_status fit_frames(bool animated, const image_format *format, hr_shape *shape) {
    if (animated)
        return shape->rank == 4 ? HR_OK : hr_shape_insert(shape, 0, 1);
    if (shape->rank == 4) {
        HR_REQUIRE(shape->dims[0] == 1, "the %s has %jd frames. Use decode_gif or decode_image",
                   format->name, shape->dims[0]);
        hr_shape_remove(shape, 0);
    }
    return HR_OK;
}

static hr_status run_decode(hr_op_call *call) {
    const decode_state *state = call->state;
    const image_format *format;
    hr_string file;
    HR_TRY(read_file(call, &file, &format));
    if (!format->decode)
        return hr_error(HR_UNIMPLEMENTED, "%s images are not supported", format->name);
    HR_TRY(format->decode(call, file, &state->options));
    const decode_rules *rules = call->op->data;
    bool animated = (rules->animated & format->id) && !state->options.first_frame_only;
    HR_TRY(fit_frames(animated, format, &call->outputs[0].shape));
    return call->outputs[0].dtype == state->dtype ? HR_OK : widen_output(call, state->dtype);
}

static hr_status run_decode_and_crop(hr_op_call *call) {
    const decode_state *state = call->state;
    const image_format *format;
    hr_string file;
    HR_TRY(read_file(call, &file, &format));
    const hr_tensor *crop = call->inputs[1];
    HR_TRY(hr_tensor_expect(crop, "crop_window", HR_INT32, 1));
    HR_REQUIRE(crop->count == 4, "crop_window must have 4 elements, not %jd", crop->count);
    const int32_t *values = hr_tensor_data(crop);
    hr_image_options options = state->options;
    options.jpeg.window = &(hr_image_window){values[0], values[1], values[2], values[3]};
    return hr_jpeg_decode(call, file, &options);
}

static hr_status prepare_extract_shape(hr_op_setup *setup) {
    hr_dtype *dtype = setup->state;
    *dtype = hr_attr_dtype(setup->node, "output_type", HR_INT32);
    if (*dtype != HR_INT32 && *dtype != HR_INT64)
        return hr_unsupported_dtype("output_type", *dtype);
    return HR_OK;
}

static hr_status run_extract_shape(hr_op_call *call) {
    const hr_dtype *dtype = call->state;
    hr_string file;
    hr_shape shape;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "contents", &file));
    HR_TRY(hr_jpeg_read_shape(call->context, file, &shape));
    HR_TRY(hr_op_allocate(call, 0, *dtype, HR_SHAPE(3)));
    void *out = hr_tensor_mutable(&call->outputs[0]);
    for (int axis = 0; axis < 3; axis++) {
        if (*dtype == HR_INT32)
            ((int32_t *)out)[axis] = (int32_t)shape.dims[axis];
        else
            ((int64_t *)out)[axis] = shape.dims[axis];
    }
    return HR_OK;
}

#define DECODES(...)                                                                               \
    .state_size = sizeof(decode_state), .prepare = prepare_decode, .data = &(const decode_rules) { \
        __VA_ARGS__                                                                                \
    }
#define DECODES_WHOLE(...) .inputs = 1, DECODES(__VA_ARGS__), .run = run_decode

const hr_op_def hr_image_decode_ops[] = {
    {.name = "DecodeImage", DECODES_WHOLE(ANY_FORMAT, .animated = GIF | WEBP)},
    {.name = "DecodeJpeg", DECODES_WHOLE(ANY_FORMAT & ~BMP, .animated = WEBP)},
    {.name = "DecodePng", DECODES_WHOLE(ANY_FORMAT & ~BMP, .animated = WEBP)},
    {.name = "DecodeGif",
     DECODES_WHOLE(ANY_FORMAT & ~BMP, .animated = ANY_FORMAT & ~JXL, .channels = 3)},
    {.name = "DecodeBmp", DECODES_WHOLE(BMP | WEBP | JXL, .animated = WEBP)},
    {.name = "DecodeWebP", DECODES_WHOLE(JPEG | PNG | WEBP | JXL, .animated = WEBP)},
    {.name = "DecodeAndCropJpeg", .inputs = 2, DECODES(.takes = JPEG), .run = run_decode_and_crop},
    {.name = "ExtractJpegShape",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_extract_shape,
     .run = run_extract_shape},
    {0},
};
