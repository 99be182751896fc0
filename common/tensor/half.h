/* The 16-bit floats, held as uint16_t. Narrowing rounds to nearest, ties to even. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t hr_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hr_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float hr_bfloat16_to_float(uint16_t value) {
    return hr_float_from_bits((uint32_t)value << 16);
}

static inline uint16_t hr_bfloat16_from_float(float value) {
    uint32_t bits = hr_float_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)((bits >> 16 & 0x8000) | 0x7fc0);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float hr_float16_to_float(uint16_t value) {
    uint32_t sign = (uint32_t)(value & 0x8000) << 16, rest = value & 0x7fffU;
    if (rest >= 0x7c00)
        return hr_float_from_bits(sign | 0x7f800000 | rest << 13 | (rest > 0x7c00) << 22);
    if (rest < 0x400)
        return hr_float_from_bits(sign | hr_float_bits((float)rest * 0x1p-24F));
    return hr_float_from_bits(sign | ((rest << 13) + ((127 - 15) << 23)));
}

static inline uint16_t hr_float16_from_float(float value) {
    uint32_t bits = hr_float_bits(value), sign = bits >> 16 & 0x8000, rest = bits & 0x7fffffff;
    if (rest > 0x7f800000)
        return (uint16_t)(sign | 0x7e00 | (rest >> 13 & 0x3ff));
    if (rest >= hr_float_bits(65536.0F))
        return (uint16_t)(sign | 0x7c00);
    /* Beside 0.5, a float's last place is the smallest subnormal, so the sum does the rounding. */
    if (rest < hr_float_bits(0x1p-14F))
        return (uint16_t)(sign | (hr_float_bits(hr_float_from_bits(rest) + 0.5F) & 0x7ff));
    return (uint16_t)(sign | (rest - ((127 - 15) << 23) + 0xfff + (rest >> 13 & 1)) >> 13);
}
