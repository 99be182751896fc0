#include "tests/worker/policy_rig.h"

/* So large that three replies fit into `ROOM_FOR_THREE`, whatever is charged on top. */
enum {
    SIZE = 100000,
    ROOM_FOR_THREE = 350000
};

static hr_memory *memory_of(size_t limit) {
    hr_memory *memory;
    ASSERT_OK(hr_memory_new(limit, &memory));
    return memory;
}

static policy_rig window_of(hr_memory *memory, size_t capacity) {
    policy_rig rig = {0};
    ASSERT_OK(hr_window_policy_new(memory, capacity, &rig.policy));
    return rig;
}

static hr_read *read_as(policy_rig *rig, const char *trainer_id) {
    return ask(rig, &(hr_read){.allow_skip = true}, trainer_id);
}

static void expect(policy_rig *rig, const char *trainer_id, int first, int end) {
    for (int size = first; size < end; size++)
        ck_assert_int_eq(outcome(read_as(rig, trainer_id)), size);
}

START_TEST(all_who_wait_get_the_next_element) {
    HR_AUTO(hr_memory) *memory = memory_of(HR_MIB);
    HR_SCOPED(policy_rig) rig = window_of(memory, HR_MIB);
    hr_read *a = read_as(&rig, "a"), *b = read_as(&rig, "b"), *also_a = read_as(&rig, "a");
    ck_assert_int_eq(rig.deadline, HR_NEVER);
    stock(&rig, 10, 11);
    ck_assert(outcome(a) == 10 && outcome(b) == 10 && outcome(also_a) == WAITING);
    stock(&rig, 11, 12);
    ck_assert_int_eq(outcome(also_a), 11);
}
END_TEST

/* The bound is the configured capacity (_i = 0), or a quarter of the worker's memory. */
START_TEST(a_laggard_jumps_over_what_was_evicted) {
    HR_AUTO(hr_memory) *memory = memory_of(_i ? 4 * (size_t)ROOM_FOR_THREE : SIZE_MAX);
    HR_SCOPED(policy_rig) rig = window_of(memory, _i ? SIZE_MAX : ROOM_FOR_THREE);
    stock(&rig, SIZE, SIZE + 50);
    expect(&rig, "slow", SIZE, SIZE + 1);
    expect(&rig, "fast", SIZE, SIZE + 40);
    expect(&rig, "slow", SIZE + 37, SIZE + 42);
    expect(&rig, "new", SIZE + 39, SIZE + 40);
    expect(&rig, "fast", SIZE + 40, SIZE + 50);
}
END_TEST

START_TEST(the_ring_grows_after_it_has_wrapped) {
    HR_AUTO(hr_memory) *memory = memory_of(SIZE_MAX);
    HR_SCOPED(policy_rig) rig = window_of(memory, ROOM_FOR_THREE);
    stock(&rig, SIZE, SIZE + 21);
    stock(&rig, 0, 100);
    expect(&rig, "a", SIZE, SIZE + 21);
    expect(&rig, "a", 0, 100);
    expect(&rig, "b", SIZE + 18, SIZE + 21);
    expect(&rig, "b", 0, 100);
}
END_TEST

START_TEST(an_element_that_cannot_fit_evicts_nothing) {
    HR_AUTO(hr_memory) *memory = memory_of(SIZE_MAX);
    HR_SCOPED(policy_rig) rig = window_of(memory, SIZE);
    stock(&rig, 10, 11);
    stock(&rig, SIZE, SIZE + 1);
    expect(&rig, "a", 10, 11);
    ASSERT_FAILS(HR_MOVE(read_as(&rig, "a")->failure), HR_INVALID_ARGUMENT,
                 "element size is larger than cache size");
    expect(&rig, "b", 10, 11);
    ASSERT_FAILS(HR_MOVE(read_as(&rig, "")->failure), HR_INVALID_ARGUMENT, "trainer ID");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, all_who_wait_get_the_next_element);
    tcase_add_loop_test(tests, a_laggard_jumps_over_what_was_evicted, 0, 2);
    tcase_add_test(tests, the_ring_grows_after_it_has_wrapped);
    tcase_add_test(tests, an_element_that_cannot_fit_evicts_nothing);
}
