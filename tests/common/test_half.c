#include <math.h>
#include <stdbool.h>

#include "common/tensor/half.h"
#include "tests/testing.h"

typedef struct {
    int fraction_bits, bias;
    uint16_t infinity;
    float (*widen)(uint16_t value);
    uint16_t (*narrow)(float value);
} format;

/* By the definition. The bits of infinity give the power of two after the largest number. */
static double value_of(const format *half, unsigned bits) {
    int exponent = (int)(bits >> half->fraction_bits);
    double fraction = ldexp(bits & ((1U << half->fraction_bits) - 1), -half->fraction_bits);
    return exponent == 0 ? ldexp(fraction, 1 - half->bias)
                         : ldexp(1 + fraction, exponent - half->bias);
}

static bool narrows_to(const format *half, float value, unsigned bits) {
    return half->narrow(value) == bits && half->narrow(-value) == (bits | 0x8000);
}

/* Every number, and the three floats where rounding turns from it to the next. */
static void check_format(const format *half) {
    for (unsigned bits = 0; bits < half->infinity; bits++) {
        float value = (float)value_of(half, bits);
        float tie = (float)((value + value_of(half, bits + 1)) / 2);
        if (hr_float_bits(half->widen(bits)) != hr_float_bits(value) ||
            hr_float_bits(half->widen(bits | 0x8000)) != hr_float_bits(-value) ||
            !narrows_to(half, value, bits) || !narrows_to(half, nextafterf(tie, 0), bits) ||
            !narrows_to(half, tie, bits + (bits & 1)) ||
            !narrows_to(half, nextafterf(tie, INFINITY), bits + 1))
            ck_abort_msg("wrong around %#x", bits);
    }
    ck_assert(half->widen(half->infinity) == INFINITY &&
              narrows_to(half, INFINITY, half->infinity));
    for (unsigned bits = half->infinity + 1; bits < 0x8000; bits++)
        ck_assert(isnan(half->widen(bits)) && half->narrow(half->widen(bits)) > half->infinity);
    ck_assert(isnan(half->widen(half->narrow(hr_float_from_bits(0x7f800001)))));
}

START_TEST(float16) {
    check_format(&(format){10, 15, 0x7c00, hr_float16_to_float, hr_float16_from_float});
}
END_TEST

START_TEST(bfloat16) {
    check_format(&(format){7, 127, 0x7f80, hr_bfloat16_to_float, hr_bfloat16_from_float});
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, float16);
    tcase_add_test(tests, bfloat16);
}
