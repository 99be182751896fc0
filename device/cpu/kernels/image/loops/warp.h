/* Projective warps: first where each pixel of a run comes from, and then what lies there. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "device/cpu/kernels/image/loops/loops.h"
#include "device/cpu/kernels/image/loops/quad.h"

/* NaN becomes `low`. */
static inline float confine(float value, float low, float high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* dcba|abcd|dcba */
static inline float reflect(float at, float size) {
    float period = 2 * size, rest = at - period * truncf(at / period);
    float before = rest < -size ? rest + period : -rest - 1;
    float after = rest >= size ? period - rest - 1 : rest;
    return at < 0 ? before : at > size - 1 ? after : at;
}

/* abcd|abcd|abcd. As in TensorFlow, the turns are counted in periods that are a pixel short. */
static inline float wrap(float at, float size) {
    float turns = truncf(at / (size - 1));
    return at < 0 ? at + size * (1 - turns) : at > size - 1 ? at - size * turns : at;
}

static void bring_inside(hr_fill_mode mode, float size, int32_t count, float *at) {
    if (mode == HR_FILL_REFLECT)
        for (int32_t i = 0; i < count; i++)
            at[i] = confine(reflect(at[i], size), 0, size - 1);
    else if (mode == HR_FILL_WRAP)
        for (int32_t i = 0; i < count; i++)
            at[i] = confine(wrap(at[i], size), 0, size - 1);
    else if (mode == HR_FILL_NEAREST)
        for (int32_t i = 0; i < count; i++)
            at[i] = confine(at[i], 0, size - 1);
}

static inline float depth_at(const float *transform, float x, float y) {
    return transform[6] * x + transform[7] * y + 1;
}

/* Returns whether a pixel lies on the horizon. It has no source, and is sent to the border. */
static bool locate(const hr_warp *warp, hr_warp_run run, float *restrict xs, float *restrict ys) {
    const float *m = warp->transform, y = (float)run.row;
    int32_t on_horizon = 0;
    for (int32_t i = 0; i < run.count; i++) {
        float x = (float)(run.column + i), depth = depth_at(m, x, y);
        xs[i] = (m[0] * x + m[1] * y + m[2]) / depth;
        ys[i] = (m[3] * x + m[4] * y + m[5]) / depth;
        on_horizon |= depth == 0;
    }
    bring_inside(warp->fill_mode, (float)warp->width, run.count, xs);
    bring_inside(warp->fill_mode, (float)warp->height, run.count, ys);
    for (int32_t i = 0; on_horizon && i < run.count; i++)
        if (depth_at(m, (float)(run.column + i), y) == 0)
            xs[i] = ys[i] = -HR_WARP_BORDER;
    return on_horizon;
}

/* The pixel at a whole position, counted from the border's corner. One that is far outside becomes
 * one whose neighbours to the right and below are in the border too. */
static inline uint64_t bordered_index(const hr_warp *warp, float x, float y) {
    int32_t column = (int32_t)confine(x, -HR_WARP_BORDER, (float)warp->width) + HR_WARP_BORDER;
    int32_t row = (int32_t)confine(y, -HR_WARP_BORDER, (float)warp->height) + HR_WARP_BORDER;
    return (uint64_t)(uint32_t)row * (uint32_t)(warp->width + 2 * HR_WARP_BORDER) +
           (uint32_t)column;
}

/* roundf, in a form that vectorises. */
static inline float round_away(float value) {
    return truncf(value + copysignf(0x1.fffffep-2F, value));
}

static void warp_nearest(const hr_warp *warp, hr_warp_run run, size_t pixel_size,
                         uint64_t *offsets) {
    float xs[HR_WARP_RUN], ys[HR_WARP_RUN];
    locate(warp, run, xs, ys);
    for (int32_t i = 0; i < run.count; i++)
        offsets[i] = bordered_index(warp, round_away(xs[i]), round_away(ys[i])) * pixel_size;
}

static void warp_bilinear(const hr_warp *warp, hr_warp_run run, const float *bordered, float *out) {
    float xs[HR_WARP_RUN], ys[HR_WARP_RUN];
    float left[HR_WARP_RUN], right[HR_WARP_RUN], upper[HR_WARP_RUN], lower[HR_WARP_RUN];
    uint64_t corners[HR_WARP_RUN];
    bool on_horizon = locate(warp, run, xs, ys);
    for (int32_t i = 0; i < run.count; i++) {
        float x = floorf(xs[i]), y = floorf(ys[i]);
        corners[i] = bordered_index(warp, x, y);
        left[i] = x + 1 - xs[i];
        right[i] = xs[i] - x;
        upper[i] = y + 1 - ys[i];
        lower[i] = ys[i] - y;
    }
    const size_t channels = warp->channels, length = (size_t)run.count * channels;
    const size_t stride = (size_t)(warp->width + 2 * HR_WARP_BORDER) * channels;
    for (int32_t i = 0; i < run.count; i++) {
        for (size_t channel = 0; channel < channels; channel += 4) {
            const float *top = bordered + corners[i] * channels + channel, *bottom = top + stride;
            quad above = left[i] * load_quad(top) + right[i] * load_quad(top + channels);
            quad below = left[i] * load_quad(bottom) + right[i] * load_quad(bottom + channels);
            size_t at = (size_t)i * channels + channel;
            store_quad(out + at, upper[i] * above + lower[i] * below, length - at);
        }
    }
    /* An infinite fill value would not survive its weights of 0. */
    for (int32_t i = 0; on_horizon && i < run.count; i++)
        if (depth_at(warp->transform, (float)(run.column + i), (float)run.row) == 0)
            for (size_t channel = 0; channel < channels; channel++)
                out[(size_t)i * channels + channel] = warp->fill;
}
