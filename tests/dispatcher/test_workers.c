/* Workers coming and going, and static sharding. */
#include "dispatcher/state/model.h"
#include "tests/dispatcher/rig.h"

static int64_t join_new_job(test_rig *rig, Tf__ShardingPolicy policy) {
    return rig_join(rig, rig_job(rig, (rig_job_options){policy, .size = 9}), 1);
}

START_TEST(each_kind_of_worker_has_its_timeout) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    rig_beat(&rig, &(rig_worker){"ours:1", .uid = 1});
    rig_beat(&rig, &(rig_worker){"theirs:1", .uid = RIG_TENSORFLOW_UID});
    rig_wait(&rig, 9 * HR_SECOND);
    ck_assert(rig_survives_restart(&rig));
    rig_wait(&rig, 9 * HR_SECOND);
    ck_assert_uint_eq(hr_state_live_workers(rig.state), 2);
    rig_wait(&rig, HR_SECOND);
    ck_assert_uint_eq(hr_state_live_workers(rig.state), 1);
    rig_wait(&rig, 590 * HR_SECOND);
    ck_assert_uint_eq(hr_state_live_workers(rig.state), 0);
    rig_wait(&rig, 60 * HR_SECOND);
    ck_assert_uint_eq(rig.state->rows.count, 0);
}
END_TEST

START_TEST(a_pause_of_the_dispatcher_is_not_held_against_workers) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    rig_worker beating = {"a:1", .uid = 1};
    rig_beat(&rig, &beating);
    rig_beat(&rig, &(rig_worker){"b:1", .uid = 2});
    rig.now += 100 * HR_SECOND;
    rig_outlive(&rig, &beating, 3 * HR_SECOND);
    ck_assert_int_eq(rig_logged(&rig, "a:1 is dead"), 0);
    ck_assert_int_eq(rig_logged(&rig, "b:1 is dead"), 1);
}
END_TEST

START_TEST(the_others_finish_an_epoch_without_a_dead_worker) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    int64_t client = join_new_job(&rig, TF__SHARDING_POLICY__OFF);
    rig_worker survivor = {"a:1", .uid = 1};
    rig_beat(&rig, &survivor);
    rig_beat(&rig, &(rig_worker){"b:1", .uid = 2});
    rig_complete(&rig, survivor.tasks[0]);
    ck_assert(!rig_poll(&rig, client).iteration_finished);
    rig_outlive(&rig, &survivor, 10 * HR_SECOND);
    Tf__ClientHeartbeatResponse response = rig_poll(&rig, client);
    ck_assert(response.iteration_finished && response.n_task_info == 1);
    ck_assert_uint_eq(survivor.task_count, 0);
}
END_TEST

START_TEST(an_epoch_waits_for_a_worker_and_says_so_once) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    rig_worker worker = {"a:1", .uid = 1};
    rig_beat(&rig, &worker);
    int64_t client = join_new_job(&rig, TF__SHARDING_POLICY__OFF);
    int64_t task = rig_beat(&rig, &worker).new_tasks[0]->task_id;
    worker.phase = HR__WORKER_PHASE__WORKER_PHASE_GONE;
    rig_beat(&rig, &worker);
    worker.phase = HR__WORKER_PHASE__WORKER_PHASE_SERVING;
    rig_outlive(&rig, &worker, 100 * HR_SECOND);
    Tf__ClientHeartbeatResponse response = rig_poll(&rig, client);
    ck_assert(!response.iteration_finished && response.n_task_info == 0);
    ck_assert_int_eq(rig_logged(&rig, "waiting for a worker"), 1);

    ck_assert_int_eq(rig_beat(&rig, &(rig_worker){"a:1", .uid = 2}).new_tasks[0]->task_id, task);
    ck_assert_int_eq(rig_poll(&rig, client).task_info[0]->worker_uid, 2);
    Tf__WorkerHeartbeatResponse ignored;
    ASSERT_FAILS(rig_send_heartbeat(&rig, &worker, &ignored), HR_FAILED_PRECONDITION, "newer");
}
END_TEST

START_TEST(a_draining_worker_gets_no_new_tasks) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    rig_worker worker = {"a:1", .uid = 1, .phase = HR__WORKER_PHASE__WORKER_PHASE_DRAINING};
    rig_beat(&rig, &worker);
    int64_t client = join_new_job(&rig, TF__SHARDING_POLICY__DYNAMIC);
    ck_assert_uint_eq(rig_beat(&rig, &worker).n_new_tasks, 0);
    ck_assert_uint_eq(rig_poll(&rig, client).n_task_info, 0);
}
END_TEST

START_TEST(reported_tasks_are_counted_and_strangers_are_deleted) {
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, rig_config());
    join_new_job(&rig, TF__SHARDING_POLICY__OFF);
    rig_worker owner = {"a:1", .uid = 1};
    rig_beat(&rig, &owner);
    rig_worker other = {"b:1", .uid = 2, .tasks = {owner.tasks[0], 7}, .task_count = 2};
    ck_assert_uint_eq(rig_beat(&rig, &other).n_tasks_to_delete, 2);
    const hr_worker_row *row = hr_map_get(&rig.state->workers, hr_string_of("b:1"));
    ck_assert_uint_eq(row->reported_tasks, 2);
}
END_TEST

START_TEST(static_shards_follow_the_list_and_are_all_waited_for) {
    const char *addresses[] = {"a", "b:%port%", "a:7", "b:%port_x%"};
    Tf__DispatcherConfig config = rig_config();
    config.worker_addresses = addresses;
    config.n_worker_addresses = HR_COUNT_OF(addresses);
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, config);
    int64_t client = join_new_job(&rig, TF__SHARDING_POLICY__DATA);

    const char *arrivals[] = {"a:7", "b:5", "a:8", "b:6"};
    const int64_t shards[] = {2, 1, 0, 3};
    for (size_t i = 0; i < HR_COUNT_OF(arrivals); i++) {
        rig_wait(&rig, 2 * HR_SECOND);
        ck_assert(!rig_poll(&rig, client).iteration_finished);
        const Tf__TaskDef *task = rig_beat(&rig, &(rig_worker){arrivals[i], .uid = 1}).new_tasks[0];
        ck_assert(task->worker_index == shards[i] && task->num_workers == 4);
        rig_complete(&rig, task->task_id);
        ck_assert(rig_survives_restart(&rig));
        ck_assert_uint_eq(rig_beat(&rig, &(rig_worker){arrivals[i], .uid = 2}).n_new_tasks, 0);
    }
    ck_assert(rig_poll(&rig, client).iteration_finished);

    Tf__WorkerHeartbeatResponse ignored;
    ASSERT_FAILS(rig_send_heartbeat(&rig, &(rig_worker){"c:1", .uid = 1}, &ignored),
                 HR_FAILED_PRECONDITION, "The worker's address is not configured");
    ASSERT_FAILS(rig_send_heartbeat(&rig, &(rig_worker){"b:9", .uid = 1}, &ignored),
                 HR_FAILED_PRECONDITION, "other workers are already running at the configured");
}
END_TEST

START_TEST(a_shard_whose_worker_never_registers_is_given_up_with_a_warning) {
    const char *addresses[] = {"a", "b"};
    Tf__DispatcherConfig config = rig_config();
    config.worker_addresses = addresses;
    config.n_worker_addresses = HR_COUNT_OF(addresses);
    HR_SCOPED(test_rig) rig;
    rig_start(&rig, config);
    int64_t client = join_new_job(&rig, TF__SHARDING_POLICY__DATA);
    rig_worker only = {"a:1", .uid = 1};
    rig_complete(&rig, rig_beat(&rig, &only).new_tasks[0]->task_id);
    ck_assert(!rig_poll(&rig, client).iteration_finished);
    rig_outlive(&rig, &only, 11 * HR_SECOND);
    ck_assert(rig_poll(&rig, client).iteration_finished);
    ck_assert_int_eq(rig_logged(&rig, "without 1 of its 2 shards"), 1);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, a_shard_whose_worker_never_registers_is_given_up_with_a_warning);
    tcase_add_test(tests, each_kind_of_worker_has_its_timeout);
    tcase_add_test(tests, a_pause_of_the_dispatcher_is_not_held_against_workers);
    tcase_add_test(tests, the_others_finish_an_epoch_without_a_dead_worker);
    tcase_add_test(tests, an_epoch_waits_for_a_worker_and_says_so_once);
    tcase_add_test(tests, a_draining_worker_gets_no_new_tasks);
    tcase_add_test(tests, reported_tasks_are_counted_and_strangers_are_deleted);
    tcase_add_test(tests, static_shards_follow_the_list_and_are_all_waited_for);
}
