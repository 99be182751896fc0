/* CropAndResize. As in a bilinear resize, source rows are resized across, and then blended. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/image/bilinear.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/loops.h"

enum {
    BILINEAR,
    NEAREST
};

typedef struct {
    int method;
    float outside;
    hr_simd_level simd;
} crop_state;

typedef struct {
    const crop_state *state;
    const hr_tensor *images;
    int64_t height, width; /* of a crop */
    hr_tensor taps, converted, resized;

    /* The rest is for one box. Only the columns that it covers are read. */
    hr_bilinear_row row;
    size_t margin;   /* elements at the start of a crop's row that lie outside the image */
    int64_t corner;  /* the first element that is read in the image's first row */
    int64_t held[2]; /* the source rows in `resized` */
} cropper;

static void cropper_clear(cropper *self) {
    hr_tensor_clear(&self->taps);
    hr_tensor_clear(&self->converted);
    hr_tensor_clear(&self->resized);
}

static hr_status prepare_crop(hr_op_setup *setup) {
    static const char *const methods[] = {"bilinear", "nearest", NULL};
    crop_state *state = setup->state;
    state->outside = hr_attr_float(setup->node, "extrapolation_value", 0);
    state->simd = hr_simd_detect();
    return hr_attr_choice(setup->node, "method", methods, &state->method);
}

/* Where sample `index` of `count` lies, from one edge of a box to the other. False if that is
 * outside the image. */
static bool sample_at(const cropper *self, int axis, const float *box, int64_t index,
                      hr_bilinear_tap *out) {
    int64_t count = axis == 0 ? self->height : self->width;
    int64_t last = self->images->shape.dims[1 + axis] - 1;
    float from = box[axis], to = box[axis + 2], position;
    if (count > 1)
        position =
            from * (float)last + (float)index * ((to - from) * (float)last / (float)(count - 1));
    else
        position = (float)(0.5 * (from + to) * (double)last);
    if (!(position >= 0 && position <= (double)last))
        return false;
    if (self->state->method == NEAREST)
        position = roundf(position);
    size_t before = (size_t)position;
    float weight = position - (float)before;
    *out = (hr_bilinear_tap){before, before + (weight > 0), weight};
    return true;
}

/* The samples that are inside the image follow one another. */
static void plan_columns(cropper *self, const float *box, int64_t image) {
    const hr_shape *shape = &self->images->shape;
    hr_bilinear_tap *taps = hr_tensor_mutable(&self->taps);
    size_t channels = (size_t)shape->dims[3], count = 0, first = SIZE_MAX, last = 0;
    self->margin = 0;
    for (int64_t x = 0; x < self->width; x++) {
        if (sample_at(self, 1, box, x, &taps[count])) {
            first = HR_MIN(first, taps[count].before);
            last = HR_MAX(last, taps[count].after);
            count++;
        } else if (count == 0) {
            self->margin += channels;
        }
    }
    first = HR_MIN(first, last);
    for (size_t x = 0; x < count; x++) {
        taps[x].before = (taps[x].before - first) * channels;
        taps[x].after = (taps[x].after - first) * channels;
    }
    self->row = (hr_bilinear_row){taps, count, channels, (last + 1 - first) * channels};
    self->corner = image * hr_shape_product(shape, 1, 4) + (int64_t)(first * channels);
    self->held[0] = self->held[1] = -1;
}

static void resize_across(cropper *self, int64_t y, float *out) {
    const hr_bilinear_row *row = &self->row;
    const hr_tensor *images = self->images;
    float *source = hr_tensor_mutable(&self->converted);
    hr_loops_cast(hr_loops_for(self->state->simd), images->dtype,
                  hr_element_at(images, self->corner + y * hr_shape_product(&images->shape, 2, 4)),
                  HR_FLOAT32, source, row->source_length);
    if (self->state->method == BILINEAR) {
        hr_bilinear_kernels_for(self->state->simd)->across_floats(row, source, out);
        return;
    }
    for (size_t x = 0; x < row->width; x++)
        for (size_t channel = 0; channel < row->channels; channel++)
            *out++ = source[row->taps[x].before + channel];
}

/* Two neighbouring rows are held at once. */
static const float *resized_row(cropper *self, size_t y) {
    float *row =
        (float *)hr_tensor_mutable(&self->resized) + y % 2 * (size_t)self->resized.shape.dims[1];
    if (self->held[y % 2] != (int64_t)y)
        resize_across(self, (int64_t)y, row);
    self->held[y % 2] = (int64_t)y;
    return row;
}

static void crop_row(cropper *self, const float *box, int64_t y, float *out) {
    size_t length = (size_t)self->width * self->row.channels;
    size_t inside = self->row.width * self->row.channels;
    hr_bilinear_tap tap;
    if (!sample_at(self, 0, box, y, &tap)) {
        hr_fill_floats(out, length, self->state->outside);
        return;
    }
    hr_fill_floats(out, self->margin, self->state->outside);
    out += self->margin;
    const float *above = resized_row(self, tap.before), *below = resized_row(self, tap.after);
    if (self->state->method == BILINEAR)
        hr_bilinear_kernels_for(self->state->simd)->between(above, below, tap.weight, inside, out);
    else
        memcpy(out, above, inside * sizeof *out);
    hr_fill_floats(out + inside, length - self->margin - inside, self->state->outside);
}

/* Gives the number of boxes. */
static hr_status check_boxes(const hr_tensor *boxes, const hr_tensor *indices, int64_t batch,
                             int64_t *count) {
    HR_TRY(hr_tensor_expect(boxes, "boxes", HR_FLOAT32, 2));
    HR_TRY(hr_tensor_expect(indices, "box_ind", HR_INT32, 1));
    *count = indices->count;
    HR_REQUIRE(hr_shape_equal(&boxes->shape, HR_SHAPE(*count, 4)) || boxes->count + *count == 0,
               "boxes must have shape [%jd,4], not %s", *count, hr_shape_text(&boxes->shape).chars);
    for (int64_t i = 0; i < *count; i++)
        if (hr_index_at(indices, i) < 0 || hr_index_at(indices, i) >= batch)
            return hr_error(HR_OUT_OF_RANGE, "box %jd is of image %jd, in a batch of %jd", i,
                            hr_index_at(indices, i), batch);
    for (int64_t i = 0; i < boxes->count; i++)
        HR_REQUIRE(isfinite(((const float *)hr_tensor_data(boxes))[i]), "box %jd is not finite",
                   i / 4);
    return HR_OK;
}

static hr_status run_crop(hr_op_call *call) {
    const hr_tensor *images = call->inputs[0], *boxes = call->inputs[1], *indices = call->inputs[2];
    const int64_t *dims = images->shape.dims;
    HR_SCOPED(cropper) self = {.state = call->state, .images = images};
    int64_t count;
    HR_TRY(hr_expect_images(images, "image"));
    HR_REQUIRE(dims[1] > 0 && dims[2] > 0, "an image cannot be %jd x %jd", dims[1], dims[2]);
    HR_TRY(hr_get_image_size(call->inputs[3], "crop_size", &self.height, &self.width));
    HR_TRY(check_boxes(boxes, indices, dims[0], &count));
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, HR_SHAPE(count, self.height, self.width, dims[3])));
    if (call->outputs[0].count == 0)
        return HR_OK;

    hr_memory *memory = call->context->memory;
    int64_t length = self.width * dims[3], tap_words = sizeof(hr_bilinear_tap) / sizeof(uint64_t);
    HR_TRY(hr_tensor_new(memory, HR_UINT64, HR_SHAPE(self.width, tap_words), &self.taps));
    /* The slack is for boxes that are mirrored, whose taps fall from left to right. */
    HR_TRY(hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(dims[2] * dims[3] + HR_BILINEAR_SLACK),
                         &self.converted));
    HR_TRY(
        hr_tensor_new(memory, HR_FLOAT32, HR_SHAPE(2, length + HR_BILINEAR_SLACK), &self.resized));
    float *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t index = 0; index < count; index++) {
        HR_TRY(hr_run_check(call->context));
        const float *box = (const float *)hr_tensor_data(boxes) + 4 * index;
        plan_columns(&self, box, hr_index_at(indices, index));
        for (int64_t y = 0; y < self.height; y++, out += length)
            crop_row(&self, box, y, out);
    }
    return HR_OK;
}

const hr_op_def hr_image_crop_ops[] = {
    {.name = "CropAndResize",
     .inputs = 4,
     .state_size = sizeof(crop_state),
     .prepare = prepare_crop,
     .run = run_crop},
    {0},
};
