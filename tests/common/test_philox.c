#include "common/base/macros.h"
#include "common/random/philox.h"
#include "tests/testing.h"

/* The answers that the algorithm's authors publish. */
START_TEST(known_answers) {
    static const struct {
        hr_philox state;
        uint32_t expected[4];
    } cases[] = {
        {{{0}, {0}}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_random_stream stream = {.philox = cases[i].state};
        for (size_t k = 0; k < 4; k++)
            ck_assert_uint_eq(hr_random_next(&stream), cases[i].expected[k]);
    }
}
END_TEST

START_TEST(skipping_carries_as_drawing_does) {
    hr_philox drawn = {{~0U - 2, ~0U, ~0U, 5}, {1, 2}}, skipped = drawn;
    uint32_t group[4];
    for (int i = 0; i < 7; i++)
        hr_philox_next(&drawn, group);
    hr_philox_skip(&skipped, 7);
    const uint32_t expected[4] = {4, 0, 0, 6};
    ck_assert_mem_eq(drawn.counter, expected, sizeof expected);
    ck_assert_mem_eq(skipped.counter, expected, sizeof expected);
}
END_TEST

START_TEST(only_two_zero_seeds_are_random) {
    hr_philox first = hr_philox_from_seeds(0, 0), second = hr_philox_from_seeds(0, 0);
    ck_assert_mem_ne(&first, &second, sizeof first);
    hr_philox seeded = hr_philox_from_seeds(0, -2), expected = {{0, 0, ~1U, ~0U}, {0, 0}};
    ck_assert_mem_eq(&seeded, &expected, sizeof seeded);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, known_answers);
    tcase_add_test(tests, skipping_carries_as_drawing_does);
    tcase_add_test(tests, only_two_zero_seeds_are_random);
}
