/* The float32 functions that pipelines spend time in, within 2 units in the last place. They have
 * no branch and no table, so they vectorise, and give the same bits at every vector width. */
#pragma once

#include <math.h>

#include "common/tensor/half.h"

/* ln 2 in two parts. The first has few bits, so its product with an exponent is exact. */
#define HR_LN2_HIGH 0x1.62ep-1F
#define HR_LN2_LOW 0x1.0bfbe8p-15F

#define HR_EXPONENT_FIELD 0xff800000U

/* The k for which x / 2^k lies in [sqrt(1/2), sqrt(2)), shifted to a float's exponent field. */
static inline uint32_t hr_log_exponent(float x) {
    return (hr_float_bits(x) - hr_float_bits((float)M_SQRT1_2)) & HR_EXPONENT_FIELD;
}

/* log(2^k (1 + f)). With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f - sf. */
static inline float hr_log_reduced(int32_t k, float f) {
    float s = f / (2 + f), z = s * s;
    float series = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
    return (float)k * HR_LN2_HIGH + (f - (s * (f - series) - (float)k * HR_LN2_LOW));
}

static inline float hr_logf(float x) {
    bool subnormal = x < 0x1p-126F;
    float normal = subnormal ? x * 0x1p24F : x;
    uint32_t exponent = hr_log_exponent(normal);
    float result = hr_log_reduced(((int32_t)exponent >> 23) - (subnormal ? 24 : 0),
                                  hr_float_from_bits(hr_float_bits(normal) - exponent) - 1);
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

static inline float hr_log1pf(float x) {
    /* 1 + x is rounded, so it only picks k, and f = x / 2^k + (1 / 2^k - 1) keeps all of x. */
    uint32_t exponent = hr_log_exponent(1 + x);
    float scale = hr_float_from_bits(hr_float_bits(4) - exponent) * 0.25F;
    float result = hr_log_reduced((int32_t)exponent >> 23, x * scale + (scale - 1));
    result = ((x < INFINITY) & (x != 0)) ? result : x;
    result = x == -1 ? -INFINITY : result;
    return x < -1 ? NAN : result;
}

static inline float hr_power_of_two(int32_t k) {
    return hr_float_from_bits(((uint32_t)k + 127) << 23);
}

static inline float hr_expf(float x) {
    /* Beside this number a float's last place is 1, so the sum rounds to an integer. */
    const float rounder = 0x1.8p23F;
    float shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
    int32_t k = (int32_t)(hr_float_bits(shifted) - hr_float_bits(rounder));
    float r = x - n * HR_LN2_HIGH - n * HR_LN2_LOW;
    float series = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float result = 1 + (r + r * r * (0.5F + r * (1.0F / 6 + r * series)));
    /* In two steps, as 2^k itself may be out of range. */
    result = result * hr_power_of_two(k >> 1) * hr_power_of_two(k - (k >> 1));
    result = x > 89 ? INFINITY : result;
    return x < -104 ? 0 : result;
}
