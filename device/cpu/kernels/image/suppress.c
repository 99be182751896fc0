/* Non-maximum suppression: boxes are taken from the best score down, and one that overlaps a box
 * already taken is dropped, or in the soft form queued again with a lower score. */
#include <float.h>
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/image/pixels.h"
#include "device/cpu/kernels/math/loops/loops.h"

typedef struct {
    float score;
    int32_t box;
    int32_t compared; /* with so many of the first boxes taken */
    int32_t label;
} candidate;

/* A binary heap, with the best first. */
typedef struct {
    candidate *items;
    int64_t count;
} ranking;

typedef struct {
    const hr_run_context *context;
    int64_t count;
    const float *boxes, *scores;
    int64_t box_stride, score_stride;
    bool matrix; /* each row of `boxes` holds that box's overlaps with all the others */
    bool halves; /* scores are lowered in float16 */
    int32_t label;
    int64_t most;
    float most_overlap, least_score, softness;
} suppression;

typedef struct {
    float most_overlap;
    bool pad, clip;
} suppress_state;

static hr_status new_candidates(hr_op_call *call, int64_t count, hr_tensor *out) {
    return hr_tensor_new(call->context->memory, HR_INT32,
                         HR_SHAPE(count, sizeof(candidate) / sizeof(int32_t)), out);
}

static bool is_better(const candidate *one, const candidate *other) {
    if (one->score != other->score)
        return one->score > other->score;
    return one->label != other->label ? one->label < other->label : one->box < other->box;
}

static void sink(ranking *queue, int64_t at) {
    candidate item = queue->items[at];
    for (int64_t child; (child = 2 * at + 1) < queue->count; at = child) {
        if (child + 1 < queue->count && is_better(&queue->items[child + 1], &queue->items[child]))
            child++;
        if (!is_better(&queue->items[child], &item))
            break;
        queue->items[at] = queue->items[child];
    }
    queue->items[at] = item;
}

static void arrange(ranking *queue) {
    for (int64_t at = queue->count / 2; at-- > 0;)
        sink(queue, at);
}

static candidate take_best(ranking *queue) {
    candidate best = queue->items[0];
    queue->items[0] = queue->items[--queue->count];
    sink(queue, 0);
    return best;
}

/* Intersection over union. A box is any two opposite corners. */
static float overlap_of(const float *one, const float *other) {
    float areas[2] = {1, 1}, shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        float low = HR_MIN(one[axis], one[axis + 2]), high = HR_MAX(one[axis], one[axis + 2]);
        float other_low = HR_MIN(other[axis], other[axis + 2]);
        float other_high = HR_MAX(other[axis], other[axis + 2]);
        float side = HR_MIN(high, other_high) - HR_MAX(low, other_low);
        areas[0] *= high - low;
        areas[1] *= other_high - other_low;
        shared *= HR_MAX(side, 0);
    }
    return areas[0] <= 0 || areas[1] <= 0 ? 0 : shared / (areas[0] + areas[1] - shared);
}

static float rounded(const suppression *job, float value) {
    if (job->halves) {
        uint16_t half;
        hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT32, &value, HR_FLOAT16, &half, 1);
        hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT16, &half, HR_FLOAT32, &value, 1);
    }
    return value;
}

static float soft_weight(const suppression *job, float overlap) {
    float rate = rounded(job, -0.5F / job->softness);
    return rounded(job, expf(rounded(job, rounded(job, rate * overlap) * overlap)));
}

/* Lowers the score for the boxes taken since it was last compared. False if it drops out. */
static bool survives(const suppression *job, const candidate *taken, int32_t count,
                     candidate *next) {
    const float *box = job->boxes + next->box * job->box_stride;
    for (int32_t i = count; i-- > next->compared;) {
        float overlap = job->matrix ? box[taken[i].box]
                                    : overlap_of(box, job->boxes + taken[i].box * job->box_stride);
        overlap = rounded(job, overlap);
        if (job->softness > 0)
            next->score = rounded(job, next->score * soft_weight(job, overlap));
        else if (overlap > job->most_overlap)
            return false;
        if (!(next->score > job->least_score))
            return false;
    }
    next->compared = count;
    return true;
}

/* `scratch` has room for all the boxes, and `taken` for those that may be taken. */
static hr_status suppress(const suppression *job, candidate *scratch, candidate *taken,
                          int32_t *count) {
    ranking queue = {.items = scratch};
    for (int32_t box = 0; box < job->count; box++) {
        float score = job->scores[box * job->score_stride];
        if (score > job->least_score)
            scratch[queue.count++] = (candidate){.score = score, .box = box, .label = job->label};
    }
    arrange(&queue);
    for (*count = 0; *count < job->most && queue.count > 0;) {
        HR_TRY(hr_run_check(job->context));
        float score = scratch[0].score;
        if (!survives(job, taken, *count, &scratch[0]))
            take_best(&queue);
        else if (scratch[0].score == score)
            taken[(*count)++] = take_best(&queue);
        else
            sink(&queue, 0);
    }
    return HR_OK;
}

static hr_status prepare_suppress(hr_op_setup *setup) {
    *(suppress_state *)setup->state = (suppress_state){
        .most_overlap = hr_attr_float(setup->node, "iou_threshold", 0.5F),
        .pad = hr_attr_bool(setup->node, "pad_to_max_output_size", false) ||
               hr_attr_bool(setup->node, "pad_per_class", false),
        .clip = hr_attr_bool(setup->node, "clip_boxes", true),
    };
    return HR_OK;
}

/* An input of float16 or float32, as float32. */
static hr_status get_floats(hr_op_call *call, size_t index, const char *what, int rank,
                            hr_tensor *out) {
    const hr_tensor *input = call->inputs[index];
    HR_TRY(
        hr_tensor_expect(input, what, input->dtype == HR_FLOAT16 ? HR_FLOAT16 : HR_FLOAT32, rank));
    if (input->dtype == HR_FLOAT32) {
        *out = hr_tensor_share(input);
        return HR_OK;
    }
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT32, &input->shape, out));
    hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT16, hr_tensor_data(input), HR_FLOAT32,
                  hr_tensor_mutable(out), (size_t)input->count);
    return HR_OK;
}

/* Reads those that the op has, from input `first` on. */
static hr_status read_thresholds(hr_op_call *call, size_t first, suppression *job) {
    static const char *const names[] = {"the overlap threshold", "score_threshold",
                                        "soft_nms_sigma"};
    float *values[] = {&job->most_overlap, &job->least_score, &job->softness};
    for (size_t i = 0; i < HR_COUNT_OF(names) && first + i < call->input_count; i++) {
        HR_SCOPED(hr_tensor) scalar = {0};
        HR_TRY(get_floats(call, first + i, names[i], 0, &scalar));
        HR_TRY(hr_get_float(&scalar, names[i], values[i]));
    }
    HR_REQUIRE(job->matrix || (job->most_overlap >= 0 && job->most_overlap <= 1),
               "iou_threshold must be in [0, 1], not %g", job->most_overlap);
    HR_REQUIRE(job->softness >= 0, "soft_nms_sigma cannot be %g", job->softness);
    return HR_OK;
}

static hr_status output_zeroes(hr_op_call *call, size_t output, hr_dtype dtype,
                               const hr_shape *shape) {
    HR_TRY(hr_op_allocate(call, output, dtype, shape));
    memset(hr_tensor_mutable(&call->outputs[output]), 0, hr_tensor_bytes(&call->outputs[output]));
    return HR_OK;
}

static hr_status output_taken(hr_op_call *call, const candidate *taken, int32_t count,
                              int64_t length) {
    HR_TRY(output_zeroes(call, 0, HR_INT32, HR_SHAPE(length)));
    for (int32_t i = 0; i < count; i++)
        hr_set_index(&call->outputs[0], i, taken[i].box);
    if (call->output_count > 1)
        call->outputs[call->output_count - 1] = hr_tensor_scalar(HR_INT32, &count);
    if (call->output_count < 3)
        return HR_OK;
    hr_dtype dtype = call->inputs[1]->dtype;
    HR_TRY(output_zeroes(call, 1, dtype, HR_SHAPE(length)));
    for (int32_t i = 0; i < count; i++)
        hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT32, &taken[i].score, dtype,
                      hr_mutable_element_at(&call->outputs[1], i), 1);
    return HR_OK;
}

static hr_status suppress_one_class(hr_op_call *call, bool matrix) {
    const suppress_state *state = call->state;
    HR_SCOPED(hr_tensor) boxes = {0};
    HR_SCOPED(hr_tensor) scores = {0};
    HR_TRY(get_floats(call, 0, matrix ? "overlaps" : "boxes", 2, &boxes));
    HR_TRY(get_floats(call, 1, "scores", 1, &scores));
    bool halves = call->inputs[1]->dtype == HR_FLOAT16;
    suppression job = {.context = call->context,
                       .count = scores.count,
                       .boxes = hr_tensor_data(&boxes),
                       .scores = hr_tensor_data(&scores),
                       .box_stride = matrix ? scores.count : 4,
                       .score_stride = 1,
                       .matrix = matrix,
                       .halves = halves,
                       .most_overlap = state->most_overlap,
                       .least_score = halves ? -65504 : -FLT_MAX};
    HR_TRY(hr_check_index_fits(HR_INT32, job.count));
    HR_REQUIRE(hr_shape_equal(&boxes.shape, HR_SHAPE(job.count, job.box_stride)),
               "%jd scores need boxes of shape [%jd,%jd], not %s", job.count, job.count,
               job.box_stride, hr_shape_text(&boxes.shape).chars);
    HR_TRY(hr_tensor_get_int(call->inputs[2], "max_output_size", &job.most));
    HR_REQUIRE(job.most >= 0, "max_output_size cannot be %jd", job.most);
    HR_TRY(read_thresholds(call, 3, &job));

    HR_SCOPED(hr_tensor) memory = {0};
    HR_TRY(new_candidates(call, 2 * job.count, &memory));
    candidate *scratch = hr_tensor_mutable(&memory), *taken = scratch + job.count;
    int32_t count;
    HR_TRY(suppress(&job, scratch, taken, &count));
    return output_taken(call, taken, count, state->pad ? job.most : count);
}

static hr_status run_on_boxes(hr_op_call *call) {
    return suppress_one_class(call, false);
}

static hr_status run_on_overlaps(hr_op_call *call) {
    return suppress_one_class(call, true);
}

/* Box 0 of one image and class. The classes may share their boxes. */
static const float *first_box(const hr_tensor *boxes, int64_t image, int32_t label) {
    const int64_t *dims = boxes->shape.dims;
    return (const float *)hr_tensor_data(boxes) +
           4 * (image * dims[1] * dims[2] + (dims[2] > 1 ? label : 0));
}

static void output_detections(hr_op_call *call, int64_t image, ranking *found) {
    const suppress_state *state = call->state;
    const hr_tensor *boxes = call->inputs[0];
    int64_t room = call->outputs[1].shape.dims[1], count = HR_MIN(found->count, room);
    float *corners = hr_tensor_mutable(&call->outputs[0]);
    float *scores = hr_tensor_mutable(&call->outputs[1]);
    float *labels = hr_tensor_mutable(&call->outputs[2]);
    arrange(found);
    for (int64_t at = image * room; at < image * room + count; at++) {
        candidate best = take_best(found);
        const float *box =
            first_box(boxes, image, best.label) + best.box * boxes->shape.dims[2] * 4;
        for (int i = 0; i < 4; i++)
            corners[4 * at + i] = state->clip ? HR_CLAMP(box[i], 0, 1) : box[i];
        scores[at] = best.score;
        labels[at] = (float)best.label;
    }
    hr_set_index(&call->outputs[3], image, count);
}

static hr_status check_batches(const hr_tensor *boxes, const hr_tensor *scores) {
    HR_TRY(hr_tensor_expect(boxes, "boxes", HR_FLOAT32, 4));
    HR_TRY(hr_tensor_expect(scores, "scores", HR_FLOAT32, 3));
    const int64_t *dims = scores->shape.dims;
    HR_REQUIRE(hr_shape_equal(&boxes->shape, HR_SHAPE(dims[0], dims[1], 1, 4)) ||
                   hr_shape_equal(&boxes->shape, HR_SHAPE(dims[0], dims[1], dims[2], 4)),
               "boxes of shape %s do not go with scores of shape %s",
               hr_shape_text(&boxes->shape).chars, hr_shape_text(&scores->shape).chars);
    return hr_check_index_fits(HR_INT32, HR_MAX(dims[1], dims[2]));
}

static hr_status allocate_detections(hr_op_call *call, int64_t per_class) {
    const suppress_state *state = call->state;
    const int64_t *dims = call->inputs[1]->shape.dims;
    int64_t room;
    HR_TRY(hr_tensor_get_int(call->inputs[3], "max_total_size", &room));
    HR_REQUIRE(per_class > 0 && per_class <= INT32_MAX && room > 0,
               "max_output_size_per_class and max_total_size cannot be %jd and %jd", per_class,
               room);
    if (state->pad)
        room = HR_MIN(room, per_class * dims[2]);
    HR_TRY(output_zeroes(call, 0, HR_FLOAT32, HR_SHAPE(dims[0], room, 4)));
    HR_TRY(output_zeroes(call, 1, HR_FLOAT32, HR_SHAPE(dims[0], room)));
    HR_TRY(output_zeroes(call, 2, HR_FLOAT32, HR_SHAPE(dims[0], room)));
    return output_zeroes(call, 3, HR_INT32, HR_SHAPE(dims[0]));
}

static hr_status run_on_batches(hr_op_call *call) {
    const hr_tensor *boxes = call->inputs[0], *scores = call->inputs[1];
    const int64_t *dims = scores->shape.dims;
    HR_TRY(check_batches(boxes, scores));
    suppression job = {.context = call->context, .count = dims[1], .score_stride = dims[2]};
    HR_TRY(hr_tensor_get_int(call->inputs[2], "max_output_size_per_class", &job.most));
    HR_TRY(read_thresholds(call, 4, &job));
    HR_TRY(allocate_detections(call, job.most));
    if (scores->count == 0)
        return HR_OK;

    HR_SCOPED(hr_tensor) memory = {0};
    HR_TRY(new_candidates(call, job.count + HR_MIN(job.count, job.most) * dims[2], &memory));
    candidate *scratch = hr_tensor_mutable(&memory);
    job.box_stride = boxes->shape.dims[2] * 4;
    for (int64_t image = 0; image < dims[0]; image++) {
        ranking found = {.items = scratch + job.count};
        for (job.label = 0; job.label < dims[2]; job.label++) {
            int32_t count;
            job.boxes = first_box(boxes, image, job.label);
            job.scores =
                (const float *)hr_tensor_data(scores) + image * dims[1] * dims[2] + job.label;
            HR_TRY(suppress(&job, scratch, found.items + found.count, &count));
            found.count += count;
        }
        output_detections(call, image, &found);
    }
    return HR_OK;
}

#define SUPPRESSES(kernel)                                                                         \
    .state_size = sizeof(suppress_state), .prepare = prepare_suppress, .run = (kernel)

const hr_op_def hr_image_suppress_ops[] = {
    {.name = "NonMaxSuppression", .inputs = 3, SUPPRESSES(run_on_boxes)},
    {.name = "NonMaxSuppressionV2", .inputs = 4, SUPPRESSES(run_on_boxes)},
    {.name = "NonMaxSuppressionV3", .inputs = 5, SUPPRESSES(run_on_boxes)},
    {.name = "NonMaxSuppressionV4",
     .inputs = 5,
     .outputs = "selected_indices valid_outputs",
     SUPPRESSES(run_on_boxes)},
    {.name = "NonMaxSuppressionV5",
     .inputs = 6,
     .outputs = "selected_indices selected_scores valid_outputs",
     SUPPRESSES(run_on_boxes)},
    {.name = "NonMaxSuppressionWithOverlaps", .inputs = 5, SUPPRESSES(run_on_overlaps)},
    {.name = "CombinedNonMaxSuppression",
     .inputs = 6,
     .outputs = "nmsed_boxes nmsed_scores nmsed_classes valid_detections",
     SUPPRESSES(run_on_batches)},
    {0},
};
