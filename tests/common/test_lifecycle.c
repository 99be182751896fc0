#include <stdatomic.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/daemon/lifecycle.h"
#include "tests/await.h"
#include "tests/testing.h"

typedef struct {
    hr_lifecycle lifecycle;
    atomic_int starts, stops, joins, failures_left;
    atomic_bool hangs, interrupted;
} fake;

static hr_status start_fake(void *context, int *port) {
    fake *server = context;
    server->starts++;
    if (server->hangs) {
        AWAIT(server->interrupted);
        return hr_error(HR_CANCELLED, "interrupted");
    }
    if (server->failures_left-- > 0)
        return hr_error(HR_UNAVAILABLE, "not yet");
    usleep(1000);
    *port = 7;
    return HR_OK;
}

static void interrupt_fake(void *context) {
    ((fake *)context)->interrupted = true;
}

static void stop_fake(void *context) {
    usleep(1000);
    ((fake *)context)->stops++;
}

static void fake_init(fake *server) {
    static const hr_lifecycle_hooks hooks = {start_fake, interrupt_fake, stop_fake};
    hr_lifecycle_init(&server->lifecycle, &hooks, server);
}

static void fake_clear(fake *server) {
    hr_lifecycle_clear(&server->lifecycle);
}

START_TEST(a_failed_start_may_be_tried_again_but_a_stop_is_final) {
    HR_SCOPED(fake) server = {.failures_left = 1};
    fake_init(&server);
    ASSERT_FAILS(hr_lifecycle_start(&server.lifecycle), HR_UNAVAILABLE, "not yet");
    ck_assert_int_eq(hr_lifecycle_port(&server.lifecycle), 0);
    ASSERT_OK(hr_lifecycle_start(&server.lifecycle));
    ASSERT_OK(hr_lifecycle_start(&server.lifecycle));
    ck_assert_int_eq(hr_lifecycle_port(&server.lifecycle), 7);
    hr_lifecycle_stop(&server.lifecycle);
    hr_lifecycle_stop(&server.lifecycle);
    ASSERT_FAILS(hr_lifecycle_start(&server.lifecycle), HR_FAILED_PRECONDITION, "stopped");
    ck_assert_int_eq(server.starts, 2);
    ck_assert_int_eq(server.stops, 1);
}
END_TEST

static void *start_until_cancelled(void *context) {
    ASSERT_FAILS(hr_lifecycle_start(&((fake *)context)->lifecycle), HR_CANCELLED, "interrupted");
    return NULL;
}

START_TEST(a_stop_interrupts_a_start) {
    HR_SCOPED(fake) server = {.hangs = true};
    fake_init(&server);
    pthread_t starter = hr_test_thread(start_until_cancelled, &server);
    AWAIT(server.starts == 1);
    hr_lifecycle_stop(&server.lifecycle);
    pthread_join(starter, NULL);
    ck_assert_int_eq(server.stops, 0);
}
END_TEST

static void *start_and_join(void *context) {
    fake *server = context;
    hr_status_free(hr_lifecycle_start(&server->lifecycle));
    hr_lifecycle_join(&server->lifecycle);
    ck_assert_int_eq(server->stops, server->starts);
    server->joins++;
    return NULL;
}

static void *stop(void *context) {
    fake *server = context;
    hr_lifecycle_stop(&server->lifecycle);
    ck_assert_int_eq(server->stops, server->starts);
    return NULL;
}

START_TEST(many_threads_start_and_stop_it_at_most_once) {
    for (int round = 0; round < 20; round++) {
        HR_SCOPED(fake) server = {0};
        fake_init(&server);
        pthread_t threads[8];
        for (size_t i = 0; i < HR_COUNT_OF(threads); i++)
            threads[i] = hr_test_thread(i < 4 ? start_and_join : stop, &server);
        for (size_t i = 0; i < HR_COUNT_OF(threads); i++)
            pthread_join(threads[i], NULL);
        ck_assert_int_le(server.starts, 1);
        ck_assert_int_eq(server.joins, 4);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, a_failed_start_may_be_tried_again_but_a_stop_is_final);
    tcase_add_test(tests, a_stop_interrupts_a_start);
    tcase_add_test(tests, many_threads_start_and_stop_it_at_most_once);
}
