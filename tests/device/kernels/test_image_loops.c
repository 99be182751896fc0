#include "common/base/macros.h"
#include "common/random/philox.h"
#include "device/cpu/kernels/image/loops/loops.h"
#include "tests/testing.h"

#define ROUNDS 300
#define SIDE 12
#define MOST_CHANNELS 6
#define ROOM ((size_t)HR_WARP_RUN * MOST_CHANNELS * 2)

typedef struct {
    hr_random_stream random;
    const hr_image_loops *loops[2];
    _Alignas(double) float in[ROOM], out[2][ROOM];
} comparison;

static size_t draw(comparison *test, uint32_t low, uint32_t high) {
    return low + hr_random_next(&test->random) % (high - low + 1);
}

/* Half are quarters, so that there are ties and whole numbers. */
static float draw_float(comparison *test) {
    return draw(test, 0, 1) ? (float)draw(test, 0, 8) / 4 - 1
                            : (float)draw(test, 0, 1 << 20) / 300007.0F - 1.5F;
}

static void compare_loops(void (*fill_outputs)(comparison *)) {
    comparison test = {
        .random.philox = hr_philox_seeded(3, 4),
        .loops = {hr_image_loops_for(HR_SIMD_SCALAR), hr_image_loops_for(hr_simd_detect())}};
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < ROOM; i++)
            test.in[i] = draw_float(&test);
        fill_outputs(&test);
        ck_assert_mem_eq(test.out[0], test.out[1], sizeof test.out[0]);
    }
}

static void recolour(comparison *test) {
    size_t count = draw(test, 1, 70), which = draw(test, 0, 5);
    const float *in = test->in + 2 * draw(test, 0, 3);
    float amount = draw_float(test) / 2;
    for (int i = 0; i < 2; i++) {
        const hr_image_loops *loops = test->loops[i];
        hr_colour_loop *all[] = {loops->turn_hue,           loops->scale_saturation,
                                 loops->rgb_to_hsv,         loops->hsv_to_rgb,
                                 loops->rgb_to_hsv_doubles, loops->hsv_to_rgb_doubles};
        all[which](in, amount, count, test->out[i]);
    }
}

static void filter(comparison *test) {
    size_t counts[SIDE], channels = draw(test, 1, MOST_CHANNELS), length = draw(test, 1, 70);
    hr_filter_tap taps[SIDE * HR_FILTER_ROWS];
    for (size_t i = 0; i < SIDE; i++)
        counts[i] = draw(test, 0, HR_FILTER_ROWS);
    for (size_t i = 0; i < HR_COUNT_OF(taps); i++)
        taps[i] = (hr_filter_tap){(int32_t)(i / 5), draw_float(test)};
    hr_filter columns = {draw(test, 1, SIDE), HR_FILTER_ROWS, counts, taps, 0};
    const float *rows[HR_FILTER_ROWS] = {test->in + 1, test->in + 80, test->in, test->in + 163};
    size_t count = draw(test, 1, HR_FILTER_ROWS);
    for (int i = 0; i < 2; i++) {
        test->loops[i]->filter_rows(&columns, test->in, 101, channels, count, test->out[i]);
        test->loops[i]->add_rows(rows, taps, count, length, test->out[i] + ROOM / 2);
    }
}

static void warp(comparison *test) {
    hr_warp shape = {.transform = test->in,
                     .fill_mode = (hr_fill_mode)draw(test, HR_FILL_CONSTANT, HR_FILL_NEAREST),
                     .height = (int32_t)draw(test, 1, SIDE),
                     .width = (int32_t)draw(test, 1, SIDE),
                     .channels = draw(test, 1, MOST_CHANNELS)};
    if (draw(test, 0, 1))
        test->in[6] = test->in[7] = 0;
    hr_warp_run run = {(int32_t)draw(test, 0, SIDE), 0, (int32_t)draw(test, 1, HR_WARP_RUN)};
    uint64_t offsets[2][HR_WARP_RUN];
    for (int i = 0; i < 2; i++) {
        test->loops[i]->warp_bilinear(&shape, run, test->in, test->out[i]);
        test->loops[i]->warp_nearest(&shape, run, shape.channels, offsets[i]);
    }
    ck_assert_mem_eq(offsets[0], offsets[1], (size_t)run.count * sizeof(uint64_t));
}

START_TEST(every_level_gives_the_same_colours) {
    compare_loops(recolour);
}
END_TEST

START_TEST(every_level_filters_alike) {
    compare_loops(filter);
}
END_TEST

START_TEST(every_level_warps_alike) {
    compare_loops(warp);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, every_level_gives_the_same_colours);
    tcase_add_test(tests, every_level_filters_alike);
    tcase_add_test(tests, every_level_warps_alike);
}
