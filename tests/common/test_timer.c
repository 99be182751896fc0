#include <stdatomic.h>

#include "common/base/cleanup.h"
#include "common/thread/timer.h"
#include "tests/await.h"
#include "tests/testing.h"

#define HOUR (3600 * HR_SECOND)

typedef struct {
    hr_timer_loop *loop;
    hr_timer *timer;
    atomic_int begun, ended;
    _Atomic int64_t fired_at;
} rig;

static void rig_init(rig *test, void (*fire)(void *context)) {
    ASSERT_OK(hr_timer_loop_new(&test->loop));
    ASSERT_OK(hr_timer_new(test->loop, fire, test, &test->timer));
}

static void rig_clear(rig *test) {
    hr_timer_free(test->timer);
    hr_timer_loop_free(test->loop);
}

static void count(void *context) {
    rig *test = context;
    test->fired_at = hr_now();
    test->ended++;
}

START_TEST(fires_once_at_the_earliest_time_asked_for) {
    HR_SCOPED(rig) test = {0};
    rig_init(&test, count);
    hr_timer_fire_by(test.timer, HR_NEVER);
    hr_timer_fire_by(test.timer, hr_now() + HOUR);
    int64_t soon = hr_now() + 20 * HR_MILLISECOND;
    hr_timer_fire_by(test.timer, soon);
    hr_timer_fire_by(test.timer, soon + HOUR);
    AWAIT(test.ended == 1);
    ck_assert_int_ge(test.fired_at, soon);
    usleep(30000);
    ck_assert_int_eq(test.ended, 1);

    hr_timer_fire_by(test.timer, INT64_MIN);
    AWAIT(test.ended == 2);
    hr_timer_fire_by(test.timer, HR_NEVER - 1);
    usleep(10000);
    ck_assert_int_eq(test.ended, 2);
}
END_TEST

static void dawdle_and_repeat(void *context) {
    rig *test = context;
    test->begun++;
    usleep(5000);
    hr_timer_fire_by(test->timer, 0);
    test->ended++;
}

START_TEST(freeing_waits_for_a_callback_that_sets_it_again) {
    HR_SCOPED(rig) test = {0};
    rig_init(&test, dawdle_and_repeat);
    hr_timer_fire_by(test.timer, 0);
    AWAIT(test.begun >= 3);
    hr_timer_free(test.timer);
    test.timer = NULL;
    int ended = test.ended;
    usleep(20000);
    ck_assert_int_eq(test.begun, ended);
}
END_TEST

static void free_itself(void *context) {
    rig *test = context;
    hr_timer_free(HR_MOVE(test->timer));
    test->ended++;
}

START_TEST(a_callback_may_free_its_timer) {
    HR_SCOPED(rig) test = {0};
    rig_init(&test, free_itself);
    hr_timer_fire_by(test.timer, 0);
    AWAIT(test.ended == 1);
}
END_TEST

START_TEST(a_loop_can_be_freed_at_once) {
    for (int round = 0; round < 50; round++) {
        hr_timer_loop *loop;
        ASSERT_OK(hr_timer_loop_new(&loop));
        hr_timer_loop_free(loop);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, fires_once_at_the_earliest_time_asked_for);
    tcase_add_test(tests, freeing_waits_for_a_callback_that_sets_it_again);
    tcase_add_test(tests, a_callback_may_free_its_timer);
    tcase_add_test(tests, a_loop_can_be_freed_at_once);
}
