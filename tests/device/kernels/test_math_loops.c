#include <math.h>

#include "common/base/macros.h"
#include "common/tensor/half.h"
#include "device/cpu/kernels/math/loops/loops.h"
#include "tests/testing.h"

#define MOST 301

static const hr_dtype real_dtypes[] = {
    HR_INT8,  HR_UINT8,  HR_INT16,   HR_UINT16,   HR_INT32,   HR_UINT32,
    HR_INT64, HR_UINT64, HR_FLOAT16, HR_BFLOAT16, HR_FLOAT32, HR_FLOAT64,
};

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

/* Half are any bits, and half are small numbers. No integer is 0, so that divisions succeed. */
static void fill(uint64_t *seed, hr_dtype dtype, char *data, size_t count) {
    size_t size = hr_dtype_size(dtype);
    for (size_t i = 0; i < count; i++, data += size) {
        uint64_t bits = next_random(seed);
        double small = (double)(next_random(seed) % 1024) / 16 + 1;
        if (bits >> 40 & 1)
            hr_loops_cast(hr_loops_for(HR_SIMD_SCALAR), HR_FLOAT64, &small, dtype, data, 1);
        else
            memcpy(data, &(uint64_t){bits | hr_dtype_is_integer(dtype)}, size);
    }
}

static void replace_nans(hr_dtype dtype, char *data, size_t count, double replacement) {
    const hr_loops *loops = hr_loops_for(HR_SIMD_SCALAR);
    for (size_t i = 0; i < count; i++, data += hr_dtype_size(dtype)) {
        double value;
        hr_loops_cast(loops, dtype, data, HR_FLOAT64, &value, 1);
        if (isnan(value))
            hr_loops_cast(loops, HR_FLOAT64, &replacement, dtype, data, 1);
    }
}

static void compare_levels(uint64_t *seed, hr_math_op op, hr_dtype dtype, hr_dtype result) {
    static _Alignas(32) char in[HR_MAX_OPERANDS][8 * (MOST + 1)], out[2][16 * MOST];
    hr_tile tile = {op, dtype, result, .count = next_random(seed) % MOST | 1};
    for (size_t k = 0; k < HR_MAX_OPERANDS; k++) {
        char *unaligned = in[k] + hr_dtype_size(dtype);
        fill(seed, dtype, unaligned, tile.count);
        replace_nans(dtype, unaligned, tile.count, k == 0 ? NAN : 0);
        tile.in[k] = unaligned;
    }
    memset(out, 0, sizeof out);
    tile.out = out[0];
    bool plain = hr_loops_run(hr_loops_for(HR_SIMD_SCALAR), &tile);
    tile.out = out[1];
    ck_assert(hr_loops_run(hr_loops_for(hr_simd_detect()), &tile) == plain);
    ck_assert_msg(memcmp(out[0], out[1], sizeof out[0]) == 0, "op %d differs from %s to %s", op,
                  hr_dtype_name(dtype), hr_dtype_name(result));
}

static bool is_predicate(hr_math_op op) {
    return op == HR_MATH_EQUAL || op == HR_MATH_NOT_EQUAL ||
           (op >= HR_MATH_LESS && op <= HR_MATH_GREATER_EQUAL) || op >= HR_MATH_IS_NAN;
}

START_TEST(every_level_gives_the_same_bits) {
    hr_dtype dtype = real_dtypes[_i];
    uint64_t seed = dtype;
    for (int round = 0; round < 8; round++) {
        for (hr_math_op op = HR_MATH_SELECT; op < HR_MATH_END; op++)
            compare_levels(&seed, op, dtype, is_predicate(op) ? HR_BOOL : dtype);
        for (size_t i = 0; i < HR_COUNT_OF(real_dtypes); i++)
            compare_levels(&seed, HR_MATH_CAST, dtype, real_dtypes[i]);
    }
}
END_TEST

START_TEST(every_level_gives_the_remainders_of_small_integers) {
    uint64_t seed = 1, in[MOST], out[MOST];
    hr_tile tile = {HR_MATH_FLOOR_MOD, HR_INT64, HR_INT64, true, MOST, out, {in}};
    for (int bits = 1; bits < 52; bits++) {
        uint64_t divisors[MOST], divisor = (next_random(&seed) >> (64 - bits)) | 2;
        for (size_t i = 0; i < MOST; i++) {
            in[i] = next_random(&seed) >> 13;
            divisors[i] = divisor;
        }
        tile.in[1] = divisors;
        ck_assert(hr_loops_run(hr_loops_for(_i ? hr_simd_detect() : HR_SIMD_SCALAR), &tile));
        for (size_t i = 0; i < MOST; i++)
            ck_assert_uint_eq(out[i], in[i] % divisor);
    }
}
END_TEST

static double error_in_last_places(float ours, double exact) {
    if (isnan(exact) || isinf((float)exact))
        return (isnan(exact) ? isnan(ours) : ours == (float)exact) ? 0 : INFINITY;
    double last_place = ldexp(1, HR_MAX(ilogb(exact), -126) - 23);
    return isnan(ours) ? INFINITY : fabs(ours - exact) / last_place;
}

static const struct {
    hr_math_op op;
    double (*exact)(double);
} functions[] = {{HR_MATH_EXP, exp}, {HR_MATH_LOG, log}, {HR_MATH_LOG1P, log1p}};

START_TEST(float_functions_are_within_two_last_places) {
    enum {
        COUNT = 1024,
        STRIDE = 2039
    };
    float in[COUNT], out[COUNT];
    hr_tile tile = {functions[_i].op, HR_FLOAT32, HR_FLOAT32,
                    .count = COUNT,   .out = out, .in = {in}};
    double worst = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        for (size_t i = 0; i < COUNT; i++, bits += STRIDE)
            in[i] = hr_float_from_bits((uint32_t)bits);
        hr_loops_run(hr_loops_for(hr_simd_detect()), &tile);
        for (size_t i = 0; i < COUNT; i++)
            worst = fmax(worst, error_in_last_places(out[i], functions[_i].exact(in[i])));
    }
    ck_assert_double_le(worst, 2);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_level_gives_the_same_bits, 0, HR_COUNT_OF(real_dtypes));
    tcase_add_loop_test(tests, every_level_gives_the_remainders_of_small_integers, 0, 2);
    tcase_add_loop_test(tests, float_functions_are_within_two_last_places, 0,
                        HR_COUNT_OF(functions));
}
