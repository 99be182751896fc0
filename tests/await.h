/* For tests with threads. */
#pragma once

#include <check.h>
#include <unistd.h>

#include "common/system/clock.h"

/* Polls until the condition holds. The bound is generous, as only a failing test reaches it. */
#define AWAIT(condition)                                                                           \
    do {                                                                                           \
        for (int64_t give_up = hr_now() + 60 * HR_SECOND; !(condition); usleep(500))               \
            ck_assert_msg(hr_now() < give_up, "waited in vain for %s", #condition);                \
    } while (0)

static inline pthread_t hr_test_thread(void *(*run)(void *), void *context) {
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run, context), 0);
    return thread;
}
