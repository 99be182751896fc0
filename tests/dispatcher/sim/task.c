/* A model of a worker's task: it takes splits, delivers them in any order, and reports. */
#include "tests/dispatcher/sim/world.h"

#define ELEMENTS_WITHOUT_SPLITS 5

static bool is_dynamic(const sim_world *world) {
    return world->policy == TF__SHARDING_POLICY__DYNAMIC;
}

static bool is_draining(const sim_machine *machine) {
    return machine->self.phase != HR__WORKER_PHASE__WORKER_PHASE_SERVING;
}

static bool has_ended_by_itself(const sim_world *world, const sim_task *task) {
    if (!is_dynamic(world))
        return task->produced >= ELEMENTS_WITHOUT_SPLITS;
    return task->produced >= world->take || (!task->held && !task->stopped_early &&
                                             task->pass == world->sources * world->repetitions);
}

static int64_t any_of(sim_world *world, split_set splits) {
    int64_t split = pick(world, MAX_SPLITS);
    while (!(splits & only(split)))
        split = (split + 1) % MAX_SPLITS;
    return split;
}

void read_task(sim_world *world, sim_machine *machine, sim_task *task, sim_client *client) {
    if (has_ended_by_itself(world, task) || task->call.end) {
        /* A task with splits may tell the client before it has told the dispatcher. */
        if (is_dynamic(world))
            ASSERT_OK(HR_VECTOR_PUSH(&client->ended, task->id));
    } else if (!is_dynamic(world)) {
        task->produced++;
    } else if (task->held) {
        int64_t split = any_of(world, task->held);
        narrate(world, "task %jd on %s delivers %jd", task->id, machine->self.address, split);
        task->held &= ~only(split);
        task->unreported |= only(split);
        task->produced++;
        world->deliveries[split]++;
    }
}

typedef struct {
    Hr__SplitRun runs[MAX_SPLITS], *pointers[MAX_SPLITS];
    size_t count;
} run_list;

static void list_runs(const sim_world *world, split_set splits, run_list *list) {
    list->count = 0;
    for (int64_t split = 0; splits >> split; split++) {
        int64_t pass = split / MAX_SOURCE_SIZE, position = split % MAX_SOURCE_SIZE;
        if (!(splits & only(split)))
            continue;
        if (position > 0 && (splits & only(split - 1))) {
            list->runs[list->count - 1].end++;
            continue;
        }
        list->runs[list->count] = (Hr__SplitRun){.source = pass % world->sources,
                                                 .repetition = pass / world->sources,
                                                 .begin = position,
                                                 .end = position + 1};
        list->pointers[list->count] = &list->runs[list->count];
        list->count++;
    }
}

static hr_status send_call(sim_world *world, const sim_machine *machine, int64_t task,
                           const sim_exchange *call, Hr__ExchangeSplitsResponse *response) {
    run_list finished, returned;
    list_runs(world, call->finished, &finished);
    list_runs(world, call->returned, &returned);
    Hr__SplitWish wish = {.source = call->pass % world->sources,
                          .repetition = call->pass / world->sources,
                          .count = call->count};
    Hr__ExchangeSplitsRequest request = {.task_id = task,
                                         .worker_uid = machine->self.uid,
                                         .sequence = call->sequence,
                                         .n_finished = finished.count,
                                         .finished = finished.pointers,
                                         .n_returned = returned.count,
                                         .returned = returned.pointers,
                                         .wish = call->count >= 0 ? &wish : NULL,
                                         .end = call->end};
    narrate(world, "task %jd makes call %jd: %zu runs finished, %zu returned, wish %jd, end %d",
            task, call->sequence, finished.count, returned.count, call->count, call->end);
    hr__exchange_splits_response__init(response);
    return hr_state_exchange_splits(world->rig.state, &request, response);
}

static void compose_call(sim_world *world, const sim_machine *machine, sim_task *task) {
    sim_exchange call = {.unanswered = true,
                         .sequence = task->call.sequence + 1,
                         .finished = HR_MOVE(task->unreported),
                         .count = -1};
    if (has_ended_by_itself(world, task)) {
        call.returned = HR_MOVE(task->held);
        call.end = HR__TASK_END__TASK_END_COMPLETED;
    } else if (is_draining(machine)) {
        call.returned = task->held & (only(pick(world, MAX_SPLITS)) - 1);
        task->held &= ~call.returned;
        task->stopped_early |= call.returned != 0;
        bool times_out = !world->only_drains && by_mishap(world, 20);
        if (!task->held || times_out)
            call.end = HR__TASK_END__TASK_END_CUT_SHORT;
    } else if (task->held && by_mishap(world, 5)) {
        /* A surplus, but only of the pass that it is in, as it must come back for it. */
        int64_t split = any_of(world, task->held);
        call.returned = split / MAX_SOURCE_SIZE == task->pass ? only(split) : 0;
        task->held &= ~call.returned;
    } else if (task->pass < world->sources * world->repetitions) {
        call.pass = task->pass;
        call.count = pick(world, 5);
    }
    task->earlier_call = task->call;
    task->call = call;
}

static void take_run(sim_world *world, sim_task *task, const Hr__SplitRun *run) {
    const sim_exchange *call = &task->call;
    int64_t pass = run->repetition * world->sources + run->source;
    if (run->source != call->pass % world->sources || pass > call->pass || run->begin < 0 ||
        run->end > world->sizes[run->source] || run->end - run->begin > call->count) {
        expect_ok(world,
                  hr_error(HR_INTERNAL, "task %jd got a run that it had not asked for", task->id));
        return;
    }
    for (int64_t position = run->begin; position < run->end; position++)
        task->held |= only(pass * MAX_SOURCE_SIZE + position);
}

static void exchange(sim_world *world, sim_machine *machine, sim_task *task) {
    if (!task->call.unanswered)
        compose_call(world, machine, task);
    Hr__ExchangeSplitsResponse response;
    expect_ok(world, send_call(world, machine, task->id, &task->call, &response));
    call_fate fate = end_call(world);
    if (fate != NEVER_HAPPENED && !response.revoked) {
        world->confirmed |= task->call.finished;
        world->completed_shards |= task->call.end == HR__TASK_END__TASK_END_COMPLETED;
    }
    if (fate != ANSWERED)
        return;
    task->call.unanswered = false;
    task->pass += response.end_of_splits;
    if (response.run)
        take_run(world, task, response.run);
    if (response.revoked || task->call.end)
        drop_task(machine, task->id);
}

static void send_update(sim_world *world, sim_machine *machine, const sim_task *task) {
    narrate(world, "task %jd reports that it has completed", task->id);
    rig_complete(&world->rig, task->id);
    call_fate fate = end_call(world);
    if (fate != NEVER_HAPPENED)
        world->completed_shards |= 1U << task->shard;
    if (fate == ANSWERED)
        drop_task(machine, task->id);
}

void report(sim_world *world, sim_machine *machine, sim_task *task) {
    if (is_dynamic(world))
        exchange(world, machine, task);
    else if (has_ended_by_itself(world, task))
        send_update(world, machine, task);
}

void repeat_earlier_call(sim_world *world, const sim_machine *machine, const sim_task *task) {
    if (task->earlier_call.sequence == 0)
        return;
    Hr__ExchangeSplitsResponse response;
    hr_status_free(send_call(world, machine, task->id, &task->earlier_call, &response));
    end_call(world);
}
