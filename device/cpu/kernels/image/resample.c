#include "device/cpu/kernels/image/resample.h"

#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/loops.h"

#define CACHED_ROWS 16

/* The rows of all the images, as floats. A row is converted once for the sums that it is part of.
 */
typedef struct {
    const hr_loops *loops;
    hr_dtype dtype;
    const char *data;
    size_t length;
    hr_tensor cache;
    const char *cached[CACHED_ROWS];
} float_rows;

static void float_rows_clear(float_rows *rows) {
    hr_tensor_clear(&rows->cache);
}

static hr_status open_rows(hr_memory *memory, hr_simd_level simd, const hr_tensor *images,
                           float_rows *out) {
    int64_t length = hr_shape_product(&images->shape, 2, 4);
    *out = (float_rows){.loops = hr_loops_for(simd),
                        .dtype = images->dtype,
                        .data = hr_tensor_data(images),
                        .length = (size_t)length};
    int64_t slots = images->dtype == HR_FLOAT32 ? 0 : HR_MIN(images->count / length, CACHED_ROWS);
    return hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(slots, length), &out->cache);
}

/* Lasts until a row that is CACHED_ROWS or more away is asked for. */
static const float *row_at(float_rows *rows, size_t index) {
    const void *source = rows->data + index * rows->length * hr_dtype_size(rows->dtype);
    if (rows->dtype == HR_FLOAT32)
        return source;
    size_t slot = index % CACHED_ROWS;
    float *row = (float *)hr_tensor_mutable(&rows->cache) + slot * rows->length;
    if (rows->cached[slot] != source)
        hr_loops_cast(rows->loops, rows->dtype, source, HR_FLOAT32, row, rows->length);
    rows->cached[slot] = source;
    return row;
}

hr_status hr_filter_new(hr_memory *memory, int64_t size, int64_t span, float zero, hr_filter *out,
                        hr_block **storage) {
    int64_t bytes;
    HR_TRY(hr_checked_mul(size, span * (int64_t)sizeof *out->taps + (int64_t)sizeof *out->counts,
                          &bytes));
    HR_TRY(hr_block_new(memory, (size_t)bytes, storage));
    size_t *counts = (void *)(*storage)->data;
    *out = (hr_filter){(size_t)size, (size_t)span, counts, (void *)(counts + size), zero};
    return HR_OK;
}

/* Row `y` of the result, for the image that starts at row `top`. */
static void filter_down(const hr_image_loops *loops, const hr_filter *filter, size_t y,
                        float_rows *source, size_t top, float *out) {
    const hr_filter_tap *taps = filter->taps + y * filter->span;
    hr_fill_floats(out, source->length, filter->zero);
    for (size_t done = 0; done < filter->counts[y]; done += HR_FILTER_ROWS) {
        size_t count = HR_MIN(filter->counts[y] - done, HR_FILTER_ROWS);
        const float *rows[HR_FILTER_ROWS];
        for (size_t i = 0; i < count; i++)
            rows[i] = row_at(source, top + (size_t)taps[done + i].source);
        loops->add_rows(rows, taps + done, count, source->length, out);
    }
}

/* Room for the rows that are filtered across together. It is zeroed, as all of it is read. */
static hr_status new_strip(hr_memory *memory, const hr_tensor *images, hr_tensor *out) {
    int64_t stride = hr_shape_product(&images->shape, 2, 4) + HR_PIXEL_SLACK;
    HR_TRY(hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(HR_FILTER_ROWS, stride), out));
    memset(hr_tensor_mutable(out), 0, hr_tensor_bytes(out));
    return HR_OK;
}

hr_status hr_resample_down_first(const hr_run_context *context, hr_simd_level simd,
                                 const hr_tensor *images, const hr_filter *rows,
                                 const hr_filter *columns, float *out) {
    const hr_image_loops *loops = hr_image_loops_for(simd);
    HR_SCOPED(float_rows) source = {0};
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(open_rows(context->memory, simd, images, &source));
    HR_TRY(new_strip(context->memory, images, &scratch));
    float *strip = hr_tensor_mutable(&scratch);
    size_t stride = (size_t)scratch.shape.dims[1], channels = (size_t)images->shape.dims[3];

    for (int64_t index = 0; index < images->shape.dims[0]; index++) {
        size_t top = (size_t)(index * images->shape.dims[1]);
        for (size_t y = 0; y < rows->size; y += HR_FILTER_ROWS) {
            HR_TRY(hr_run_check(context));
            size_t count = HR_MIN(rows->size - y, HR_FILTER_ROWS);
            for (size_t i = 0; i < count; i++)
                filter_down(loops, rows, y + i, &source, top, strip + i * stride);
            loops->filter_rows(columns, strip, stride, channels, count, out);
            out += count * columns->size * channels;
        }
    }
    return HR_OK;
}

/* Writes [height, width, channels] of `narrowed`, from the image that starts at `image`. */
static hr_status filter_across(const hr_run_context *context, hr_simd_level simd, hr_dtype dtype,
                               const char *image, const hr_filter *columns, hr_tensor *scratch,
                               hr_tensor *narrowed) {
    float *strip = hr_tensor_mutable(scratch), *out = hr_tensor_mutable(narrowed);
    size_t stride = (size_t)scratch->shape.dims[1], length = stride - HR_PIXEL_SLACK;
    size_t height = (size_t)narrowed->shape.dims[1], channels = (size_t)narrowed->shape.dims[3];
    for (size_t y = 0; y < height; y += HR_FILTER_ROWS) {
        HR_TRY(hr_run_check(context));
        size_t count = HR_MIN(height - y, HR_FILTER_ROWS);
        for (size_t i = 0; i < count; i++, image += length * hr_dtype_size(dtype))
            hr_loops_cast(hr_loops_for(simd), dtype, image, HR_FLOAT32, strip + i * stride, length);
        hr_image_loops_for(simd)->filter_rows(columns, strip, stride, channels, count,
                                              out + y * columns->size * channels);
    }
    return HR_OK;
}

hr_status hr_resample_across_first(const hr_run_context *context, hr_simd_level simd,
                                   const hr_tensor *images, const hr_filter *rows,
                                   const hr_filter *columns, float *out) {
    const int64_t *dims = images->shape.dims;
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_SCOPED(hr_tensor) narrowed = {0};
    HR_SCOPED(float_rows) source = {0};
    HR_TRY(new_strip(context->memory, images, &scratch));
    HR_TRY(hr_tensor_new(context->memory, HR_FLOAT32,
                         HR_SHAPE(1, dims[1], (int64_t)columns->size, dims[3]), &narrowed));
    HR_TRY(open_rows(context->memory, simd, &narrowed, &source));

    const char *image = hr_tensor_data(images);
    for (int64_t index = 0; index < dims[0]; index++) {
        HR_TRY(filter_across(context, simd, images->dtype, image, columns, &scratch, &narrowed));
        for (size_t y = 0; y < rows->size; y++, out += source.length)
            filter_down(hr_image_loops_for(simd), rows, y, &source, 0, out);
        image += hr_tensor_bytes(images) / (size_t)dims[0];
    }
    return HR_OK;
}
