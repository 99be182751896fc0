/* Pooling and dilation, which leave out what lies in the padding. Each tap of the window is taken
 * into a whole row of results at once, by the elementwise loops. */
#include "common/base/macros.h"
#include "device/cpu/kernels/linear/window.h"
#include "device/cpu/kernels/math/numeric.h"

typedef enum {
    MAXIMUM,
    AVERAGE,
    DILATION, /* the maximum of the values plus a filter */
} pooling_kind;

typedef struct {
    pooling_kind kind;
    int rank;
} pooling_def;

typedef struct {
    pooling_kind kind;
    hr_window window;
    const hr_loops *loops;
    const hr_tensor *filter; /* for a dilation */
    hr_tensor input;
    hr_tensor spare; /* two rows of results */
    hr_effort effort;
} pooling;

static void pooling_clear(pooling *self) {
    hr_tensor_clear(&self->input);
    hr_tensor_clear(&self->spare);
}

typedef struct {
    int64_t first, end;
} range;

/* The i in [0, count) for which start + i * step lies in [0, size). */
static range inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    int64_t first = start < 0 ? (step - 1 - start) / step : 0;
    int64_t end = start < size ? HR_MIN((size - start + step - 1) / step, count) : 0;
    return (range){HR_MIN(first, end), end};
}

static range taps_inside(const hr_window_axis *axis, int64_t output) {
    return inside(output * axis->stride - axis->before, axis->dilation, axis->taps, axis->input);
}

static int64_t input_position(const hr_window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride - axis->before + tap * axis->dilation;
}

/* Sets `count` pixels of a spare row to those `step` pixels apart at `from`. */
static void *gather_pixels(pooling *self, int64_t spare_row, const void *from, int64_t step,
                           int64_t count) {
    void *to = hr_mutable_element_at(&self->spare, spare_row * self->spare.shape.dims[1]);
    size_t pixel = (size_t)self->window.channels * hr_dtype_size(self->input.dtype);
    hr_copy_strided(to, from, pixel, &(hr_copy_axis){count, 1, count > 1 ? step : 0}, 1);
    return to;
}

/* Takes one row of the input into one of results, under row `filter_row` of the window. */
static hr_status take_row(pooling *self, int64_t input_row, int64_t filter_row, char *out) {
    const hr_window_axis *across = &self->window.axes[HR_WIDTH];
    hr_dtype dtype = self->input.dtype;
    int64_t channels = self->window.channels;
    int64_t end = taps_inside(across, 0).end;
    for (int64_t tap = taps_inside(across, across->output - 1).first; tap < end; tap++) {
        range xs =
            inside(input_position(across, 0, tap), across->stride, across->output, across->input);
        int64_t count = xs.end - xs.first;
        HR_TRY(hr_effort_add(&self->effort, count * channels + 1));
        if (count == 0)
            continue;
        int64_t pixel = input_row * across->input + input_position(across, xs.first, tap);
        const void *values = hr_element_at(&self->input, pixel * channels);
        if (across->stride > 1)
            values = gather_pixels(self, 0, values, across->stride, count);
        if (self->kind == DILATION) {
            int64_t at = (filter_row * across->taps + tap) * channels;
            void *sums = gather_pixels(self, 1, hr_element_at(self->filter, at), 0, count);
            hr_combine(self->loops, HR_MATH_ADD, dtype, sums, values, count * channels);
            values = sums;
        }
        hr_combine(self->loops, self->kind == AVERAGE ? HR_MATH_ADD : HR_MATH_MAXIMUM, dtype,
                   out + (size_t)(xs.first * channels) * hr_dtype_size(dtype), values,
                   count * channels);
    }
    return HR_OK;
}

/* For float32 or float64. `rows` is how many of the input's went into the sums. */
static void divide_by_counts(const pooling *self, int64_t rows, void *sums) {
    const hr_window_axis *across = &self->window.axes[HR_WIDTH];
    for (int64_t x = 0, i = 0; x < across->output; x++) {
        range taps = taps_inside(across, x);
        int64_t count = rows * (taps.end - taps.first);
        for (int64_t end = i + self->window.channels; i < end; i++) {
            if (self->input.dtype == HR_FLOAT32)
                ((float *)sums)[i] /= (float)count;
            else
                ((double *)sums)[i] /= (double)count;
        }
    }
}

/* `position` is the row's image, depth and height. */
static hr_status pool_row(pooling *self, const int64_t *position, char *out) {
    const hr_window_axis *deep = &self->window.axes[HR_DEPTH],
                         *down = &self->window.axes[HR_HEIGHT];
    range zs = taps_inside(deep, position[1]), ys = taps_inside(down, position[2]);
    for (int64_t z = zs.first; z < zs.end; z++) {
        int64_t plane = position[0] * deep->input + input_position(deep, position[1], z);
        for (int64_t y = ys.first; y < ys.end; y++)
            HR_TRY(
                take_row(self, plane * down->input + input_position(down, position[2], y), y, out));
    }
    if (self->kind == AVERAGE)
        divide_by_counts(self, (zs.end - zs.first) * (ys.end - ys.first), out);
    return HR_OK;
}

static hr_status pool(const hr_op_call *call, pooling *self, hr_tensor *result) {
    const hr_window_axis *axes = self->window.axes;
    int64_t length = axes[HR_WIDTH].output * self->window.channels, position[3] = {0};
    const int64_t counts[] = {self->window.batch, axes[HR_DEPTH].output, axes[HR_HEIGHT].output};
    HR_TRY(hr_tensor_cast(call, call->inputs[0], result->dtype, &self->input));
    HR_TRY(hr_op_scratch(call, result->dtype, HR_SHAPE(2, length), &self->spare));
    hr_fill_neutral(self->kind == AVERAGE ? HR_MATH_ADD : HR_MATH_MAXIMUM, result->dtype,
                    hr_tensor_mutable(result), result->count);
    for (int64_t first = 0; first < result->count; first += length) {
        HR_TRY(pool_row(self, position, hr_mutable_element_at(result, first)));
        hr_next_position(position, counts, 3);
    }
    return HR_OK;
}

static hr_status set_from_input(hr_window *window, size_t member, const char *what,
                                const hr_tensor *input) {
    hr_shape values;
    HR_TRY(hr_tensor_get_shape(input, what, &values));
    return hr_window_set(window, member, what, values.dims, (size_t)values.rank);
}

static hr_status read_inputs(const hr_op_call *call, pooling *self, hr_shape *shape) {
    const hr_tensor *input = call->inputs[0];
    hr_window *window = &self->window;
    HR_TRY(hr_expect_among(input, "the input", self->kind == AVERAGE ? HR_FLOATS : HR_REALS));
    if (self->kind == DILATION) {
        self->filter = call->inputs[1];
        HR_TRY(hr_tensor_expect(self->filter, "the filter", input->dtype, 3));
        HR_TRY(hr_window_take_filter(window, &self->filter->shape, 3));
    } else if (call->input_count > 1) {
        HR_TRY(set_from_input(window, offsetof(hr_window_axis, taps), "ksize", call->inputs[1]));
        HR_TRY(
            set_from_input(window, offsetof(hr_window_axis, stride), "strides", call->inputs[2]));
    }
    HR_TRY(hr_window_fit(window, &input->shape, shape));
    HR_REQUIRE(!self->filter || self->filter->shape.dims[2] == window->channels,
               "a filter of shape %s does not fit %jd channels",
               hr_shape_text(&self->filter->shape).chars, window->channels);
    return HR_OK;
}

static hr_status run_pooling(hr_op_call *call) {
    HR_SCOPED(pooling) self = {.kind = ((const pooling_def *)call->op->data)->kind,
                               .window = *(const hr_window *)call->state,
                               .loops = hr_best_loops(),
                               .effort.context = call->context};
    hr_shape shape;
    HR_TRY(read_inputs(call, &self, &shape));
    hr_dtype dtype = call->inputs[0]->dtype;
    HR_TRY(hr_op_allocate(call, 0, dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    if (output->count == 0)
        return HR_OK;
    if (self.kind != AVERAGE || hr_at_least_float32(dtype) == dtype)
        return pool(call, &self, output);
    HR_SCOPED(hr_tensor) wide = {0};
    HR_TRY(hr_op_scratch(call, HR_FLOAT32, &shape, &wide));
    HR_TRY(pool(call, &self, &wide));
    hr_cast_into(&wide, output);
    return HR_OK;
}

static hr_status prepare_pooling(hr_op_setup *setup) {
    hr_window *window = setup->state;
    HR_TRY(hr_window_init(setup->node, ((const pooling_def *)setup->op->data)->rank, window));
    HR_TRY(hr_window_read(window, offsetof(hr_window_axis, taps), setup->node, "ksize"));
    HR_TRY(hr_window_read(window, offsetof(hr_window_axis, stride), setup->node, "strides"));
    return hr_window_read(window, offsetof(hr_window_axis, dilation), setup->node, "rates");
}

#define POOLING(op_name, input_count, kind, rank)                                                  \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .state_size = sizeof(hr_window),               \
        .prepare = prepare_pooling, .run = run_pooling, .data = &(const pooling_def){kind, rank},  \
    }

const hr_op_def hr_linear_pooling_ops[] = {
    POOLING("AvgPool", 1, AVERAGE, 4),
    POOLING("AvgPool3D", 1, AVERAGE, 5),
    POOLING("Dilation2D", 2, DILATION, 4),
    POOLING("MaxPool", 1, MAXIMUM, 4),
    POOLING("MaxPool3D", 1, MAXIMUM, 5),
    POOLING("MaxPoolV2", 3, MAXIMUM, 4),
    {0},
};
