/* Pixels as JPEG files. */
#include "common/base/macros.h"
#include "device/cpu/kernels/image/encode.h"
#include "device/cpu/kernels/image/jpeg_session.h"

typedef struct {
    struct jpeg_destination_mgr destination;
    const hr_image_pixels *image;
    const hr_jpeg_style *style;
    hr_image_file *file;
} request;

static void give_room(j_compress_ptr info) {
    hr_image_file *file = HR_CONTAINER_OF(info->dest, request, destination)->file;
    hr_status status = hr_image_file_reserve(file, 1);
    if (status)
        hr_jpeg_fail(hr_jpeg_session_of(info), status);
    info->dest->next_output_byte = (JOCTET *)file->block->data + file->size;
    info->dest->free_in_buffer = file->block->size - file->size;
    file->size = file->block->size;
}

static boolean give_more_room(j_compress_ptr info) {
    give_room(info);
    return TRUE;
}

static void take_room_back(j_compress_ptr info) {
    HR_CONTAINER_OF(info->dest, request, destination)->file->size -= info->dest->free_in_buffer;
}

static void configure(j_compress_ptr info, const hr_image_pixels *image,
                      const hr_jpeg_style *style) {
    /* libjpeg refuses a side that is too long, as long as it sees one. */
    info->image_height = (JDIMENSION)HR_MIN(image->height, INT32_MAX);
    info->image_width = (JDIMENSION)HR_MIN(image->width, INT32_MAX);
    info->input_components = (int)image->channels;
    info->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, style->quality, TRUE);
    info->optimize_coding = style->optimize;
    info->density_unit = (UINT8)style->density_unit;
    info->X_density = style->x_density;
    info->Y_density = style->y_density;
    if (style->progressive)
        jpeg_simple_progression(info);
    if (!style->subsample)
        info->comp_info[0].h_samp_factor = info->comp_info[0].v_samp_factor = 1;
}

static void write_xmp(j_compress_ptr info, hr_string xmp) {
    static const char label[] = "http://ns.adobe.com/xap/1.0/";
    jpeg_write_m_header(info, JPEG_APP0 + 1, (unsigned)HR_MIN(sizeof label + xmp.size, INT32_MAX));
    for (size_t i = 0; i < sizeof label + xmp.size; i++)
        jpeg_write_m_byte(info, i < sizeof label ? label[i] : xmp.data[i - sizeof label]);
}

static hr_status encode(hr_jpeg_session *session, void *argument) {
    request *job = argument;
    j_compress_ptr info = &session->writer;
    info->dest = &job->destination;
    configure(info, job->image, job->style);
    jpeg_start_compress(info, TRUE);
    if (job->style->xmp.size > 0)
        write_xmp(info, job->style->xmp);
    size_t row_size = (size_t)(job->image->width * job->image->channels);
    while (info->next_scanline < info->image_height) {
        HR_TRY(hr_run_check(session->context));
        JSAMPROW row = (JSAMPROW)job->image->data + info->next_scanline * row_size;
        jpeg_write_scanlines(info, &row, 1);
    }
    jpeg_finish_compress(info);
    return HR_OK;
}

hr_status hr_jpeg_encode(const hr_run_context *context, const hr_image_pixels *image,
                         const hr_jpeg_style *style, hr_image_file *file) {
    request job = {.destination = {.init_destination = give_room,
                                   .empty_output_buffer = give_more_room,
                                   .term_destination = take_room_back},
                   .image = image,
                   .style = style,
                   .file = file};
    return hr_jpeg_run_writer(context, encode, &job);
}
