#include <stdlib.h>

#include "common/random/philox.h"
#include "device/cpu/kernels/linear/loops.h"
#include "tests/testing.h"

/* Arrays have their exact size, so that a sanitiser sees a step outside them. */
static float *random_floats(hr_random_stream *random, size_t count) {
    float *values = malloc(count * sizeof *values);
    ck_assert(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(int32_t)hr_random_next(random) * 0x1p-28F;
    return values;
}

static void expect_dot(float result, const float *a, const float *b, size_t b_step, size_t depth) {
    float sum = 0;
    for (size_t k = 0; k < depth; k++)
        sum += a[k] * b[k * b_step];
    ck_assert_mem_eq(&result, &sum, sizeof sum);
}

START_TEST(a_tile_has_the_bits_of_a_plain_sum) {
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    const size_t stride = HR_PANEL_WIDTH + 3;
    for (size_t depth = 1; depth < 40; depth += 7) {
        float *left = random_floats(&random, HR_TILE_ROWS * depth);
        float *panel = random_floats(&random, depth * HR_PANEL_WIDTH);
        float *out = random_floats(&random, HR_TILE_ROWS * stride);
        const float *rows[HR_TILE_ROWS];
        for (size_t r = 0; r < HR_TILE_ROWS; r++)
            rows[r] = left + r * depth;
        hr_linear_loops_for((hr_simd_level)_i)->tile(rows, panel, depth, out, stride);
        for (size_t r = 0; r < HR_TILE_ROWS; r++)
            for (size_t c = 0; c < HR_PANEL_WIDTH; c++)
                expect_dot(out[r * stride + c], rows[r], panel + c, HR_PANEL_WIDTH, depth);
        free(left);
        free(panel);
        free(out);
    }
}
END_TEST

START_TEST(mixed_colours_have_the_bits_of_a_plain_sum) {
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    for (size_t count = 1; count < 60; count++) {
        size_t columns = count % 2 ? 1 : 3;
        float *pixels = random_floats(&random, 3 * count);
        float *matrix = random_floats(&random, 3 * columns);
        float *out = random_floats(&random, count * columns);
        hr_linear_loops_for((hr_simd_level)_i)->mix_colours(pixels, count, matrix, columns, out);
        for (size_t i = 0; i < count * columns; i++)
            expect_dot(out[i], pixels + i / columns * 3, matrix + i % columns, columns, 3);
        free(pixels);
        free(matrix);
        free(out);
    }
}
END_TEST

#define TAPS 4

START_TEST(a_filter_has_the_bits_of_a_plain_sum) {
    hr_random_stream random = {.philox = hr_philox_seeded(5, 6)};
    for (size_t count = 1; count < 150; count++) {
        size_t period = 1 + count % 41, length = period + HR_FILTER_BLOCK;
        float *values = random_floats(&random, count + TAPS);
        float *weights = random_floats(&random, TAPS * length);
        float *out = random_floats(&random, count);
        hr_tap taps[TAPS];
        for (size_t t = 0; t < TAPS; t++) {
            taps[t] = (hr_tap){values + t, weights + t * length};
            for (size_t i = period; i < length; i++)
                weights[t * length + i] = weights[t * length + i - period];
        }
        hr_linear_loops_for((hr_simd_level)_i)->filter(taps, TAPS, period, 1, count, out);
        for (size_t i = 0; i < count; i++)
            expect_dot(out[i], values + 1 + i, weights + i % period, length, TAPS);
        free(values);
        free(weights);
        free(out);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    int levels = (int)hr_simd_detect() + 1;
    tcase_add_loop_test(tests, a_tile_has_the_bits_of_a_plain_sum, 0, levels);
    tcase_add_loop_test(tests, mixed_colours_have_the_bits_of_a_plain_sum, 0, levels);
    tcase_add_loop_test(tests, a_filter_has_the_bits_of_a_plain_sum, 0, levels);
}
