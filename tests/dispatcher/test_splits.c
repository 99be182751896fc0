/* The rules of ExchangeSplits, one at a time. The simulation mixes them. */
#include "common/wire/stand_in.h"
#include "tests/dispatcher/rig.h"

#define SPLITS 100
#define COMPLETED HR__TASK_END__TASK_END_COMPLETED
#define CUT_SHORT HR__TASK_END__TASK_END_CUT_SHORT

/* One dynamically sharded iteration, with a task on each of two workers. */
typedef struct {
    test_rig rig;
    int64_t client, last_sequence;
    rig_worker a, b;
} two_tasks;

static void two_tasks_clear(two_tasks *test) {
    test_rig_clear(&test->rig);
}

static void start(two_tasks *test, Tf__OnWorkerLoss on_loss) {
    *test = (two_tasks){.a = {"a:1", .uid = 1}, .b = {"b:1", .uid = 2}};
    Tf__DispatcherConfig config = rig_config();
    config.on_worker_loss = on_loss;
    test_rig *rig = &test->rig;
    rig_start(rig, config);
    rig_job_options options = {TF__SHARDING_POLICY__DYNAMIC, .size = SPLITS};
    test->client = rig_join(rig, rig_job(rig, options), 1);
    ck_assert(rig_beat(rig, &test->a).new_tasks[0]->exchanges_splits);
    rig_beat(rig, &test->b);
}

/* For the worker's first task. */
static Hr__ExchangeSplitsResponse exchange(two_tasks *test, const rig_worker *worker,
                                           Hr__ExchangeSplitsRequest request) {
    request.task_id = worker->tasks[0];
    request.worker_uid = worker->uid;
    if (!request.sequence)
        request.sequence = ++test->last_sequence;
    Hr__ExchangeSplitsResponse response = HR__EXCHANGE_SPLITS_RESPONSE__INIT;
    ASSERT_OK(hr_state_exchange_splits(test->rig.state, &request, &response));
    return response;
}

static Hr__ExchangeSplitsResponse wish(two_tasks *test, const rig_worker *worker,
                                       int64_t repetition, int64_t count) {
    Hr__SplitWish wanted = {.repetition = repetition, .count = count};
    return exchange(test, worker, (Hr__ExchangeSplitsRequest){.wish = &wanted});
}

static void give_back(two_tasks *test, const rig_worker *worker, int64_t begin, int64_t end,
                      Hr__TaskEnd how) {
    Hr__SplitRun run = {.begin = begin, .end = end}, *runs = &run;
    exchange(test, worker,
             (Hr__ExchangeSplitsRequest){.n_returned = 1, .returned = &runs, .end = how});
}

static void end_task(two_tasks *test, const rig_worker *worker, Hr__TaskEnd how) {
    exchange(test, worker, (Hr__ExchangeSplitsRequest){.end = how});
}

static bool grants(Hr__ExchangeSplitsResponse response, int64_t repetition, int64_t begin,
                   int64_t end) {
    const Hr__SplitRun *run = response.run;
    return run && run->repetition == repetition && run->begin == begin && run->end == end;
}

static bool is_finished(two_tasks *test) {
    return rig_poll(&test->rig, test->client).iteration_finished;
}

START_TEST(runs_shrink_towards_the_end_of_a_pass) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    ck_assert(grants(wish(&test, &test.a, 0, 3), 0, 0, 3));
    for (int64_t next = 3; next < SPLITS;) {
        Hr__ExchangeSplitsResponse peek = wish(&test, &test.a, 0, 0);
        ck_assert(!peek.end_of_splits && !peek.run);
        int64_t share = HR_MAX((SPLITS - next) / 4, 1);
        ck_assert(grants(wish(&test, &test.b, 0, INT64_MAX), 0, next, next + share));
        next += share;
    }
    ck_assert(wish(&test, &test.a, 0, 0).end_of_splits);
    ck_assert(wish(&test, &test.a, 0, 1).end_of_splits);
    ck_assert(grants(wish(&test, &test.a, 1, 1), 1, 0, 1));
    ck_assert(wish(&test, &test.b, 0, 1).end_of_splits);
}
END_TEST

START_TEST(a_repeated_call_gets_the_same_run_across_a_restart) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    Hr__ExchangeSplitsRequest call = {.sequence = 1, .wish = &(Hr__SplitWish){.count = 5}};
    ck_assert(grants(exchange(&test, &test.a, call), 0, 0, 5));
    ck_assert(rig_survives_restart(&test.rig));
    ck_assert(grants(exchange(&test, &test.a, call), 0, 0, 5));
    ck_assert(grants(exchange(&test, &test.b, call), 0, 5, 10));
    test.a.uid = 99;
    ck_assert(exchange(&test, &test.a, call).revoked);
}
END_TEST

START_TEST(only_held_splits_can_be_returned_and_they_come_first) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    wish(&test, &test.a, 0, 5);
    wish(&test, &test.b, 1, 5);
    give_back(&test, &test.a, 3, 50, HR__TASK_END__TASK_END_NONE);
    give_back(&test, &test.a, 3, 50, HR__TASK_END__TASK_END_NONE);
    ck_assert(grants(wish(&test, &test.b, 1, 1), 0, 3, 4));

    Tf__GetSplitRequest request = {.iteration_id =
                                       rig_poll(&test.rig, test.client).task_info[0]->iteration_id};
    Tf__GetSplitResponse response = TF__GET_SPLIT_RESPONSE__INIT;
    ASSERT_OK(hr_state_get_split(test.rig.state, &request, &response));
    ck_assert_int_eq(response.split->tensor_content.data[0], 4);
    ck_assert(wish(&test, &test.a, 0, 5).end_of_splits);
}
END_TEST

START_TEST(what_a_completed_task_returns_makes_no_new_tasks) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    wish(&test, &test.a, 0, 10);
    give_back(&test, &test.a, 8, 10, HR__TASK_END__TASK_END_NONE);
    give_back(&test, &test.a, 5, 8, COMPLETED);
    end_task(&test, &test.b, CUT_SHORT);
    ck_assert(is_finished(&test));
    ck_assert_int_eq(rig_logged(&test.rig, "ended with"), 0);
}
END_TEST

START_TEST(what_a_drain_returns_makes_one_round_of_new_tasks) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    wish(&test, &test.a, 0, 10);
    end_task(&test, &test.b, COMPLETED);
    give_back(&test, &test.a, 2, 10, CUT_SHORT);
    ck_assert(!is_finished(&test));
    ck_assert_uint_eq(test.rig.sent_tasks.count, 1);
    ck_assert_uint_eq(rig_beat(&test.rig, &test.b).n_new_tasks, 1);
    /* As a take(0) would, without asking for any. */
    end_task(&test, &test.b, COMPLETED);
    ck_assert(is_finished(&test));
    ck_assert_int_eq(rig_logged(&test.rig, "ended with 2 splits lost and 0 reissued"), 1);
}
END_TEST

START_TEST(tasks_that_were_cut_short_do_not_end_an_epoch) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    end_task(&test, &test.a, CUT_SHORT);
    end_task(&test, &test.b, CUT_SHORT);
    ck_assert(!is_finished(&test));
    ck_assert_uint_eq(rig_beat(&test.rig, &(rig_worker){"a:1", .uid = 3}).n_new_tasks, 1);
}
END_TEST

START_TEST(under_skip_a_slow_worker_carries_on) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_SKIP);
    wish(&test, &test.a, 0, 10);
    rig_outlive(&test.rig, &test.b, 10 * HR_SECOND);
    ck_assert_int_eq(rig_logged(&test.rig, "10 splits lost with worker a:1"), 1);
    ck_assert(rig_survives_restart(&test.rig));
    Tf__ClientHeartbeatResponse listing = rig_poll(&test.rig, test.client);
    ck_assert(listing.n_task_info == 2 && hr_is_stand_in(listing.task_info[1]->task_id));
    ck_assert_str_eq(listing.task_info[1]->worker_address, test.b.address);
    ck_assert(grants(wish(&test, &test.b, 0, 1), 0, 10, 11));
    ck_assert_uint_eq(rig_beat(&test.rig, &test.a).n_tasks_to_delete, 0);
    ck_assert_uint_eq(rig_poll(&test.rig, test.client).n_task_info, 3);
    end_task(&test, &test.a, COMPLETED);
    end_task(&test, &test.b, COMPLETED);
    ck_assert(is_finished(&test));
    ck_assert_int_eq(rig_logged(&test.rig, "ended with"), 0);
}
END_TEST

START_TEST(under_reissue_a_slow_worker_gets_a_fresh_task) {
    HR_SCOPED(two_tasks) test;
    start(&test, TF__ON_WORKER_LOSS__ON_WORKER_LOSS_REISSUE);
    wish(&test, &test.a, 0, 10);
    rig_outlive(&test.rig, &test.b, 10 * HR_SECOND);
    ck_assert(grants(wish(&test, &test.b, 0, 4), 0, 0, 4));
    ck_assert(wish(&test, &test.a, 0, 1).revoked);
    Tf__WorkerHeartbeatResponse response = rig_beat(&test.rig, &test.a);
    ck_assert(response.n_tasks_to_delete == 1 && response.n_new_tasks == 1);
    ck_assert(grants(wish(&test, &test.a, 0, 20), 0, 4, 10));
    end_task(&test, &test.a, COMPLETED);
    end_task(&test, &test.b, COMPLETED);
    ck_assert_int_eq(rig_logged(&test.rig, "ended with 0 splits lost and 10 reissued"), 1);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, runs_shrink_towards_the_end_of_a_pass);
    tcase_add_test(tests, a_repeated_call_gets_the_same_run_across_a_restart);
    tcase_add_test(tests, only_held_splits_can_be_returned_and_they_come_first);
    tcase_add_test(tests, what_a_completed_task_returns_makes_no_new_tasks);
    tcase_add_test(tests, what_a_drain_returns_makes_one_round_of_new_tasks);
    tcase_add_test(tests, tasks_that_were_cut_short_do_not_end_an_epoch);
    tcase_add_test(tests, under_skip_a_slow_worker_carries_on);
    tcase_add_test(tests, under_reissue_a_slow_worker_gets_a_fresh_task);
}
