#include "tests/worker/policy_rig.h"

static policy_rig for_two(void) {
    policy_rig rig = {0};
    ASSERT_OK(hr_rounds_policy_new(2, &rig.policy));
    return rig;
}

static hr_read *read_round(policy_rig *rig, int64_t consumer, int64_t round) {
    return ask(rig, &(hr_read){.consumer = consumer, .round = round, .allow_skip = true}, "");
}

START_TEST(a_round_waits_for_every_consumer) {
    HR_SCOPED(policy_rig) rig = for_two();
    stock(&rig, 10, 14);
    hr_read *early = read_round(&rig, 1, 7), *again = read_round(&rig, 1, 7);
    ck_assert_int_eq(outcome(early), WAITING);
    ck_assert_int_eq(rig.deadline, HR_NEVER);
    ck_assert_int_eq(outcome(read_round(&rig, 0, 7)), 10);
    ck_assert_int_eq(outcome(early), 11);
    ck_assert_int_eq(outcome(again), 11);
}
END_TEST

START_TEST(the_current_round_can_be_had_again_and_no_earlier_one) {
    HR_SCOPED(policy_rig) rig = for_two();
    stock(&rig, 10, 14);
    read_round(&rig, 0, 0);
    read_round(&rig, 1, 0);
    hr_read *leader = read_round(&rig, 0, 1);
    ck_assert_int_eq(outcome(read_round(&rig, 1, 0)), 11);
    ck_assert_int_eq(outcome(leader), WAITING);
    ck_assert_int_eq(outcome(read_round(&rig, 1, 1)), 13);
    ASSERT_FAILS(HR_MOVE(read_round(&rig, 1, 0)->failure), HR_FAILED_PRECONDITION,
                 "current round has already reached 1");
}
END_TEST

START_TEST(a_round_that_is_short_of_elements_is_skipped_for_all) {
    HR_SCOPED(policy_rig) rig = for_two();
    stock(&rig, 10, 11);
    hr_read *first = read_round(&rig, 0, 0);
    rig.now = HR_SECOND;
    hr_read *second = read_round(&rig, 1, 0);
    ck_assert_int_eq(outcome(first), WAITING);
    ck_assert_int_eq(rig.deadline, rig.now + 100 * HR_MILLISECOND);
    rig.now = rig.deadline;
    serve(&rig);
    ck_assert(outcome(first) == SKIPPED && outcome(second) == SKIPPED);

    stock(&rig, 11, 12);
    ck_assert_int_eq(outcome(read_round(&rig, 1, 0)), SKIPPED);
    read_round(&rig, 1, 1);
    ck_assert_int_eq(outcome(read_round(&rig, 0, 1)), 10);
}
END_TEST

START_TEST(one_consumer_can_forbid_the_skip) {
    HR_SCOPED(policy_rig) rig = for_two();
    hr_read *patient = ask(&rig, &(hr_read){.consumer = 0}, "");
    read_round(&rig, 1, 0);
    ck_assert_int_eq(rig.deadline, HR_NEVER);
    rig.now = 60 * HR_SECOND;
    stock(&rig, 10, 12);
    ck_assert_int_eq(outcome(patient), 10);
}
END_TEST

/* Before the worker restarted, the leader had had round 5, as an element (_i = 0) or a skip. */
START_TEST(a_new_worker_lets_the_laggards_catch_up) {
    HR_SCOPED(policy_rig) rig = for_two();
    hr_read *leader = ask(&rig, &(hr_read){.round = 6, .skipped_previous_round = _i}, "");
    hr_read *laggard = read_round(&rig, 1, 5);
    rig.now = 60 * HR_SECOND;
    serve(&rig);
    stock(&rig, 10, 14);
    ck_assert_int_eq(outcome(laggard), _i ? SKIPPED : 11);
    ck_assert_int_eq(outcome(leader), WAITING);
    read_round(&rig, 1, 6);
    ck_assert_int_eq(outcome(leader), _i ? 10 : 12);
}
END_TEST

START_TEST(bad_requests_fail_alone) {
    HR_SCOPED(policy_rig) rig = for_two();
    stock(&rig, 10, 12);
    hr_read *good = read_round(&rig, 0, 0);
    const int64_t bad[][2] = {{-1, 0}, {2, 0}, {1, -1}, {1, INT64_MAX}};
    for (size_t i = 0; i < HR_COUNT_OF(bad); i++)
        ck_assert_int_eq(outcome(read_round(&rig, bad[i][0], bad[i][1])), FAILED);
    read_round(&rig, 1, 0);
    ck_assert_int_eq(outcome(good), 10);

    hr_policy *policy;
    ASSERT_FAILS(hr_rounds_policy_new(0, &policy), HR_INVALID_ARGUMENT, "num_consumers");
    ASSERT_FAILS(hr_rounds_policy_new(INT64_MAX, &policy), HR_INVALID_ARGUMENT, "num_consumers");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, a_round_waits_for_every_consumer);
    tcase_add_test(tests, the_current_round_can_be_had_again_and_no_earlier_one);
    tcase_add_test(tests, a_round_that_is_short_of_elements_is_skipped_for_all);
    tcase_add_test(tests, one_consumer_can_forbid_the_skip);
    tcase_add_loop_test(tests, a_new_worker_lets_the_laggards_catch_up, 0, 2);
    tcase_add_test(tests, bad_requests_fail_alone);
}
