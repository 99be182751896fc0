#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "common/thread/pool.h"
#include "tests/common/pooled.h"

/* What the jobs of one test share. */
typedef struct {
    hr_pool *pool;
    atomic_int begun, computing;
    atomic_bool too_many, released;
    sem_t gate;
    pthread_barrier_t meeting;
} scene;

typedef struct {
    hr_job job;
    scene *shared;
    int place; /* in the order of beginning, from 1 */
} test_job;

static void begin_scene(scene *shared, size_t width) {
    *shared = (scene){0};
    sem_init(&shared->gate, 0, 0);
    ASSERT_OK(hr_pool_new(width, memory, &shared->pool));
}

static void submit(scene *shared, test_job *job, void (*run)(hr_job *job)) {
    *job = (test_job){.job.run = run, .shared = shared};
    hr_pool_submit(shared->pool, &job->job);
}

static scene *begin(hr_job *job) {
    test_job *self = (test_job *)job;
    self->place = ++self->shared->begun;
    return self->shared;
}

static void note(hr_job *job) {
    begin(job);
}

static void hold_the_turn(hr_job *job) {
    sem_wait(&begin(job)->gate);
}

START_TEST(jobs_begin_in_order_unless_they_are_retracted) {
    scene shared;
    test_job jobs[20], idle = {0};
    begin_scene(&shared, 1);
    for (size_t i = 0; i < HR_COUNT_OF(jobs); i++)
        submit(&shared, &jobs[i], i == 0 ? hold_the_turn : note);
    ck_assert(!hr_pool_retract(shared.pool, &jobs[0].job));
    ck_assert(!hr_pool_retract(shared.pool, &idle.job));
    ck_assert(hr_pool_retract(shared.pool, &jobs[5].job));
    ck_assert(!hr_pool_retract(shared.pool, &jobs[5].job));
    sem_post(&shared.gate);
    hr_pool_free(shared.pool);
    for (int i = 0; i < (int)HR_COUNT_OF(jobs); i++)
        ck_assert_int_eq(jobs[i].place, i < 5 ? i + 1 : i > 5 ? i : 0);
}
END_TEST

static void compute(scene *shared) {
    if ((size_t)++shared->computing > hr_pool_width(shared->pool))
        shared->too_many = true;
    sched_yield();
    shared->computing--;
}

static void meet_all_the_others(hr_job *job) {
    scene *shared = begin(job);
    compute(shared);
    hr_pool_begin_wait();
    hr_pool_begin_wait();
    hr_pool_end_wait();
    pthread_barrier_wait(&shared->meeting);
    hr_pool_end_wait();
    compute(shared);
}

START_TEST(waiting_jobs_make_room_but_the_width_holds) {
    scene shared;
    test_job jobs[16];
    begin_scene(&shared, 2);
    pthread_barrier_init(&shared.meeting, NULL, HR_COUNT_OF(jobs));
    for (size_t i = 0; i < HR_COUNT_OF(jobs); i++)
        submit(&shared, &jobs[i], meet_all_the_others);
    hr_pool_free(shared.pool);
    pthread_barrier_destroy(&shared.meeting);
    ck_assert_int_eq(shared.begun, HR_COUNT_OF(jobs));
    ck_assert(!shared.too_many);
}
END_TEST

static void spin_until_released(hr_job *job) {
    for (scene *shared = begin(job); !shared->released;)
        hr_pool_yield();
}

static void release(hr_job *job) {
    begin(job)->released = true;
}

START_TEST(a_long_job_yields_to_the_next) {
    scene shared;
    test_job first, second;
    begin_scene(&shared, 1);
    submit(&shared, &first, spin_until_released);
    submit(&shared, &second, release);
    hr_pool_free(shared.pool);
    ck_assert_int_eq(second.place, 2);
}
END_TEST

static void go_round_again(hr_job *job) {
    scene *shared = ((test_job *)job)->shared;
    if (++shared->begun < 5000)
        hr_pool_submit(shared->pool, job);
}

START_TEST(freeing_waits_for_jobs_that_jobs_submit) {
    scene shared;
    test_job job;
    begin_scene(&shared, 3);
    submit(&shared, &job, go_round_again);
    hr_pool_free(shared.pool);
    ck_assert_int_eq(shared.begun, 5000);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, jobs_begin_in_order_unless_they_are_retracted);
    tcase_add_test(tests, waiting_jobs_make_room_but_the_width_holds);
    tcase_add_test(tests, a_long_job_yields_to_the_next);
    tcase_add_test(tests, freeing_waits_for_jobs_that_jobs_submit);
}
