#include "device/cpu/kernels/linear/window.h"

#include "common/base/checked.h"
#include "common/base/macros.h"

/* The window's axis for one of the input's, which is neither its first nor its last. */
static hr_window_axis *axis_for(hr_window *window, int axis) {
    return &window->axes[axis + HR_SPATIAL_AXES + 1 - window->rank];
}

static hr_status read_explicit_padding(const hr_node *node, hr_window *window) {
    const Tf__AttrValue__ListValue *list = hr_attr_list(node, "explicit_paddings");
    HR_REQUIRE(list->n_i == 2 * (size_t)window->rank, "explicit_paddings must have %d entries",
               2 * window->rank);
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t before = list->i[2 * axis], after = list->i[2 * axis + 1];
        bool spatial = axis > 0 && axis < window->rank - 1;
        int64_t most = spatial ? INT32_MAX : 0;
        HR_REQUIRE(before >= 0 && before <= most && after >= 0 && after <= most,
                   "axis %d cannot be padded by %jd and %jd", axis, before, after);
        if (spatial) {
            axis_for(window, axis)->before = before;
            axis_for(window, axis)->after = after;
        }
    }
    return HR_OK;
}

hr_status hr_window_init(const hr_node *node, int rank, hr_window *out) {
    hr_string padding = hr_attr_string(node, "padding", "");
    *out = (hr_window){.rank = rank, .same = hr_string_is(padding, "SAME")};
    for (int axis = 0; axis < HR_SPATIAL_AXES; axis++)
        out->axes[axis] =
            (hr_window_axis){.taps = 1, .stride = 1, .dilation = 1, .input = 1, .output = 1};
    const char *channels_last = rank == 4 ? "NHWC" : "NDHWC";
    hr_string format = hr_attr_string(node, "data_format", channels_last);
    if (!hr_string_is(format, channels_last))
        return hr_error(HR_UNIMPLEMENTED, "data_format must be %s, but is %.*s", channels_last,
                        HR_STRING_ARGS(format));
    if (hr_string_is(padding, "EXPLICIT"))
        return read_explicit_padding(node, out);
    HR_REQUIRE(out->same || hr_string_is(padding, "VALID"), "padding cannot be '%.*s'",
               HR_STRING_ARGS(padding));
    return HR_OK;
}

hr_status hr_window_set(hr_window *window, size_t member, const char *what, const int64_t *values,
                        size_t count) {
    HR_REQUIRE(count == (size_t)window->rank, "%s must have %d entries, but has %zu", what,
               window->rank, count);
    if (values[0] != 1 || values[count - 1] != 1)
        return hr_error(HR_UNIMPLEMENTED, "%s must be 1 for the batch and the channels", what);
    for (int axis = 1; axis < window->rank - 1; axis++) {
        HR_REQUIRE(values[axis] > 0 && values[axis] <= INT32_MAX, "%s[%d] cannot be %jd", what,
                   axis, values[axis]);
        memcpy((char *)axis_for(window, axis) + member, &values[axis], sizeof *values);
    }
    return HR_OK;
}

hr_status hr_window_read(hr_window *window, size_t member, const hr_node *node, const char *name) {
    const Tf__AttrValue__ListValue *list = hr_attr_list(node, name);
    return hr_attr(node, name) ? hr_window_set(window, member, name, list->i, list->n_i) : HR_OK;
}

hr_status hr_window_take_filter(hr_window *window, const hr_shape *filter, int rank) {
    HR_REQUIRE(filter->rank == rank && hr_shape_product(filter, 0, rank) > 0,
               "the filter must have rank %d and not be empty, but has shape %s", rank,
               hr_shape_text(filter).chars);
    for (int axis = 1; axis < window->rank - 1; axis++)
        axis_for(window, axis)->taps = filter->dims[axis - 1];
    return HR_OK;
}

static hr_status fit_axis(hr_window_axis *axis, bool same) {
    int64_t reach;
    HR_TRY(hr_checked_mul(axis->taps - 1, axis->dilation, &reach));
    HR_REQUIRE(reach <= INT32_MAX, "a window of %jd is too large", reach);
    if (same) {
        axis->output = (axis->input + axis->stride - 1) / axis->stride;
        int64_t padding = HR_MAX((axis->output - 1) * axis->stride + reach + 1 - axis->input, 0);
        axis->before = padding / 2;
        axis->after = padding - axis->before;
        return HR_OK;
    }
    int64_t padded = axis->before + axis->input + axis->after;
    axis->output = (padded - reach - 1 + axis->stride) / axis->stride;
    HR_REQUIRE(axis->output >= 0, "a window of %jd does not fit a size of %jd", reach + 1, padded);
    return HR_OK;
}

hr_status hr_window_fit(hr_window *window, const hr_shape *input, hr_shape *output) {
    HR_REQUIRE(input->rank == window->rank, "the input must have rank %d, but has shape %s",
               window->rank, hr_shape_text(input).chars);
    window->batch = input->dims[0];
    window->channels = input->dims[input->rank - 1];
    *output = *input;
    for (int axis = 1; axis < input->rank - 1; axis++) {
        hr_window_axis *spatial = axis_for(window, axis);
        spatial->input = input->dims[axis];
        HR_TRY(fit_axis(spatial, window->same));
        output->dims[axis] = spatial->output;
    }
    return HR_OK;
}
