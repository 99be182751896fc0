/* Remainders of 64-bit integers by one divisor, as when ids are put into buckets. No vector
 * instruction multiplies such integers, but most are small enough to be exact as doubles. */
#pragma once

#include <string.h>

#include "device/cpu/kernels/math/loops/each.h"

static inline uint64_t hr_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double hr_double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The quotient is rounded to nearest, with an error of at most 1/4 before that, so it is the floor
 * or one more. All else is exact. */
static inline uint64_t hr_small_modulo(uint64_t a, double divisor, double reciprocal) {
    /* Added to this, an integer is the significand's bits. */
    const double shift = 0x1p52;
    double x = hr_double_from_bits(a | hr_double_bits(shift)) - shift;
    double rest = x - (x * reciprocal + shift - shift) * divisor;
    return hr_double_bits(rest + (rest < 0 ? shift + divisor : shift)) ^ hr_double_bits(shift);
}

/* The divisor is uniform and above 1. Does nothing, and gives false, unless it and every dividend
 * lie in [0, 2^51). */
static inline bool hr_try_small_modulo(const hr_tile *tile) {
    typedef uint64_t T;
    const T *dividends = tile->in[0], *divisors = tile->in[1];
    T all_bits = *divisors;
    for (size_t i = 0; i < tile->count; i++)
        all_bits |= dividends[i];
    if (all_bits >> 51 != 0)
        return false;
    double divisor = (double)*divisors, reciprocal = 1 / divisor;
    return UNARY(T, hr_small_modulo(a, divisor, reciprocal));
}
