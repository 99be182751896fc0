/* RGB to HSV and back. Define REAL, MAGNITUDE and NAME(name) before each inclusion. */

static void NAME(rgb_to_hsv)(const void *restrict in, HR_UNUSED float amount, size_t count,
                             void *restrict out) {
    const REAL *from = in;
    REAL *to = out;
    for (size_t i = 0; i < count; i++) {
        REAL r = from[3 * i], g = from[3 * i + 1], b = from[3 * i + 2];
        REAL high = HR_MAX(HR_MAX(b, g), r), range = high - HR_MIN(HR_MIN(b, g), r);
        REAL lean = r == high ? g - b : g == high ? b - r : r - g;
        REAL start = r == high ? (REAL)-0.0 : g == high ? (REAL)2 / 6 : (REAL)4 / 6;
        REAL hue = range > 0 ? 1 / range * ((REAL)1 / 6) * lean + start : 0;
        to[3 * i] = hue < 0 ? hue + 1 : hue;
        to[3 * i + 1] = high > 0 ? range / high : 0;
        to[3 * i + 2] = high;
    }
}

static inline REAL NAME(shade)(REAL share, REAL saturation, REAL value) {
    share = share < 0 ? 0 : share > 1 ? 1 : share;
    return (1 - saturation + saturation * share) * value;
}

static void NAME(hsv_to_rgb)(const void *restrict in, HR_UNUSED float amount, size_t count,
                             void *restrict out) {
    const REAL *from = in;
    REAL *to = out;
    for (size_t i = 0; i < count; i++) {
        REAL hue = from[3 * i] * 6, saturation = from[3 * i + 1], value = from[3 * i + 2];
        to[3 * i] = NAME(shade)(MAGNITUDE(hue - 3) - 1, saturation, value);
        to[3 * i + 1] = NAME(shade)(2 - MAGNITUDE(hue - 2), saturation, value);
        to[3 * i + 2] = NAME(shade)(2 - MAGNITUDE(hue - 4), saturation, value);
    }
}

#undef REAL
#undef MAGNITUDE
#undef NAME
