#include <stdlib.h>

#include "common/random/philox.h"
#include "device/cpu/kernels/array/mirror.h"
#include "tests/testing.h"

/* Rows have their exact size, so that a sanitiser sees a step outside them. */
START_TEST(every_level_reverses_the_pixels) {
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    for (size_t pixels = 1; pixels < 100; pixels++) {
        uint8_t *from = malloc(3 * pixels), *to = malloc(3 * pixels);
        ck_assert(from && to);
        for (hr_simd_level level = HR_SIMD_SCALAR; level <= hr_simd_detect(); level++) {
            for (size_t i = 0; i < 3 * pixels; i++)
                from[i] = (uint8_t)hr_random_next(&random);
            hr_mirror_rgb_for(level)(to, from, pixels);
            for (size_t i = 0; i < pixels; i++)
                ck_assert_mem_eq(to + 3 * i, from + 3 * (pixels - 1 - i), 3);
        }
        free(from);
        free(to);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, every_level_reverses_the_pixels);
}
