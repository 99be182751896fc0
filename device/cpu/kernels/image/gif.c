/* GIF files, composed as TensorFlow composes them: the canvas is as large as the largest frame and
 * starts black, each frame is drawn over the one before, and damage ends an animation early. */
#include <gif_lib.h>

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/image/formats.h"

/* A frame, at the start of a block. */
typedef struct {
    int left, top, width, height;
    int transparent; /* an index, or NO_TRANSPARENT_COLOR */
    int colour_count;
    GifColorType colours[256];
    GifPixelType indices[];
} gif_frame;

typedef struct {
    const hr_run_context *context;
    hr_string unread;
    GifFileType *gif;
    bool first_only;
    bool controlled; /* whether the next frame has had its control block */
    int transparent;
    int width, height;
    HR_VECTOR(hr_block *) frames;
} gif_reader;

static void gif_reader_clear(gif_reader *reader) {
    HR_FOR_EACH (frame, &reader->frames)
        hr_block_unref(*frame);
    free(reader->frames.items);
    if (reader->gif)
        DGifCloseFile(reader->gif, NULL);
}

static int read_bytes(GifFileType *gif, GifByteType *to, int wanted) {
    hr_string *unread = gif->UserData;
    size_t size = HR_MIN((size_t)wanted, unread->size);
    memcpy(to, unread->data, size);
    *unread = (hr_string){unread->data + size, unread->size - size};
    return (int)size;
}

/* DATA_LOSS, to tell it from the failures that even a later frame causes. */
static hr_status damage(int error) {
    const char *message = GifErrorString(error);
    return hr_error(HR_DATA_LOSS, "Invalid GIF data: %s", message ? message : "it cannot be read");
}

#define TRY_GIF(reader, call)                                                                      \
    do {                                                                                           \
        if ((call) != GIF_OK)                                                                      \
            return damage((reader)->gif->Error);                                                   \
    } while (0)

static hr_status read_extension(gif_reader *reader) {
    int kind;
    GifByteType *piece; /* a length, and that many bytes */
    TRY_GIF(reader, DGifGetExtension(reader->gif, &kind, &piece));
    GraphicsControlBlock control;
    if (piece && kind == GRAPHICS_EXT_FUNC_CODE && !reader->controlled) {
        reader->controlled = true;
        if (DGifExtensionToGCB(piece[0], piece + 1, &control) == GIF_OK)
            reader->transparent = control.TransparentColor;
    }
    while (piece)
        TRY_GIF(reader, DGifGetExtensionNext(reader->gif, &piece));
    return HR_OK;
}

static hr_status skip_indices(gif_reader *reader) {
    int code_size;
    GifByteType *piece;
    TRY_GIF(reader, DGifGetCode(reader->gif, &code_size, &piece));
    while (piece)
        TRY_GIF(reader, DGifGetCodeNext(reader->gif, &piece));
    return HR_OK;
}

static hr_status read_indices(gif_reader *reader, gif_frame *frame) {
    static const struct { int first, step; } passes[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    bool interlaced = reader->gif->Image.Interlace;
    for (size_t pass = interlaced; pass < (interlaced ? HR_COUNT_OF(passes) : 1); pass++) {
        for (int y = passes[pass].first; y < frame->height; y += passes[pass].step) {
            HR_TRY(hr_run_check(reader->context));
            GifPixelType *row = frame->indices + (size_t)y * (size_t)frame->width;
            TRY_GIF(reader, DGifGetLine(reader->gif, row, frame->width));
        }
    }
    return HR_OK;
}

static hr_status read_frame(gif_reader *reader) {
    TRY_GIF(reader, DGifGetImageHeader(reader->gif));
    const GifImageDesc *image = &reader->gif->Image;
    if (image->Width <= 0 || image->Height <= 0)
        return damage(D_GIF_ERR_IMAGE_DEFECT);
    int width = HR_MAX(reader->width, image->Width), height = HR_MAX(reader->height, image->Height);
    bool wanted = !reader->first_only || reader->frames.count == 0;
    if (!wanted && width == reader->width && height == reader->height)
        return skip_indices(reader);
    HR_TRY(hr_check_image_size("GIF", (int64_t)reader->frames.count + wanted, height, width));

    HR_AUTO(hr_block) *block = NULL;
    size_t size = sizeof(gif_frame) + (size_t)image->Width * (size_t)image->Height;
    HR_TRY(hr_block_new(reader->context->memory, size, &block));
    gif_frame *frame = (void *)block->data;
    const ColorMapObject *palette = image->ColorMap ? image->ColorMap : reader->gif->SColorMap;
    *frame = (gif_frame){.left = image->Left,
                         .top = image->Top,
                         .width = image->Width,
                         .height = image->Height,
                         .transparent = reader->transparent,
                         .colour_count = palette ? palette->ColorCount : 0};
    if (palette)
        memcpy(frame->colours, palette->Colors,
               (size_t)palette->ColorCount * sizeof *frame->colours);
    HR_TRY(read_indices(reader, frame));
    reader->width = width;
    reader->height = height;
    if (wanted) {
        HR_TRY(HR_VECTOR_RESERVE(&reader->frames, 1));
        reader->frames.items[reader->frames.count++] = HR_MOVE(block);
    }
    reader->controlled = false;
    reader->transparent = NO_TRANSPARENT_COLOR;
    return HR_OK;
}

/* Reads until it cannot, so it always gives a reason. */
static hr_status read_frames(gif_reader *reader) {
    int error;
    reader->gif = DGifOpen(&reader->unread, read_bytes, &error);
    if (!reader->gif)
        return damage(error);
    for (;;) {
        GifRecordType record;
        TRY_GIF(reader, DGifGetRecordType(reader->gif, &record));
        if (record == TERMINATE_RECORD_TYPE)
            return damage(D_GIF_ERR_NO_IMAG_DSCR);
        HR_TRY(record == IMAGE_DESC_RECORD_TYPE ? read_frame(reader) : read_extension(reader));
    }
}

static hr_status draw_frame(const gif_reader *reader, const gif_frame *frame,
                            GifColorType *canvas) {
    HR_REQUIRE(frame->colour_count > 0, "Invalid GIF data: a frame has no palette");
    int width = HR_MIN(frame->width, reader->width - frame->left);
    int height = HR_MIN(frame->height, reader->height - frame->top);
    for (int y = 0; width > 0 && y < height; y++) {
        const GifPixelType *indices = frame->indices + (size_t)y * (size_t)frame->width;
        GifColorType *row = canvas + (size_t)(frame->top + y) * (size_t)reader->width + frame->left;
        for (int x = 0; x < width; x++) {
            if (indices[x] == frame->transparent)
                continue;
            HR_REQUIRE(indices[x] < frame->colour_count,
                       "Invalid GIF data: colour %d is not in a palette of %d", indices[x],
                       frame->colour_count);
            row[x] = frame->colours[indices[x]];
        }
    }
    return HR_OK;
}

hr_status hr_gif_decode(hr_op_call *call, hr_string file, const hr_image_options *options) {
    HR_REQUIRE(options->channels == 0 || options->channels == 3,
               "a GIF cannot be decoded to %d channels", options->channels);
    HR_SCOPED(gif_reader) reader = {.context = call->context,
                                    .unread = file,
                                    .first_only = options->first_frame_only,
                                    .transparent = NO_TRANSPARENT_COLOR};
    hr_status end = read_frames(&reader);
    if (hr_status_code(end) != HR_DATA_LOSS)
        return end;
    if (reader.frames.count == 0)
        return hr_recode(end, HR_INVALID_ARGUMENT);
    hr_status_free(end);

    HR_TRY(hr_op_allocate(call, 0, HR_UINT8,
                          HR_SHAPE((int64_t)reader.frames.count, reader.height, reader.width, 3)));
    GifColorType *canvas = hr_tensor_mutable(&call->outputs[0]);
    size_t pixels = (size_t)reader.height * (size_t)reader.width;
    for (size_t i = 0; i < reader.frames.count; i++, canvas += pixels) {
        if (i == 0)
            memset(canvas, 0, pixels * sizeof *canvas);
        else
            memcpy(canvas, canvas - pixels, pixels * sizeof *canvas);
        HR_TRY(draw_frame(&reader, (const void *)reader.frames.items[i]->data, canvas));
    }
    return HR_OK;
}
