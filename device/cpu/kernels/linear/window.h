/* A window that slides over a batch of images or volumes, whose channels come last. An image is a
 * volume of depth 1. */
#pragma once

#include "device/op.h"

enum {
    HR_DEPTH,
    HR_HEIGHT,
    HR_WIDTH,
    HR_SPATIAL_AXES,
};

typedef struct {
    int64_t taps, stride, dilation;
    int64_t before, after; /* the padding */
    int64_t input, output; /* sizes */
} hr_window_axis;

typedef struct {
    int rank;  /* of the input: 4 or 5 */
    bool same; /* the padding is as much as keeps every position */
    int64_t batch, channels;
    hr_window_axis axes[HR_SPATIAL_AXES];
} hr_window;

/* Reads the attributes padding, explicit_paddings and data_format, and leaves taps, strides and
 * dilations at 1. */
HR_MUST_USE hr_status hr_window_init(const hr_node *node, int rank, hr_window *out);

/* Sets one member of each axis, named by its offsetof, from a list with an entry for each axis of
 * the input. Those for the batch and the channels must be 1. */
HR_MUST_USE hr_status hr_window_set(hr_window *window, size_t member, const char *what,
                                    const int64_t *values, size_t count);

/* hr_window_set from an attribute, if the node has it. */
HR_MUST_USE hr_status hr_window_read(hr_window *window, size_t member, const hr_node *node,
                                     const char *name);

/* Takes the taps from the leading dimensions of a filter, which must have `rank`. */
HR_MUST_USE hr_status hr_window_take_filter(hr_window *window, const hr_shape *filter, int rank);

/* Works out the sizes and the padding. *output has the input's channels. */
HR_MUST_USE hr_status hr_window_fit(hr_window *window, const hr_shape *input, hr_shape *output);
