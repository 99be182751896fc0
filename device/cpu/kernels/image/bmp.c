/* BMP files, read as TensorFlow reads them: uncompressed, and with 8 bits a pixel taken for grey,
 * whatever the palette says. */
#include "common/base/unaligned.h"
#include "device/cpu/kernels/image/formats.h"

enum {
    OFFSET_AT = 10,
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    BITS_AT = 28,
    SHORTEST_HEADER = 32
};

static inline void convert_fixed_row(const uint8_t *restrict in, size_t own, size_t width,
                                     size_t channels, uint8_t *restrict out) {
    for (size_t x = 0; x < width; x++, in += own, out += channels) {
        for (size_t channel = 0; channel < 3; channel++)
            out[channel] = in[own == 1 ? 0 : 2 - channel];
        if (channels == 4)
            out[3] = own == 4 ? in[3] : UINT8_MAX;
    }
}

static void convert_row(const uint8_t *in, size_t own, size_t width, size_t channels,
                        uint8_t *out) {
    if (channels == 1)
        memcpy(out, in, width);
    else if (own == 3 && channels == 3)
        convert_fixed_row(in, 3, width, 3, out);
    else
        convert_fixed_row(in, own, width, channels, out);
}

hr_status hr_bmp_decode(hr_op_call *call, hr_string file, const hr_image_options *options) {
    HR_REQUIRE(options->channels != 1, "a BMP cannot be decoded to 1 channel");
    HR_REQUIRE(file.size >= SHORTEST_HEADER, "Invalid BMP data: the file is cut short");
    int64_t offset = (int32_t)hr_load32(file.data + OFFSET_AT);
    int64_t width = (int32_t)hr_load32(file.data + WIDTH_AT);
    int64_t signed_height = (int32_t)hr_load32(file.data + HEIGHT_AT), height = labs(signed_height);
    int bits = (int16_t)hr_load32(file.data + BITS_AT), own = bits / 8;
    HR_REQUIRE(own == 1 || own == 3 || own == 4,
               "the BMP has %d bits a pixel, where 8, 24 or 32 are needed", bits);
    HR_REQUIRE(width > 0 && height > 0 && offset >= 0,
               "Invalid BMP data: %jd x %jd pixels at offset %jd", height, width, offset);
    HR_TRY(hr_check_image_size("BMP", 1, height, width));
    int64_t stride = (own * width + 3) / 4 * 4, size = offset + height * stride;
    HR_REQUIRE(file.size == (size_t)size, "Invalid BMP data: the file has %zu bytes, not %jd",
               file.size, size);

    int channels = options->channels ? options->channels : own;
    HR_TRY(hr_op_allocate(call, 0, HR_UINT8, HR_SHAPE(height, width, channels)));
    const uint8_t *rows = (const uint8_t *)file.data + offset;
    uint8_t *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t y = 0; y < height; y++, out += width * channels)
        convert_row(rows + (signed_height < 0 ? y : height - 1 - y) * stride, (size_t)own,
                    (size_t)width, (size_t)channels, out);
    return HR_OK;
}
