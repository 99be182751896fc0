#include "common/random/philox.h"
#include "dispatcher/state/runs.h"
#include "tests/testing.h"

#define PASSES 4
#define POSITIONS 60

static hr_run run_of(int64_t pass, int64_t begin, int64_t end) {
    return (hr_run){.source = pass / 2, .repetition = pass % 2, .begin = begin, .end = end};
}

START_TEST(two_sets_agree_with_an_array_under_random_moves) {
    hr_runs sets[2] = {0};
    int place[PASSES][POSITIONS] = {0};
    for (int pass = 0; pass < PASSES; pass++)
        ASSERT_OK(hr_runs_add(&sets[0], run_of(pass, 0, POSITIONS)));
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    for (int step = 0; step < 2000; step++) {
        int64_t pass = hr_random_next(&random) % PASSES;
        int64_t begin = hr_random_next(&random) % POSITIONS;
        int64_t end = begin + hr_random_next(&random) % 12 - 1;
        int from = (int)(hr_random_next(&random) % 2);
        ASSERT_OK(hr_runs_move(&sets[from], run_of(pass, begin, end), &sets[!from]));
        for (int64_t at = begin; at < end && at < POSITIONS; at++)
            place[pass][at] = !from;

        size_t stretches = 0, wrong = 0;
        for (pass = 0; pass < PASSES; pass++) {
            for (int64_t at = 0; at < POSITIONS; at++) {
                wrong += !hr_runs_overlap(&sets[place[pass][at]], run_of(pass, at, at + 1));
                stretches += at == 0 || place[pass][at] != place[pass][at - 1];
            }
        }
        ck_assert_uint_eq(wrong, 0);
        ck_assert_uint_eq(sets[0].count + sets[1].count, stretches);
        ck_assert(hr_runs_size(&sets[0]) + hr_runs_size(&sets[1]) == (uint64_t)PASSES * POSITIONS);
    }
    hr_runs_clear(&sets[0]);
    hr_runs_clear(&sets[1]);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, two_sets_agree_with_an_array_under_random_moves);
}
