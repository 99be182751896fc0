/* Choosing a random crop of an image that covers enough of one of its objects.
 *
 * A seeded crop must be TensorFlow's, so each rounding here, and whether it is done in single or
 * in double precision, is part of the result. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

typedef struct {
    float low, high;
} interval;

typedef struct {
    interval aspect_ratio, area;
    float min_covered; /* for the op that has it as an attribute */
    int64_t max_attempts;
    bool image_is_default_object;
    hr_random_source source;
} sampler;

typedef struct {
    int64_t top, left, bottom, right;
} rectangle;

typedef struct {
    int64_t height, width;
    const float *objects; /* top, left, bottom and right of each, as fractions of the image */
    int64_t object_count;
    float min_covered;
} scene;

static hr_status read_interval(const hr_node *node, const char *name, interval *out) {
    if (hr_attr(node, name)) {
        const Tf__AttrValue__ListValue *list = hr_attr_list(node, name);
        HR_REQUIRE(list->n_f == 2, "%s must have 2 elements, not %zu", name, list->n_f);
        *out = (interval){list->f[0], list->f[1]};
    }
    HR_REQUIRE(out->low > 0 && out->high > 0, "%s must be positive, not [%g, %g]", name, out->low,
               out->high);
    return HR_OK;
}

static hr_status prepare_sampler(hr_op_setup *setup) {
    const hr_node *node = setup->node;
    sampler *self = setup->state;
    self->aspect_ratio = (interval){0.75F, 1.33F};
    self->area = (interval){0.05F, 1.0F};
    HR_TRY(read_interval(node, "aspect_ratio_range", &self->aspect_ratio));
    HR_TRY(read_interval(node, "area_range", &self->area));
    HR_REQUIRE(self->area.low <= 1 && self->area.high <= 1, "area_range cannot go past 1");
    self->min_covered = hr_attr_float(node, "min_object_covered", 0.1F);
    self->image_is_default_object = hr_attr_bool(node, "use_image_if_no_bounding_boxes", false);
    self->max_attempts = hr_attr_int(node, "max_attempts", 100);
    HR_REQUIRE(self->max_attempts > 0 && self->max_attempts <= INT32_MAX,
               "max_attempts cannot be %jd", self->max_attempts);
    if (setup->flags & HR_OP_STATEFUL)
        hr_random_source_init(&self->source, setup);
    return HR_OK;
}

static hr_status read_objects(const hr_tensor *boxes, bool image_is_default, scene *out) {
    HR_TRY(hr_tensor_expect(boxes, "bounding_boxes", HR_FLOAT32, 3));
    HR_REQUIRE(boxes->shape.dims[2] == 4, "bounding_boxes must have shape [batch,count,4], not %s",
               hr_shape_text(&boxes->shape).chars);
    out->objects = hr_tensor_data(boxes);
    out->object_count = boxes->count / 4;
    for (int64_t i = 0; i < boxes->count; i++)
        HR_REQUIRE(out->objects[i] >= 0 && out->objects[i] <= 1,
                   "a bounding box has the coordinate %g, outside [0, 1]", out->objects[i]);
    HR_REQUIRE(boxes->count > 0 || image_is_default,
               "there are no bounding boxes, and use_image_if_no_bounding_boxes is off");
    return HR_OK;
}

static hr_status read_scene(const hr_op_call *call, scene *out) {
    const sampler *self = call->state;
    const hr_tensor *size = call->inputs[0];
    if (!hr_dtype_is_integer(size->dtype))
        return hr_unsupported_dtype("image_size", size->dtype);
    HR_REQUIRE(hr_shape_equal(&size->shape, HR_SHAPE(3)), "image_size must have shape [3], not %s",
               hr_shape_text(&size->shape).chars);
    out->height = hr_tensor_int_at(size, 0);
    out->width = hr_tensor_int_at(size, 1);
    HR_REQUIRE((uint64_t)out->height < INT32_MAX && (uint64_t)out->width < INT32_MAX,
               "an image cannot be %jd x %jd", out->height, out->width);
    out->min_covered = self->min_covered;
    if (call->input_count > 2) {
        HR_TRY(hr_tensor_expect(call->inputs[2], "min_object_covered", HR_FLOAT32, 0));
        out->min_covered = *(const float *)hr_tensor_data(call->inputs[2]);
    }
    HR_REQUIRE(out->min_covered >= 0, "min_object_covered cannot be %g", out->min_covered);
    return read_objects(call->inputs[1], self->image_is_default_object, out);
}

/* Saturates, so that absurd aspect ratios overflow nothing. */
static int64_t truncated(double length) {
    return length < INT32_MAX ? (int64_t)length : INT32_MAX;
}

static int64_t rounded(float length) {
    return truncated(rintf(length));
}

static int64_t width_for(int64_t height, float aspect_ratio) {
    return rounded((float)height * aspect_ratio);
}

/* The greatest height at which a crop has at most `max_area` and fits in the image. */
static int64_t tallest_crop(const scene *image, float max_area, float aspect_ratio) {
    int64_t height = rounded(sqrtf(max_area / aspect_ratio));
    if (width_for(height, aspect_ratio) > image->width) {
        height = truncated(((double)image->width + 0.5 - 1e-7F) / aspect_ratio);
        if (width_for(height, aspect_ratio) > image->width)
            height--;
    }
    return HR_MIN(height, image->height);
}

static float area_for(int64_t height, float aspect_ratio) {
    return (float)(height * width_for(height, aspect_ratio));
}

static int64_t draw_below(hr_random_stream *stream, int64_t limit) {
    return limit > 0 ? hr_random_next(stream) % limit : 0;
}

/* False if no crop of the aspect ratio that was drawn has an allowed area. */
static bool propose_crop(const sampler *self, const scene *image, hr_random_stream *stream,
                         rectangle *out) {
    interval ratios = self->aspect_ratio;
    float ratio = hr_random_float(stream) * (ratios.high - ratios.low) + ratios.low;
    if (!(ratio > 0 && isfinite(ratio)) || self->area.low > self->area.high)
        return false;
    float min_area = self->area.low * (float)image->width * (float)image->height;
    float max_area = self->area.high * (float)image->width * (float)image->height;
    int64_t shortest = rounded(sqrtf(min_area / ratio));
    int64_t height = tallest_crop(image, max_area, ratio);
    if (shortest < height)
        height = shortest + draw_below(stream, height - shortest + 1);

    /* Rounding may have put the area just outside its range. */
    if (area_for(height, ratio) < min_area)
        height++;
    if (area_for(height, ratio) > max_area)
        height--;
    if (height <= 0 || height > image->height)
        return false;
    int64_t width = width_for(height, ratio);
    float area = area_for(height, ratio);
    if (width <= 0 || width > image->width || area < min_area || area > max_area)
        return false;

    int64_t top = draw_below(stream, image->height - height);
    int64_t left = draw_below(stream, image->width - width);
    *out = (rectangle){top, left, top + height, left + width};
    return true;
}

static bool covers(const rectangle *crop, const rectangle *object, float min_covered) {
    int64_t area = (object->bottom - object->top) * (object->right - object->left);
    int64_t height = HR_MIN(crop->bottom, object->bottom) - HR_MAX(crop->top, object->top);
    int64_t width = HR_MIN(crop->right, object->right) - HR_MAX(crop->left, object->left);
    int64_t shared = height > 0 && width > 0 ? height * width : 0;
    return area > 0 && (float)shared / (float)area >= min_covered;
}

static bool covers_an_object(const scene *image, const rectangle *crop) {
    if (image->object_count == 0)
        return covers(crop, &(rectangle){0, 0, image->height, image->width}, image->min_covered);
    float height = (float)image->height, width = (float)image->width;
    for (int64_t i = 0; i < image->object_count; i++) {
        const float *box = image->objects + 4 * i;
        rectangle object = {truncated(box[0] * height), truncated(box[1] * width),
                            truncated(box[2] * height), truncated(box[3] * width)};
        if (covers(crop, &object, image->min_covered))
            return true;
    }
    return false;
}

/* Sets an output to three integers in the dtype of `image_size`. */
static hr_status write_triple(hr_op_call *call, size_t output, const int64_t values[3]) {
    hr_dtype dtype = call->inputs[0]->dtype;
    HR_TRY(hr_op_allocate(call, output, dtype, HR_SHAPE(3)));
    char *to = hr_tensor_mutable(&call->outputs[output]);
    for (int i = 0; i < 3; i++) /* little-endian, so the first bytes are the narrower integer */
        to = mempcpy(to, &values[i], hr_dtype_size(dtype));
    return HR_OK;
}

static hr_status write_crop(hr_op_call *call, const scene *image, rectangle crop) {
    HR_TRY(write_triple(call, 0, (int64_t[]){crop.top, crop.left, 0}));
    HR_TRY(write_triple(call, 1, (int64_t[]){crop.bottom - crop.top, crop.right - crop.left, -1}));
    HR_TRY(hr_op_allocate(call, 2, HR_FLOAT32, HR_SHAPE(1, 1, 4)));
    float height = (float)image->height, width = (float)image->width;
    float box[4] = {(float)crop.top / height, (float)crop.left / width, (float)crop.bottom / height,
                    (float)crop.right / width};
    memcpy(hr_tensor_mutable(&call->outputs[2]), box, sizeof box);
    return HR_OK;
}

static hr_status sample(hr_op_call *call, hr_philox philox) {
    const sampler *self = call->state;
    scene image = {0};
    HR_TRY(read_scene(call, &image));
    hr_random_stream stream = {.philox = philox};
    for (int64_t attempt = 0; attempt < self->max_attempts; attempt++) {
        rectangle crop;
        if (propose_crop(self, &image, &stream, &crop) && covers_an_object(&image, &crop))
            return write_crop(call, &image, crop);
        HR_TRY(hr_run_check(call->context));
    }
    return write_crop(call, &image, (rectangle){0, 0, image.height, image.width});
}

static hr_status run_stateful(hr_op_call *call) {
    sampler *self = call->state;
    /* An attempt draws at most four numbers, which is one group. */
    return sample(call, hr_random_source_reserve(&self->source, (uint64_t)self->max_attempts));
}

static hr_status run_stateless(hr_op_call *call) {
    hr_philox philox;
    HR_TRY(hr_philox_from_seed_tensor(call->inputs[3], &philox));
    return sample(call, philox);
}

#define SAMPLES                                                                                    \
    .outputs = "begin size bboxes", .state_size = sizeof(sampler), .prepare = prepare_sampler
#define STATEFUL SAMPLES, .flags = HR_OP_STATEFUL, .run = run_stateful

const hr_op_def hr_random_bounding_box_ops[] = {
    {.name = "SampleDistortedBoundingBox", .inputs = 2, STATEFUL},
    {.name = "SampleDistortedBoundingBoxV2", .inputs = 3, STATEFUL},
    {.name = "StatelessSampleDistortedBoundingBox", .inputs = 4, SAMPLES, .run = run_stateless},
    {0},
};
