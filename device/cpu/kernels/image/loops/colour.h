/* Hue and saturation. A hue lies in one of six sectors, in each of which one channel is the
 * greatest, one is the least, and the third rises or falls between them. */
#pragma once

#include <math.h>

#include "common/base/macros.h"

static inline void store_sector(float sector, float high, float middle, float low, float *rgb) {
    float from_red = fabsf(sector - 2.5F), from_green = fabsf(sector - 1.5F);
    float from_blue = fabsf(sector - 3.5F);
    rgb[0] = from_red < 1 ? low : from_red < 2 ? middle : high;
    rgb[1] = from_green < 1 ? high : from_green < 2 ? middle : low;
    rgb[2] = from_blue < 1 ? high : from_blue < 2 ? middle : low;
}

static inline float is_odd(float sector) {
    return sector - 2 * floorf(sector / 2);
}

static void turn_hue(const void *restrict in, float turns, size_t count, void *restrict out) {
    const float *from = in, shift = turns * 6;
    for (size_t i = 0; i < count; i++) {
        float r = from[3 * i], g = from[3 * i + 1], b = from[3 * i + 2];
        float lesser = r < g ? r : g, greater = r < g ? g : r;
        float low = b < lesser ? b : lesser, high = b > greater ? b : greater;
        float middle = b < lesser ? lesser : b > greater ? greater : b;
        float greenish = b < lesser ? 1.0F : b > greater ? 3.0F : 2.0F;
        float reddish = b < lesser ? 0.0F : b > greater ? 4.0F : 5.0F;
        float sector = r < g ? greenish : reddish;
        float range = high - low, rise = (middle - low) / range;
        float hue = sector + (is_odd(sector) != 0 ? 1 - rise : rise);

        hue = (high == low ? 0 : hue) + shift;
        hue = hue < 0 ? hue + 6 : hue;
        hue = hue >= 12 ? hue - 12 : hue >= 6 ? hue - 6 : hue;
        sector = floorf(hue);
        rise = is_odd(sector) != 0 ? 1 - (hue - sector) : hue - sector;
        store_sector(sector, high, low + rise * range, low, (float *)out + 3 * i);
    }
}

static void scale_saturation(const void *restrict in, float scale, size_t count,
                             void *restrict out) {
    const float *from = in;
    for (size_t i = 0; i < count; i++) {
        float r = from[3 * i], g = from[3 * i + 1], b = from[3 * i + 2];
        float high = HR_MAX(HR_MAX(b, g), r), range = high - HR_MIN(HR_MIN(b, g), r);
        float lean = r == high ? g - b : g == high ? b - r : r - g;
        float thirds = r == high ? 0.0F : g == high ? 1.0F : 2.0F;
        float hue = (float)(1 / (6 * range) * lean + thirds * (1.0 / 3));
        hue = 6 * (range <= 0 ? 0 : hue < 0 ? hue + 1 : hue);

        float saturation = HR_MAX((high > 0 ? range / high : 0) * scale, 0.0F);
        float chroma = HR_MIN(saturation, 1.0F) * high, low = high - chroma;
        chroma = hue < 6 ? chroma : 0; /* in TensorFlow, a hue that rounds up to a turn is grey */
        float middle = chroma * (1 - fabsf(hue - 2 * floorf(hue / 2) - 1));
        store_sector(floorf(hue), chroma + low, middle + low, low + 0, (float *)out + 3 * i);
    }
}
