/* The public API, as a program that links against the shared library sees it. */
#include <headrace/headrace.h>
#include <stdio.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/wire/field.h"
#include "proto/config.pb-c.h"
#include "tests/await.h"
#include "tests/testing.h"

HR_DEFINE_AUTO(hr_dispatcher, hr_dispatcher_free)
HR_DEFINE_AUTO(hr_worker, hr_worker_free)

static hr_dispatcher *dispatcher_on(int port) {
    Tf__DispatcherConfig config = TF__DISPATCHER_CONFIG__INIT;
    config.port = port;
    HR_SCOPED(hr_text) bytes = {0};
    ASSERT_OK(hr_field_put_all(&bytes, &config));
    hr_dispatcher *dispatcher;
    ASSERT_OK(hr_dispatcher_new(bytes.data, bytes.size, &dispatcher));
    return dispatcher;
}

static hr_dispatcher *running_dispatcher(int port) {
    hr_dispatcher *dispatcher = dispatcher_on(port);
    ASSERT_OK(hr_dispatcher_start(dispatcher));
    return dispatcher;
}

static hr_worker *worker_of(int dispatcher_port, int64_t timeout_ms) {
    char address[32];
    snprintf(address, sizeof address, "localhost:%d", dispatcher_port);
    Tf__WorkerConfig config = TF__WORKER_CONFIG__INIT;
    config.dispatcher_address = address;
    config.dispatcher_timeout_ms = timeout_ms;
    HR_SCOPED(hr_text) bytes = {0};
    ASSERT_OK(hr_field_put_all(&bytes, &config));
    hr_worker *worker;
    ASSERT_OK(hr_worker_new(bytes.data, bytes.size, &worker));
    return worker;
}

static int vacant_port(void) {
    HR_AUTO(hr_dispatcher) *dispatcher = running_dispatcher(0);
    return hr_dispatcher_bound_port(dispatcher);
}

START_TEST(reports_its_version_and_bad_configs) {
    ck_assert_str_eq(hr_version(), HR_VERSION);
    hr_dispatcher *dispatcher;
    hr_worker *worker;
    ASSERT_FAILS(hr_dispatcher_new("\x1a\x05", 2, &dispatcher), HR_INVALID_ARGUMENT, "parse");
    ASSERT_FAILS(hr_worker_new(NULL, 0, &worker), HR_INVALID_ARGUMENT, "dispatcher_address");
    hr_dispatcher_free(NULL);
    hr_worker_free(NULL);
}
END_TEST

START_TEST(start_and_stop_may_be_repeated) {
    HR_AUTO(hr_dispatcher) *dispatcher = dispatcher_on(0);
    ck_assert_int_eq(hr_dispatcher_bound_port(dispatcher), 0);
    ck_assert_uint_eq(hr_dispatcher_num_workers(dispatcher), 0);
    ASSERT_OK(hr_dispatcher_start(dispatcher));
    HR_AUTO(hr_worker) *worker = worker_of(hr_dispatcher_bound_port(dispatcher), 0);
    ck_assert_int_eq(hr_worker_bound_port(worker), 0);
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(hr_dispatcher_start(dispatcher));
        ASSERT_OK(hr_worker_start(worker));
        ck_assert_uint_eq(hr_dispatcher_num_workers(dispatcher), 1);
    }
    ck_assert_int_gt(hr_worker_bound_port(worker), 0);
    for (int round = 0; round < 2; round++) {
        hr_worker_drain(worker);
        hr_worker_stop(worker);
        hr_worker_join(worker);
        hr_dispatcher_stop(dispatcher);
        hr_dispatcher_join(dispatcher);
        ck_assert_uint_eq(hr_worker_num_tasks(worker), 0);
    }
    ASSERT_FAILS(hr_dispatcher_start(dispatcher), HR_FAILED_PRECONDITION, "stopped");
    ASSERT_FAILS(hr_worker_start(worker), HR_FAILED_PRECONDITION, "stopped");
}
END_TEST

START_TEST(a_port_is_free_once_its_server_has_stopped) {
    HR_AUTO(hr_dispatcher) *first = running_dispatcher(0);
    HR_AUTO(hr_dispatcher) *second = dispatcher_on(hr_dispatcher_bound_port(first));
    ASSERT_FAILS(hr_dispatcher_start(second), HR_FAILED_PRECONDITION, "already in use");
    hr_dispatcher_stop(first);
    ASSERT_OK(hr_dispatcher_start(second));
}
END_TEST

START_TEST(clusters_share_a_process) {
    hr_dispatcher *dispatchers[] = {running_dispatcher(0), running_dispatcher(0)};
    hr_worker *workers[5];
    for (size_t i = 0; i < HR_COUNT_OF(workers); i++) {
        workers[i] = worker_of(hr_dispatcher_bound_port(dispatchers[i % 2]), 0);
        ASSERT_OK(hr_worker_start(workers[i]));
    }
    ck_assert_uint_eq(hr_dispatcher_num_workers(dispatchers[0]), 3);
    ck_assert_uint_eq(hr_dispatcher_num_workers(dispatchers[1]), 2);
    hr_dispatcher_free(dispatchers[0]);
    for (size_t i = 0; i < HR_COUNT_OF(workers); i++)
        hr_worker_free(workers[i]);
    hr_dispatcher_free(dispatchers[1]);
}
END_TEST

static void *start_worker(void *worker) {
    return hr_worker_start(worker);
}

static hr_status outcome_of(pthread_t thread) {
    void *status;
    pthread_join(thread, &status);
    return status;
}

START_TEST(a_stop_ends_the_wait_for_a_dispatcher) {
    HR_AUTO(hr_worker) *worker = worker_of(vacant_port(), 0);
    pthread_t starter = hr_test_thread(start_worker, worker);
    usleep(100000);
    hr_worker_stop(worker);
    hr_status status = outcome_of(starter);
    /* On a busy machine the stop may have come first. */
    ck_assert(hr_status_code(status) == HR_CANCELLED ||
              hr_status_code(status) == HR_FAILED_PRECONDITION);
    hr_status_free(status);
}
END_TEST

START_TEST(a_worker_may_start_before_its_dispatcher) {
    int port = vacant_port();
    HR_AUTO(hr_worker) *impatient = worker_of(port, 300);
    HR_AUTO(hr_worker) *patient = worker_of(port, 0);
    pthread_t starter = hr_test_thread(start_worker, patient);
    hr_status status = hr_worker_start(impatient);
    ck_assert_ptr_nonnull(strstr(hr_status_message(status), "localhost"));
    hr_status_free(status);

    HR_AUTO(hr_dispatcher) *dispatcher = running_dispatcher(port);
    ASSERT_OK(outcome_of(starter));
    ASSERT_OK(hr_worker_start(impatient));
    ck_assert_uint_eq(hr_dispatcher_num_workers(dispatcher), 2);
}
END_TEST

typedef struct {
    hr_dispatcher *dispatcher;
    hr_worker *worker;
    useconds_t pause;
} contest;

static void *start_and_join(void *context) {
    contest *servers = context;
    hr_status_free(hr_dispatcher_start(servers->dispatcher));
    hr_status_free(hr_worker_start(servers->worker));
    ck_assert_uint_eq(hr_dispatcher_num_workers(servers->dispatcher), 0);
    ck_assert_uint_eq(hr_worker_num_tasks(servers->worker), 0);
    hr_dispatcher_join(servers->dispatcher);
    hr_worker_join(servers->worker);
    return NULL;
}

static void *drain_and_stop(void *context) {
    contest *servers = context;
    usleep(servers->pause);
    hr_dispatcher_stop(servers->dispatcher);
    hr_worker_drain(servers->worker);
    hr_worker_stop(servers->worker);
    return NULL;
}

START_TEST(many_threads_start_and_stop_at_once) {
    HR_AUTO(hr_dispatcher) *lasting = running_dispatcher(0);
    for (useconds_t pause = 0; pause < 20000; pause = 2 * pause + 50) {
        contest servers = {dispatcher_on(0), worker_of(hr_dispatcher_bound_port(lasting), 0),
                           pause};
        pthread_t threads[6];
        for (size_t i = 0; i < HR_COUNT_OF(threads); i++)
            threads[i] = hr_test_thread(i % 2 ? drain_and_stop : start_and_join, &servers);
        for (size_t i = 0; i < HR_COUNT_OF(threads); i++)
            pthread_join(threads[i], NULL);
        ASSERT_FAILS(hr_worker_start(servers.worker), HR_FAILED_PRECONDITION, "stopped");
        hr_worker_free(servers.worker);
        hr_dispatcher_free(servers.dispatcher);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, reports_its_version_and_bad_configs);
    tcase_add_test(tests, start_and_stop_may_be_repeated);
    tcase_add_test(tests, a_port_is_free_once_its_server_has_stopped);
    tcase_add_test(tests, clusters_share_a_process);
    tcase_add_test(tests, a_stop_ends_the_wait_for_a_dispatcher);
    tcase_add_test(tests, a_worker_may_start_before_its_dispatcher);
    tcase_add_test(tests, many_threads_start_and_stop_at_once);
}
