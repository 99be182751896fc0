/* Pixels as PNG files. */
#include <png.h>
#include <zlib.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/encode.h"

/* libpng reports errors by longjmp, so all that needs releasing is in here. */
typedef struct {
    png_structp png;
    png_infop info;
    hr_image_file *file;
    hr_status failure;
} png_writer;

static void on_error(png_structp png, png_const_charp message) {
    png_writer *writer = png_get_error_ptr(png);
    if (!writer->failure)
        writer->failure = hr_error(HR_INTERNAL, "PNG encoding failed: %s", message);
    png_longjmp(png, 1);
}

static void ignore_warning(HR_UNUSED png_structp png, HR_UNUSED png_const_charp message) {
}

static void ignore_flush(HR_UNUSED png_structp png) {
}

static void write_bytes(png_structp png, png_bytep bytes, size_t size) {
    png_writer *writer = png_get_io_ptr(png);
    writer->failure = hr_image_file_reserve(writer->file, size);
    if (writer->failure)
        png_longjmp(png, 1);
    memcpy(writer->file->block->data + writer->file->size, bytes, size);
    writer->file->size += size;
}

static hr_status write_image(png_writer *writer, const hr_run_context *context,
                             const hr_image_pixels *image, int level) {
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
    png_structp png = writer->png;
    png_set_write_fn(png, writer, write_bytes, ignore_flush);
    png_set_compression_level(png, level);
    png_set_compression_mem_level(png, MAX_MEM_LEVEL);
    png_set_IHDR(png, writer->info, (png_uint_32)HR_MIN(image->width, UINT32_MAX),
                 (png_uint_32)HR_MIN(image->height, UINT32_MAX), 8 * (int)image->sample_size,
                 types[image->channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, writer->info);
    png_set_swap(png);
    size_t row_size = (size_t)(image->width * image->channels) * image->sample_size;
    for (size_t row = 0; row < (size_t)image->height; row++) {
        HR_TRY(hr_run_check(context));
        png_write_row(png, (png_const_bytep)image->data + row * row_size);
    }
    png_write_end(png, NULL);
    return HR_OK;
}

/* Apart from the writer's owner, whose local variables a longjmp would leave undefined. */
__attribute__((noinline)) static hr_status write_guarded(png_writer *writer,
                                                         const hr_run_context *context,
                                                         const hr_image_pixels *image, int level) {
    if (setjmp(png_jmpbuf(writer->png)))
        return HR_MOVE(writer->failure);
    return write_image(writer, context, image, level);
}

hr_status hr_png_encode(const hr_run_context *context, const hr_image_pixels *image, int level,
                        hr_image_file *file) {
    png_writer writer = {.file = file};
    writer.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &writer, on_error, ignore_warning);
    writer.info = png_create_info_struct(writer.png);
    hr_status status =
        writer.info ? write_guarded(&writer, context, image, level) : hr_out_of_memory();
    png_destroy_write_struct(&writer.png, &writer.info);
    hr_status_free(writer.failure);
    return status;
}
