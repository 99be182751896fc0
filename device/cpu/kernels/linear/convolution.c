/* Convolutions, of an input that is first padded with zeroes. The channels fall into groups that
 * are convolved apart; a depthwise convolution has a group for each channel. */
#include "common/base/macros.h"
#include "device/cpu/kernels/linear/loops.h"
#include "device/cpu/kernels/linear/product.h"
#include "device/cpu/kernels/linear/window.h"

/* How much of the matrix of patches is made at a time. */
#define PATCH_BYTES (96 * HR_KIB)

typedef struct {
    int rank;
    bool depthwise;
} convolution_def;

typedef struct {
    hr_window window;
    hr_tensor padded, filter, result; /* all of one product dtype */
    int64_t groups, tap_count;
    int64_t steps[HR_SPATIAL_AXES], volume; /* elements of `padded`, for each axis and the batch */
    hr_effort effort;
} convolution;

static void convolution_clear(convolution *self) {
    hr_tensor_clear(&self->padded);
    hr_tensor_clear(&self->filter);
    hr_tensor_clear(&self->result);
}

static hr_status pad_input(const hr_op_call *call, convolution *self) {
    HR_SCOPED(hr_tensor) input = {0};
    HR_TRY(hr_tensor_cast(call, call->inputs[0], self->filter.dtype, &input));
    const hr_window *window = &self->window;
    hr_shape shape = {5, {window->batch, [4] = window->channels}};
    input.shape = shape;
    int64_t corner[HR_MAX_RANK] = {0};
    for (int axis = 0; axis < HR_SPATIAL_AXES; axis++) {
        const hr_window_axis *spatial = &window->axes[axis];
        corner[axis + 1] = spatial->before;
        input.shape.dims[axis + 1] = spatial->input;
        shape.dims[axis + 1] = spatial->before + spatial->input + spatial->after;
    }
    if (hr_shape_equal(&shape, &input.shape)) {
        hr_tensor_move(&self->padded, &input);
    } else {
        HR_TRY(hr_op_scratch(call, input.dtype, &shape, &self->padded));
        HR_TRY(hr_tensor_pad_at(&input, corner, &shape, NULL, hr_tensor_mutable(&self->padded)));
    }
    self->volume = hr_shape_product(&shape, 1, 5);
    for (int axis = 0; axis < HR_SPATIAL_AXES; axis++)
        self->steps[axis] = hr_shape_product(&shape, axis + 2, 5);
    return HR_OK;
}

/* How far apart neighbours are in `padded`. A step that is never taken may be large enough to
 * overflow. */
static int64_t step_of(const convolution *self, int axis, int64_t count, int64_t distance) {
    return count > 1 ? distance * self->steps[axis] : 0;
}

/* Where the first window of a row of results begins. Rows are counted through the whole batch. */
static int64_t row_start(const convolution *self, int64_t row) {
    int64_t start = 0;
    for (int axis = HR_HEIGHT; axis >= HR_DEPTH; axis--) {
        const hr_window_axis *spatial = &self->window.axes[axis];
        start += row % spatial->output * spatial->stride * self->steps[axis];
        row /= spatial->output;
    }
    return start + row * self->volume;
}

/* Copies each window's values into a row of a matrix, and multiplies that by the group's filter. */
static hr_status multiply_patches(convolution *self, int64_t group, const hr_factor *filter,
                                  hr_tensor *patches) {
    const hr_window_axis *axes = self->window.axes, *across = &axes[HR_WIDTH];
    int64_t inputs = self->window.channels / self->groups, outputs = filter->columns * self->groups;
    hr_copy_axis copy[HR_SPATIAL_AXES + 2] = {
        {0, filter->depth, step_of(self, HR_WIDTH, across->output, across->stride)},
        [HR_SPATIAL_AXES + 1] = {inputs, 1, 1},
    };
    for (int axis = HR_WIDTH; axis >= HR_DEPTH; axis--)
        copy[axis + 1] = (hr_copy_axis){axes[axis].taps, copy[axis + 2].count * copy[axis + 2].to,
                                        step_of(self, axis, axes[axis].taps, axes[axis].dilation)};
    for (int64_t pixel = 0; pixel * outputs < self->result.count; pixel += copy[0].count) {
        int64_t x = pixel % across->output;
        int64_t first = row_start(self, pixel / across->output) + x * copy[0].from + group * inputs;
        copy[0].count = HR_MIN(patches->shape.dims[0], across->output - x);
        hr_copy_strided(hr_tensor_mutable(patches), hr_element_at(&self->padded, first),
                        hr_dtype_size(patches->dtype), copy, HR_COUNT_OF(copy));
        char *to = hr_mutable_element_at(&self->result, pixel * outputs + group * filter->columns);
        HR_TRY(hr_multiply(hr_tensor_data(patches), copy[0].count, filter, to, outputs,
                           &self->effort));
    }
    return HR_OK;
}

static hr_status convolve_group(const hr_op_call *call, convolution *self, int64_t group) {
    hr_dtype dtype = self->filter.dtype;
    size_t size = hr_dtype_size(dtype);
    int64_t depth = self->tap_count * (self->window.channels / self->groups);
    int64_t outputs = self->filter.count / depth, columns = outputs / self->groups;
    HR_SCOPED(hr_tensor) matrix = {0};
    HR_TRY(hr_op_scratch(call, dtype, HR_SHAPE(depth, columns), &matrix));
    hr_copy_strided(hr_tensor_mutable(&matrix), hr_element_at(&self->filter, group * columns), size,
                    (hr_copy_axis[]){{depth, columns, outputs}, {columns, 1, 1}}, 2);
    HR_SCOPED(hr_factor) filter = {0};
    HR_TRY(hr_factor_init(call->context->memory, &matrix, &filter));
    int64_t most = HR_MAX((int64_t)(PATCH_BYTES / size) / depth, HR_TILE_ROWS);
    HR_SCOPED(hr_tensor) patches = {0};
    HR_TRY(hr_op_scratch(
        call, dtype, HR_SHAPE(HR_MIN(most, self->window.axes[HR_WIDTH].output), depth), &patches));
    return multiply_patches(self, group, &filter, &patches);
}

static void lay_out_taps(const convolution *self, hr_tap *taps, float *weights) {
    const hr_window_axis *axes = self->window.axes;
    const float *filter = hr_tensor_data(&self->filter);
    int64_t channels = self->window.channels, position[HR_SPATIAL_AXES] = {0};
    const int64_t counts[] = {axes[HR_DEPTH].taps, axes[HR_HEIGHT].taps, axes[HR_WIDTH].taps};
    for (hr_tap *tap = taps; tap < taps + self->tap_count; tap++, filter += channels) {
        *tap = (hr_tap){hr_tensor_data(&self->padded), weights};
        for (int axis = 0; axis < HR_SPATIAL_AXES; axis++)
            tap->values += position[axis] * axes[axis].dilation * self->steps[axis];
        for (int64_t i = 0; i < channels + HR_FILTER_BLOCK; i++, weights++)
            *weights = i < channels ? filter[i] : weights[-channels];
        hr_next_position(position, counts, HR_SPATIAL_AXES);
    }
}

/* For float32 with one filter for each channel, as in a blur. A row of results is then a weighted
 * sum of shifted rows, however few the channels are. */
static hr_status filter_channels(const hr_op_call *call, convolution *self) {
    int64_t channels = self->window.channels;
    HR_SCOPED(hr_tensor) taps = {0};
    HR_SCOPED(hr_tensor) weights = {0};
    HR_TRY(hr_op_scratch(call, HR_UINT8, HR_SHAPE(self->tap_count, sizeof(hr_tap)), &taps));
    HR_TRY(hr_op_scratch(call, HR_FLOAT32, HR_SHAPE(self->tap_count, channels + HR_FILTER_BLOCK),
                         &weights));
    lay_out_taps(self, hr_tensor_mutable(&taps), hr_tensor_mutable(&weights));
    const hr_linear_loops *loops = hr_linear_loops_for(hr_simd_detect());
    const hr_window_axis *across = &self->window.axes[HR_WIDTH];
    int64_t length = across->output * channels, run = across->stride == 1 ? length : channels;
    float *out = hr_tensor_mutable(&self->result);
    for (int64_t row = 0; row * length < self->result.count; row++) {
        int64_t start = row_start(self, row);
        for (int64_t at = 0; at < length; at += run, out += run)
            loops->filter(hr_tensor_data(&taps), (size_t)self->tap_count, (size_t)channels,
                          (size_t)(start + at * across->stride), (size_t)run, out);
        HR_TRY(hr_effort_add(&self->effort, length * self->tap_count));
    }
    return HR_OK;
}

/* The filter is [taps..., inputs of a group, outputs], or for a depthwise convolution
 * [taps..., groups, outputs of a group], which has the same order. */
static hr_status fit_filter(const hr_op_call *call, convolution *self, hr_shape *shape) {
    bool depthwise = ((const convolution_def *)call->op->data)->depthwise;
    const hr_shape *filter = &call->inputs[1]->shape;
    int rank = self->window.rank;
    HR_TRY(hr_window_take_filter(&self->window, filter, rank));
    HR_TRY(hr_window_fit(&self->window, &call->inputs[0]->shape, shape));
    int64_t channels = self->window.channels, inputs = filter->dims[rank - 2];
    int64_t outputs = filter->dims[rank - 1] * (depthwise ? inputs : 1);
    self->groups = depthwise ? channels : channels / inputs;
    HR_REQUIRE(depthwise ? channels == inputs
                         : channels > 0 && channels % inputs == 0 && outputs % self->groups == 0,
               "a filter of shape %s does not fit %jd channels", hr_shape_text(filter).chars,
               channels);
    self->tap_count = hr_shape_product(filter, 0, rank - 2);
    shape->dims[rank - 1] = outputs;
    return HR_OK;
}

static hr_status run_convolution(hr_op_call *call) {
    hr_dtype dtype = call->inputs[0]->dtype;
    HR_TRY(hr_expect_among(call->inputs[0], "the input", HR_REALS));
    HR_TRY(hr_tensor_expect(call->inputs[1], "the filter", dtype, HR_UNKNOWN_SIZE));
    HR_SCOPED(convolution)
    self = {.window = *(const hr_window *)call->state, .effort.context = call->context};
    hr_shape shape;
    HR_TRY(fit_filter(call, &self, &shape));
    HR_TRY(hr_product_begin(call, dtype, &shape, &self.result));
    if (self.result.count == 0)
        return HR_OK;
    HR_TRY(hr_tensor_cast(call, call->inputs[1], self.result.dtype, &self.filter));
    HR_TRY(pad_input(call, &self));
    if (self.result.dtype == HR_FLOAT32 && self.filter.count == self.tap_count * self.groups) {
        HR_TRY(filter_channels(call, &self));
    } else {
        for (int64_t group = 0; group < self.groups; group++)
            HR_TRY(convolve_group(call, &self, group));
    }
    hr_product_finish(call, &self.result);
    return HR_OK;
}

static hr_status prepare_convolution(hr_op_setup *setup) {
    hr_window *window = setup->state;
    HR_TRY(hr_window_init(setup->node, ((const convolution_def *)setup->op->data)->rank, window));
    HR_TRY(hr_window_read(window, offsetof(hr_window_axis, stride), setup->node, "strides"));
    return hr_window_read(window, offsetof(hr_window_axis, dilation), setup->node, "dilations");
}

#define CONVOLUTION(op_name, ...)                                                                  \
    {                                                                                              \
        .name = (op_name), .inputs = 2, .state_size = sizeof(hr_window),                           \
        .prepare = prepare_convolution, .run = run_convolution,                                    \
        .data = &(const convolution_def){__VA_ARGS__},                                             \
    }

const hr_op_def hr_linear_convolution_ops[] = {
    CONVOLUTION("Conv2D", .rank = 4),
    CONVOLUTION("Conv3D", .rank = 5),
    CONVOLUTION("DepthwiseConv2dNative", .rank = 4, .depthwise = true),
    {0},
};
