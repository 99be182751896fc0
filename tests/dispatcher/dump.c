/* The state as text. It shares no code with saving, so that it shows what saving leaves out. */
#include "dispatcher/state/model.h"
#include "tests/dispatcher/rig.h"

static void dump_runs(hr_text *out, const hr_runs *runs) {
    /* Neighbours are merged only as they are added, so each split is written by itself. */
    HR_FOR_EACH (run, runs)
        for (int64_t at = run->begin; at < run->end; at++)
            hr_text_printf(out, " %jd/%jd/%jd/%jd", run->source, run->repetition, at, run->debtor);
}

static void dump_tasks(hr_text *out, const char *what, const hr_list *tasks) {
    hr_text_printf(out, " %s", what);
    HR_FOR_LIST (hr_task_row, task, tasks)
        hr_text_printf(out, " %jd", task->row.id);
}

static void dump_iteration(hr_text *out, const hr_iteration *iteration) {
    hr_text_printf(out, "\niteration %jd %jd %jd %d %d %jd %jd %ju %ju %zu %zu %u",
                   iteration->row.id, iteration->job->row.id, iteration->repetition,
                   iteration->finished, iteration->in_open.member != NULL,
                   iteration->completed_tasks, iteration->last_fault, iteration->lost,
                   iteration->reissued, iteration->running_tasks, iteration->clients,
                   iteration->stand_ins);
    HR_FOR_EACH (cursor, &iteration->cursors)
        hr_text_printf(out, " %jd@%jd", cursor->repetition, cursor->position);
    dump_runs(out, &iteration->pool);
    dump_runs(out, &iteration->remainders);
    dump_tasks(out, "tasks", &iteration->tasks);
    dump_tasks(out, "pending", &iteration->pending_tasks);
}

static void dump_task(hr_text *out, const hr_task_row *task) {
    const hr_run *granted = &task->grant.run;
    hr_text_printf(out, "\ntask %jd %jd %d %jd %u %jd %d %jd/%jd/%jd/%jd", task->row.id,
                   task->task_id, task->phase, task->starting_round, task->refused_offers,
                   task->sequence, task->grant.end_of_splits, granted->source, granted->repetition,
                   granted->begin, granted->end);
    dump_runs(out, &task->held);
}

void rig_dump(const hr_state *state, hr_text *out) {
    hr_text_printf(out, "%jd %zu", state->last_id, state->live_workers.count);
    HR_FOR_LIST (hr_dataset, dataset, &state->by_kind[HR_ROW_DATASET])
        hr_text_printf(out, "\ndataset %jd %s %zu %zu %d", dataset->row.id, dataset->name,
                       dataset->definition.graph.len, dataset->sources.count,
                       dataset->compression_disabled);
    HR_FOR_LIST (hr_job_row, job, &state->by_kind[HR_ROW_JOB]) {
        hr_text_printf(out, "\njob %jd %s %s %d %jd %d %d %zu", job->row.id, job->dataset->name,
                       job->name ? job->name : "-", job->mode.sharding_policy, job->consumers,
                       job->cross_trainer_cache, job->target_workers, job->iterations.count);
        dump_runs(out, &job->finished);
    }
    HR_FOR_LIST (hr_iteration, iteration, &state->by_kind[HR_ROW_ITERATION])
        dump_iteration(out, iteration);
    HR_FOR_LIST (hr_client_row, client, &state->by_kind[HR_ROW_CLIENT])
        hr_text_printf(out, "\nclient %jd %jd %d", client->row.id, client->iteration->row.id,
                       client->has_beaten);
    HR_FOR_LIST (hr_worker_row, worker, &state->by_kind[HR_ROW_WORKER]) {
        hr_text_printf(out, "\nworker %jd %s %jd %jd %d %d %d %jd", worker->row.id, worker->address,
                       worker->identity->worker_uid, worker->previous_uid,
                       worker->identity->status != NULL, worker->phase, worker->alive,
                       worker->shard);
        dump_tasks(out, "tasks", &worker->tasks);
    }
    HR_FOR_LIST (hr_task_row, task, &state->by_kind[HR_ROW_TASK])
        dump_task(out, task);
}
