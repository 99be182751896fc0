#include "common/hash/crc32c.h"
#include "common/random/philox.h"
#include "tests/testing.h"

START_TEST(gives_the_published_values) {
    static const char zeroes[32];
    for (hr_simd_level level = HR_SIMD_SCALAR; level <= hr_simd_detect(); level++) {
        hr_crc32c_function *crc32c = hr_crc32c_for(level);
        ck_assert_uint_eq(crc32c(0, NULL, 0), 0);
        ck_assert_uint_eq(crc32c(0, "123456789", 9), 0xe3069283);
        ck_assert_uint_eq(crc32c(0, zeroes, sizeof zeroes), 0x8a9136aa);
    }
}
END_TEST

START_TEST(agrees_with_scalar_code_at_every_length) {
    static uint8_t bytes[13000];
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)hr_random_next(&random);
    hr_crc32c_function *scalar = hr_crc32c_for(HR_SIMD_SCALAR);
    hr_crc32c_function *best = hr_crc32c_for(hr_simd_detect());
    size_t differences = 0;
    for (size_t size = 0; size + 8 <= sizeof bytes; size++) {
        const uint8_t *data = bytes + hr_random_next(&random) % 8;
        size_t split = hr_random_next(&random) % (size + 1);
        uint32_t expected = scalar(0, data, size);
        differences += best(0, data, size) != expected;
        differences += best(best(0, data, split), data + split, size - split) != expected;
    }
    ck_assert_uint_eq(differences, 0);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, gives_the_published_values);
    tcase_add_test(tests, agrees_with_scalar_code_at_every_length);
}
