/* PNG files as pixels, identical to TensorFlow's. */
#include <png.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/formats.h"

/* libpng reports errors by longjmp, so all that needs releasing is in here. */
typedef struct {
    png_structp png;
    png_infop info;
    hr_string unread;
    hr_status failure;
} png_reader;

static void on_error(png_structp png, png_const_charp message) {
    png_reader *reader = png_get_error_ptr(png);
    hr_status_free(reader->failure);
    reader->failure = hr_error(HR_INVALID_ARGUMENT, "Invalid PNG data: %s", message);
    png_longjmp(png, 1);
}

static void ignore_warning(HR_UNUSED png_structp png, HR_UNUSED png_const_charp message) {
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    hr_string *unread = png_get_io_ptr(png);
    if (size > unread->size)
        png_error(png, "the file is cut short");
    memcpy(to, unread->data, size);
    *unread = (hr_string){unread->data + size, unread->size - size};
}

static bool has_transparent_colour(const png_reader *reader) {
    return png_get_valid(reader->png, reader->info, PNG_INFO_tRNS) != 0;
}

static int own_channels(const png_reader *reader) {
    if (png_get_color_type(reader->png, reader->info) == PNG_COLOR_TYPE_PALETTE)
        return has_transparent_colour(reader) ? 4 : 3;
    return png_get_channels(reader->png, reader->info);
}

static void convert_alpha(const png_reader *reader, bool wanted) {
    png_structp png = reader->png;
    bool present = png_get_color_type(png, reader->info) & PNG_COLOR_MASK_ALPHA;
    if (!wanted && (present || has_transparent_colour(reader)))
        png_set_strip_alpha(png);
    else if (wanted && !present && has_transparent_colour(reader))
        png_set_tRNS_to_alpha(png);
    else if (wanted && !present) /* as in TensorFlow, this is not opaque below 8 bits */
        png_set_add_alpha(png, (1U << png_get_bit_depth(png, reader->info)) - 1, PNG_FILLER_AFTER);
}

static void convert_colour(const png_reader *reader, bool wanted) {
    png_structp png = reader->png;
    int type = png_get_color_type(png, reader->info);
    if (type == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    if (type & PNG_COLOR_MASK_COLOR) {
        if (!wanted)
            png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    } else {
        if (png_get_bit_depth(png, reader->info) < 8)
            png_set_expand_gray_1_2_4_to_8(png);
        if (wanted)
            png_set_gray_to_rgb(png);
    }
}

static void convert_depth(const png_reader *reader, bool deep) {
    png_set_packing(reader->png);
    if (deep)
        png_set_swap(reader->png);
    else
        png_set_strip_16(reader->png);
}

/* Turns the bytes at the start of a uint16 tensor into its elements. */
static void deepen(hr_tensor *image) {
    const uint8_t *bytes = hr_tensor_data(image);
    uint16_t *samples = hr_tensor_mutable(image);
    for (int64_t i = image->count; i-- > 0;)
        samples[i] = (uint16_t)(bytes[i] * 0x101);
}

static hr_status read_image(png_reader *reader, hr_op_call *call, const hr_image_options *options) {
    png_structp png = reader->png;
    png_set_read_fn(png, &reader->unread, read_bytes);
    /* Text changes no pixel, and each chunk of it may inflate to megabytes. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "zTXt\0iTXt\0tEXt",
                                3);
    png_read_info(png, reader->info);
    int64_t height = png_get_image_height(png, reader->info);
    int64_t width = png_get_image_width(png, reader->info);
    HR_TRY(hr_check_image_size("PNG", 1, height, width));

    int channels = options->channels ? options->channels : own_channels(reader);
    convert_alpha(reader, channels % 2 == 0);
    convert_colour(reader, channels >= 3);
    convert_depth(reader, options->deep);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader->info);
    bool shallow = png_get_bit_depth(png, reader->info) == 8;
    size_t row_size = (size_t)width * (size_t)channels * (shallow ? 1 : 2);
    HR_REQUIRE(png_get_rowbytes(png, reader->info) == row_size,
               "this PNG cannot be decoded to %d channels", channels);

    HR_TRY(hr_op_allocate(call, 0, options->deep ? HR_UINT16 : HR_UINT8,
                          HR_SHAPE(height, width, channels)));
    png_bytep image = hr_tensor_mutable(&call->outputs[0]);
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t row = 0; row < height; row++) {
            HR_TRY(hr_run_check(call->context));
            png_read_row(png, image + (size_t)row * row_size, NULL);
        }
    }
    png_read_end(png, reader->info);
    if (options->deep && shallow)
        deepen(&call->outputs[0]);
    return HR_OK;
}

/* Apart from the reader's owner, whose local variables a longjmp would leave undefined. */
__attribute__((noinline)) static hr_status read_guarded(png_reader *reader, hr_op_call *call,
                                                        const hr_image_options *options) {
    if (setjmp(png_jmpbuf(reader->png)))
        return HR_MOVE(reader->failure);
    return read_image(reader, call, options);
}

hr_status hr_png_decode(hr_op_call *call, hr_string file, const hr_image_options *options) {
    png_reader reader = {.unread = file};
    reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader, on_error, ignore_warning);
    reader.info = png_create_info_struct(reader.png);
    hr_status status = reader.info ? read_guarded(&reader, call, options) : hr_out_of_memory();
    png_destroy_read_struct(&reader.png, &reader.info, NULL);
    hr_status_free(reader.failure);
    return status;
}
