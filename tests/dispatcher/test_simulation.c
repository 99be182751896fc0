/* With HEADRACE_SEED set, this runs only that schedule, and prints every event of it. */
#include <stdlib.h>

#include "common/base/macros.h"
#include "common/base/string.h"
#include "tests/dispatcher/sim/simulation.h"
#include "tests/testing.h"

#ifdef __SANITIZE_ADDRESS__
#define BATCHES 1 /* each takes several times as long */
#else
#define BATCHES 10
#endif
#define SCHEDULES_IN_A_BATCH 1000

START_TEST(invariants_hold_in_every_schedule) {
    for (uint64_t i = 0; i < SCHEDULES_IN_A_BATCH; i++)
        ASSERT_OK(simulate((uint64_t)_i * SCHEDULES_IN_A_BATCH + i, SOUND, false));
}
END_TEST

static const struct {
    sim_sabotage sabotage;
    const char *symptom;
} sabotages[] = {
    {FORGETFUL_STORE, "came twice"},
    {NO_REISSUE, "are missing"},
    {NO_TIMEOUT, "never ended"},
};

START_TEST(broken_recovery_is_caught_and_its_seed_replays) {
    for (uint64_t seed = 0; seed < SCHEDULES_IN_A_BATCH; seed++) {
        hr_status failure = simulate(seed, sabotages[_i].sabotage, false);
        bool caught = strstr(hr_status_message(failure), sabotages[_i].symptom);
        if (caught)
            ASSERT_FAILS(simulate(seed, sabotages[_i].sabotage, false), hr_status_code(failure),
                         hr_status_message(failure));
        hr_status_free(failure);
        if (caught)
            return;
    }
    ck_abort_msg("no schedule shows '%s'", sabotages[_i].symptom);
}
END_TEST

START_TEST(one_schedule) {
    ASSERT_OK(simulate((uint64_t)_i, SOUND, true));
}
END_TEST

void hr_add_tests(TCase *tests) {
    const char *chosen = getenv("HEADRACE_SEED");
    if (chosen) {
        int seed = (int)strtol(chosen, NULL, 10);
        tcase_add_loop_test(tests, one_schedule, seed, seed + 1);
        return;
    }
    tcase_add_loop_test(tests, invariants_hold_in_every_schedule, 0, BATCHES);
    tcase_add_loop_test(tests, broken_recovery_is_caught_and_its_seed_replays, 0,
                        HR_COUNT_OF(sabotages));
}
