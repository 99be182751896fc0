#include "device/cpu/kernels/image/bilinear.h"

#include <math.h>

#include "common/base/checked.h"
#include "common/base/macros.h"
#include "common/tensor/half.h"

#define WINDOW_SIZE 16
#define PICK_ZERO 0x80

typedef struct {
    const hr_bilinear_kernels *kernels;
    hr_dtype dtype;
    hr_bilinear_row row;
    size_t length;             /* of a resized row, in elements */
    hr_bilinear_group *groups; /* NULL unless bytes are read directly */
    float *converted;          /* a source row, for a dtype that is not read directly */
    float *resized[2];         /* the two latest rows */
    const char *sources[2];    /* what they were made from */
} resizer;

static void across_floats(const hr_bilinear_row *row, const float *source, float *out) {
    for (size_t x = 0; x < row->width; x++) {
        const float *before = source + row->taps[x].before, *after = source + row->taps[x].after;
        float weight = row->taps[x].weight;
        for (size_t channel = 0; channel < row->channels; channel++)
            *out++ = before[channel] + (after[channel] - before[channel]) * weight;
    }
}

static void between(const float *above, const float *below, float weight, size_t count,
                    float *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = above[i] + (below[i] - above[i]) * weight;
}

const hr_bilinear_kernels hr_bilinear_scalar = {.across_floats = across_floats, .between = between};

const hr_bilinear_kernels *hr_bilinear_kernels_for(HR_UNUSED hr_simd_level simd) {
#ifdef __x86_64__
    if (simd >= HR_SIMD_AVX2)
        return &hr_bilinear_avx2;
#endif
    return &hr_bilinear_scalar;
}

static void convert_to_floats(hr_dtype dtype, const void *from, size_t count, float *to) {
#define CONVERT(name, type, conversion)                                                            \
    case name:                                                                                     \
        for (size_t i = 0; i < count; i++)                                                         \
            to[i] = conversion(((const type *)from)[i]);                                           \
        break
    switch (dtype) {
        CONVERT(HR_UINT8, uint8_t, (float));
        CONVERT(HR_INT8, int8_t, (float));
        CONVERT(HR_UINT16, uint16_t, (float));
        CONVERT(HR_INT16, int16_t, (float));
        CONVERT(HR_UINT32, uint32_t, (float));
        CONVERT(HR_INT32, int32_t, (float));
        CONVERT(HR_UINT64, uint64_t, (float));
        CONVERT(HR_INT64, int64_t, (float));
        CONVERT(HR_FLOAT16, uint16_t, hr_float16_to_float);
        CONVERT(HR_BFLOAT16, uint16_t, hr_bfloat16_to_float);
        CONVERT(HR_FLOAT64, double, (float));
    default:
        memcpy(to, from, count * sizeof *to);
    }
#undef CONVERT
}

/* `stride` is the distance between two source positions. */
static hr_bilinear_tap tap_at(const hr_resize_axis *axis, int64_t index, size_t stride) {
    float position = hr_resize_position(axis, index), whole = floorf(position);
    int64_t before = (int64_t)whole, after = before + (position > whole);
    return (hr_bilinear_tap){
        .before = (size_t)HR_CLAMP(before, 0, axis->source_size - 1) * stride,
        .after = (size_t)HR_CLAMP(after, 0, axis->source_size - 1) * stride,
        .weight = position - whole,
    };
}

/* Plans one half of a group from the taps of its four elements. False if they lie too far apart. */
static bool plan_window(const hr_bilinear_tap taps[4], size_t source_length, size_t half,
                        hr_bilinear_group *group) {
    size_t start = source_length - WINDOW_SIZE;
    for (size_t i = 0; i < 4; i++)
        start = HR_MIN(start, taps[i].before);
    group->windows[half] = start;
    for (size_t i = 0; i < 4; i++) {
        if (taps[i].after - start >= WINDOW_SIZE)
            return false;
        uint8_t picks[4] = {(uint8_t)(taps[i].before - start), PICK_ZERO,
                            (uint8_t)(taps[i].after - start), PICK_ZERO};
        memcpy(group->picks[4 * half + i], picks, sizeof picks);
        group->weights[4 * half + i] = taps[i].weight;
    }
    return true;
}

static size_t group_count(const resizer *self) {
    return (self->length + 7) / 8;
}

/* The last group is filled up with more of the last pixel. */
static bool plan_groups(const resizer *self, hr_bilinear_group *groups) {
    const hr_bilinear_row *row = &self->row;
    if (row->source_length < WINDOW_SIZE)
        return false;
    size_t x = 0, channel = 0;
    for (size_t half = 0; half < 2 * group_count(self); half++) {
        hr_bilinear_tap taps[4];
        for (size_t i = 0; i < 4; i++) {
            const hr_bilinear_tap *tap = &row->taps[x];
            taps[i] = (hr_bilinear_tap){tap->before + channel, tap->after + channel, tap->weight};
            if (++channel == row->channels) {
                channel = 0;
                x += x + 1 < row->width;
            }
        }
        if (!plan_window(taps, row->source_length, half % 2, &groups[half / 2]))
            return false;
    }
    return true;
}

/* Adds `count` items to a layout of `*size` bytes, and gives their offset. */
static hr_status lay_out(size_t count, size_t item_size, int64_t *size, int64_t *offset) {
    int64_t bytes;
    HR_TRY(hr_checked_mul((int64_t)count, (int64_t)item_size, &bytes));
    *offset = *size;
    return hr_checked_add(*size, (bytes / 64 + 1) * 64, size);
}

/* Plans the pass across a row, in a block that the caller then owns. */
static hr_status plan(resizer *self, hr_memory *memory, const hr_resize_axis *columns,
                      hr_block **scratch) {
    hr_bilinear_row *row = &self->row;
    bool direct = self->dtype == HR_UINT8 && self->kernels->across_bytes;
    int64_t size = 0, taps_at, groups_at, converted_at, resized_at[2];
    HR_TRY(lay_out(row->width, sizeof(hr_bilinear_tap), &size, &taps_at));
    HR_TRY(lay_out(direct ? group_count(self) : 0, sizeof(hr_bilinear_group), &size, &groups_at));
    HR_TRY(lay_out(row->source_length, sizeof(float), &size, &converted_at));
    for (int i = 0; i < 2; i++)
        HR_TRY(lay_out(self->length + HR_BILINEAR_SLACK, sizeof(float), &size, &resized_at[i]));
    HR_TRY(hr_block_new(memory, (size_t)size, scratch));

    char *base = (*scratch)->data;
    hr_bilinear_tap *taps = (void *)(base + taps_at);
    for (size_t x = 0; x < row->width; x++)
        taps[x] = tap_at(columns, (int64_t)x, row->channels);
    row->taps = taps;
    hr_bilinear_group *groups = (void *)(base + groups_at);
    self->groups = direct && plan_groups(self, groups) ? groups : NULL;
    self->converted = (void *)(base + converted_at);
    for (int i = 0; i < 2; i++)
        self->resized[i] = (void *)(base + resized_at[i]);
    return HR_OK;
}

static void resize_across(const resizer *self, const void *source, float *out) {
    if (self->groups) {
        self->kernels->across_bytes(self->groups, group_count(self), source, out);
        return;
    }
    if (self->dtype != HR_FLOAT32) {
        convert_to_floats(self->dtype, source, self->row.source_length, self->converted);
        source = self->converted;
    }
    self->kernels->across_floats(&self->row, source, out);
}

/* A source row at its new width. Making it leaves the one made from `kept` in place. */
static const float *resized_row(resizer *self, const char *source, const char *kept) {
    for (int slot = 0; slot < 2; slot++)
        if (self->sources[slot] == source)
            return self->resized[slot];
    int slot = self->sources[0] == kept;
    self->sources[slot] = source;
    resize_across(self, source, self->resized[slot]);
    return self->resized[slot];
}

hr_status hr_resize_bilinear(hr_memory *memory, hr_simd_level simd, const hr_tensor *images,
                             const hr_resize_axis *rows, const hr_resize_axis *columns,
                             float *out) {
    const char *image = hr_tensor_data(images);
    if (images->count == 0 ||
        (rows->size == rows->source_size && columns->size == columns->source_size)) {
        convert_to_floats(images->dtype, image, (size_t)images->count, out);
        return HR_OK;
    }
    size_t channels = (size_t)images->shape.dims[3];
    resizer self = {
        .kernels = hr_bilinear_kernels_for(simd),
        .dtype = images->dtype,
        .row = {.width = (size_t)columns->size,
                .channels = channels,
                .source_length = (size_t)columns->source_size * channels},
        .length = (size_t)columns->size * channels,
    };
    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(plan(&self, memory, columns, &scratch));

    size_t stride = self.row.source_length * hr_dtype_size(images->dtype);
    for (int64_t index = 0; index < images->shape.dims[0]; index++) {
        for (int64_t y = 0; y < rows->size; y++, out += self.length) {
            hr_bilinear_tap tap = tap_at(rows, y, stride);
            const float *above = resized_row(&self, image + tap.before, image + tap.after);
            const float *below = resized_row(&self, image + tap.after, image + tap.before);
            self.kernels->between(above, below, tap.weight, self.length, out);
        }
        image += (size_t)rows->source_size * stride;
    }
    return HR_OK;
}
