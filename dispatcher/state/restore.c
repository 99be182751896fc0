/* From rows to the state, through the constructors that requests use. Rows are not trusted. */
#include "common/base/macros.h"
#include "common/wire/message.h"
#include "dispatcher/state/model.h"
#include "dispatcher/state/rows.h"
#include "proto/state.pb-c.h"

/* Far above any real id or count, and far enough from overflow to go on counting. */
#define MAX_COUNTER (INT64_MAX / 2)

static hr_status find_parent(const hr_state *state, hr_row_kind kind, int64_t id, void *out) {
    void *row = hr_row_find(state, kind, id);
    memcpy(out, &row, sizeof row);
    HR_REQUIRE(row, "it refers to row %jd, which is missing", id);
    return HR_OK;
}

static hr_run run_at(const int64_t *numbers) {
    hr_run run;
    memcpy(&run, numbers, sizeof run);
    return run;
}

static hr_status restore_runs(const int64_t *numbers, size_t count, hr_runs *runs) {
    HR_REQUIRE(count % HR_RUN_NUMBERS == 0, "%zu numbers do not make runs", count);
    for (size_t i = 0; i < count; i += HR_RUN_NUMBERS) {
        hr_run run = run_at(numbers + i);
        HR_REQUIRE(run.begin >= 0 && run.begin < run.end && !hr_runs_overlap(runs, run),
                   "the run [%jd, %jd) is empty or is there twice", run.begin, run.end);
        HR_TRY(hr_runs_add(runs, run));
    }
    return HR_OK;
}

static hr_status restore_head(hr_state *state, const Hr__StoredHead *stored) {
    HR_REQUIRE(stored->last_id < MAX_COUNTER, "%jd is not an id", stored->last_id);
    state->last_id = HR_MAX(state->last_id, stored->last_id);
    state->rows_to_restore = stored->other_rows;
    return HR_OK;
}

static hr_status restore_dataset(hr_state *state, int64_t id, const Hr__StoredDataset *stored) {
    HR_REQUIRE(stored->request, "it lacks a dataset");
    HR_AUTO(hr_dataset) *dataset = NULL;
    HR_TRY(hr_dataset_new(stored->request, &dataset));
    HR_REQUIRE(dataset->name && !hr_map_get(&state->datasets, hr_string_of(dataset->name)),
               "the dataset has no id of its own");
    dataset->compression_disabled = stored->compression_disabled;
    return hr_dataset_insert(state, id, &dataset);
}

static hr_status restore_job(hr_state *state, int64_t id, const Hr__StoredJob *stored) {
    HR_REQUIRE(stored->request, "it lacks a job");
    hr_job_row *job;
    HR_TRY(hr_job_add(state, id, stored->request, &job));
    return restore_runs(stored->finished_runs, stored->n_finished_runs, &job->finished);
}

static hr_status restore_cursors(hr_iteration *iteration, const Hr__StoredIteration *stored) {
    HR_REQUIRE(stored->n_cursors == iteration->cursors.count * HR_CURSOR_NUMBERS,
               "its cursors do not match the dataset's %zu sources", iteration->cursors.count);
    hr_copy_bytes(iteration->cursors.items, stored->cursors, stored->n_cursors * sizeof(int64_t));
    for (size_t i = 0; i < iteration->cursors.count; i++) {
        int64_t position = iteration->cursors.items[i].position;
        const hr_source *source = &iteration->job->dataset->sources.items[i];
        HR_REQUIRE(position >= 0 && (position <= source->count || source->snapshot),
                   "source %zu has no position %jd", i, position);
    }
    return HR_OK;
}

static hr_status restore_iteration(hr_state *state, int64_t id, const Hr__StoredIteration *stored) {
    hr_job_row *job;
    HR_TRY(find_parent(state, HR_ROW_JOB, stored->job_id, &job));
    HR_REQUIRE(!hr_map_get(&job->iterations, hr_id_key(&stored->repetition)),
               "its job has repetition %jd twice", stored->repetition);
    HR_REQUIRE(stored->completed_tasks < MAX_COUNTER, "it counts too many tasks");
    hr_iteration *iteration;
    HR_TRY(hr_iteration_add(state, id, job, stored->repetition, stored->finished, &iteration));
    iteration->completed_tasks = stored->completed_tasks;
    iteration->last_fault = stored->last_fault;
    iteration->stand_ins = stored->stand_ins;
    iteration->lost = stored->lost;
    iteration->reissued = stored->reissued;
    HR_TRY(restore_cursors(iteration, stored));
    HR_TRY(restore_runs(stored->remainder_runs, stored->n_remainder_runs, &iteration->remainders));
    return restore_runs(stored->pool_runs, stored->n_pool_runs, &iteration->pool);
}

static hr_status restore_client(hr_state *state, int64_t id, const Hr__StoredClient *stored) {
    hr_iteration *iteration;
    HR_TRY(find_parent(state, HR_ROW_ITERATION, stored->iteration_id, &iteration));
    hr_client_row *client;
    HR_TRY(hr_client_add(state, id, iteration, &client));
    client->has_beaten = stored->has_beaten;
    return HR_OK;
}

static hr_status restore_worker(hr_state *state, int64_t id, const Hr__StoredWorker *stored) {
    HR_REQUIRE(stored->identity &&
                   !hr_map_get(&state->workers, hr_string_of(stored->identity->worker_address)),
               "the worker has no address of its own");
    HR_REQUIRE(stored->phase <= HR_WORKER_GONE, "%u is not a worker's phase", stored->phase);
    hr_worker_row *worker;
    HR_TRY(hr_worker_add(state, id, stored->identity, &worker));
    worker->previous_uid = stored->previous_uid;
    worker->phase = stored->phase;
    hr_worker_set_alive(state, worker, stored->alive);
    return HR_OK;
}

static hr_status restore_task(hr_state *state, int64_t id, const Hr__StoredTask *stored) {
    hr_iteration *iteration;
    hr_worker_row *worker;
    HR_TRY(find_parent(state, HR_ROW_ITERATION, stored->iteration_id, &iteration));
    HR_TRY(find_parent(state, HR_ROW_WORKER, stored->worker_id, &worker));
    HR_REQUIRE(stored->phase <= HR_TASK_RETIRED, "%u is not a task's phase", stored->phase);
    HR_REQUIRE(stored->n_granted_run == HR_RUN_NUMBERS, "the task lacks its last grant");
    HR_REQUIRE(!hr_task_find(state, stored->task_id), "the task has no id of its own");
    hr_task_row *task;
    HR_TRY(hr_task_add(state, id, stored->task_id, iteration, worker, stored->phase, &task));
    task->starting_round = stored->starting_round;
    task->refused_offers = stored->refused_offers;
    task->sequence = stored->sequence;
    task->grant = (hr_grant){run_at(stored->granted_run), stored->end_of_splits};
    return restore_runs(stored->held_runs, stored->n_held_runs, &task->held);
}

static hr_status restore_listing(hr_state *state, int64_t id, const Hr__StoredListing *stored) {
    hr_iteration *iteration;
    HR_TRY(find_parent(state, HR_ROW_ITERATION, stored->iteration_id, &iteration));
    HR_REQUIRE((uint64_t)stored->source < iteration->cursors.count &&
                   iteration->job->dataset->sources.items[stored->source].snapshot &&
                   (uint64_t)iteration->cursors.items[stored->source].position <= stored->n_paths,
               "its chunks do not match source %jd", stored->source);
    hr_listing *listing;
    HR_TRY(hr_listing_add(state, id, iteration, stored->source, &listing));
    listing->chunks.is_complete = stored->complete;
    hr_names *paths = &listing->chunks.paths;
    HR_TRY(HR_VECTOR_RESERVE(paths, stored->n_paths));
    for (; paths->count < stored->n_paths; paths->count++)
        HR_TRY(hr_strdup(stored->paths[paths->count], &paths->items[paths->count]));
    return HR_OK;
}

static hr_status restore(hr_state *state, int64_t id, hr_string bytes) {
    HR_AUTO_MESSAGE Hr__StoredRow *row = NULL;
    HR_TRY(hr_message_parse(&hr__stored_row__descriptor, bytes, &row));
    HR_REQUIRE(id >= HR_HEAD_ID && id <= HR_MAX(state->last_id, HR_HEAD_ID) &&
                   (id == HR_HEAD_ID) == (row->kind_case == HR__STORED_ROW__KIND_HEAD),
               "it cannot have that id");
    switch (row->kind_case) {
    case HR__STORED_ROW__KIND_HEAD:
        return restore_head(state, row->head);
    case HR__STORED_ROW__KIND_DATASET:
        return restore_dataset(state, id, row->dataset);
    case HR__STORED_ROW__KIND_JOB:
        return restore_job(state, id, row->job);
    case HR__STORED_ROW__KIND_ITERATION:
        return restore_iteration(state, id, row->iteration);
    case HR__STORED_ROW__KIND_CLIENT:
        return restore_client(state, id, row->client);
    case HR__STORED_ROW__KIND_WORKER:
        return restore_worker(state, id, row->worker);
    case HR__STORED_ROW__KIND_TASK:
        return restore_task(state, id, row->task);
    case HR__STORED_ROW__KIND_SNAPSHOT:
        return hr_snapshot_row_add(state, id, row->snapshot->path, &(hr_snapshot_row *){NULL});
    case HR__STORED_ROW__KIND_LISTING:
        return restore_listing(state, id, row->listing);
    default:
        return hr_error(HR_INVALID_ARGUMENT, "it is of no known kind");
    }
}

hr_status hr_state_restore_row(hr_state *state, int64_t id, hr_string bytes) {
    HR_TRY_CTX(restore(state, id, bytes), "row %jd", id);
    return hr_status_copy(state->failure);
}

hr_status hr_state_end_restore(hr_state *state) {
    HR_REQUIRE(state->rows.count == state->rows_to_restore, "it has %zu rows, but should have %ju",
               state->rows.count, state->rows_to_restore);
    HR_FOR_LIST (hr_row, row, &state->changed)
        hr_list_remove(&state->changed, &row->in_changed);
    state->head_changed = false;
    return HR_OK;
}
