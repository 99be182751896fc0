/* What happens when, and what must hold at the end. */
#include <stdio.h>

#include "dispatcher/state/model.h"
#include "tests/dispatcher/sim/world.h"

#define MAX_STORMY_STEPS 500
#define MAX_CALM_ROUNDS 600

static const char *addresses[MACHINES] = {"a:1", "b:1", "c:1", "d:1", "e:1"};

static bool is_static(const sim_world *world) {
    return world->policy == TF__SHARDING_POLICY__DATA;
}

static void choose_scenario(sim_world *world) {
    int64_t kind = pick(world, 10);
    world->policy = kind == 0   ? TF__SHARDING_POLICY__OFF
                    : kind == 1 ? TF__SHARDING_POLICY__DATA
                                : TF__SHARDING_POLICY__DYNAMIC;
    world->sources = 1 + pick(world, MAX_SOURCES);
    for (int64_t i = 0; i < world->sources; i++)
        world->sizes[i] = pick(world, MAX_SOURCE_SIZE + 1);
    world->repetitions = 1 + pick(world, MAX_REPETITIONS);
    world->take = pick(world, 6) == 0 ? pick(world, 8) : INT64_MAX;
    world->reissues = pick(world, 2);
    world->only_drains = pick(world, 4) == 0;
    world->machine_count = 1 + pick(world, MACHINES);
    world->client_count = 1 + pick(world, MAX_CLIENTS);
    narrate(world, "policy %d, %jd sources, %jd repetitions, take %jd, reissue %d, only drains %d",
            world->policy, world->sources, world->repetitions, world->take, world->reissues,
            world->only_drains);
}

static void set_up(sim_world *world) {
    Tf__DispatcherConfig config = rig_config();
    if (world->reissues && world->sabotage != NO_REISSUE)
        config.on_worker_loss = TF__ON_WORKER_LOSS__ON_WORKER_LOSS_REISSUE;
    if (world->sabotage == NO_TIMEOUT)
        config.worker_timeout_ms = INT32_MAX;
    config.client_timeout_ms = INT32_MAX;
    config.worker_addresses = addresses;
    config.n_worker_addresses = is_static(world) ? (size_t)world->machine_count : 0;
    rig_start(&world->rig, config);

    world->calm = true;
    for (int64_t i = 0; i < world->machine_count; i++) {
        world->machines[i].self.address = addresses[i];
        if (pick(world, 3) > 0) {
            start_process(world, &world->machines[i]);
            send_heartbeat(world, &world->machines[i]);
        }
    }
    const char *dataset = rig_register(&world->rig, world->sizes, (size_t)world->sources);
    int64_t job = rig_job(&world->rig, (rig_job_options){world->policy, .dataset = dataset,
                                                         .name = pick(world, 2) ? "job" : NULL});
    for (int64_t i = 0; i < world->client_count; i++)
        world->clients[i].id = rig_join(&world->rig, job, 1);
    if (!rig_survives_restart(&world->rig))
        expect_ok(world, hr_error(HR_INTERNAL, "the first restart has changed the state"));
    world->calm = false;
}

/* Processes that are up keep beating meanwhile. */
static void pass_time(sim_world *world, int64_t seconds) {
    for (; seconds > 0; seconds--) {
        rig_wait(&world->rig, HR_SECOND);
        for (int64_t i = 0; i < world->machine_count; i++)
            if (world->machines[i].power == UP)
                send_heartbeat(world, &world->machines[i]);
    }
}

static void serve(sim_world *world, sim_machine *machine, sim_client *client) {
    HR_FOR_EACH (id, &client->listed)
        if (has_id(&machine->dropped, *id) && !has_id(&client->ended, *id))
            ASSERT_OK(HR_VECTOR_PUSH(&client->ended, *id));
    HR_FOR_EACH (task, &machine->tasks)
        if (!client->done && has_id(&client->listed, task->id) && !has_id(&client->ended, task->id))
            read_task(world, machine, task, client);
}

static void work(sim_world *world, sim_machine *machine) {
    serve(world, machine, &world->clients[pick(world, world->client_count)]);
    if (machine->tasks.count > 0 && !by_mishap(world, 30)) {
        sim_task *task = &machine->tasks.items[pick(world, (int64_t)machine->tasks.count)];
        if (by_mishap(world, 5))
            repeat_earlier_call(world, machine, task);
        report(world, machine, task);
    }
    bool has_drained = machine->tasks.count == 0 || world->policy != TF__SHARDING_POLICY__DYNAMIC;
    if (machine->self.phase == HR__WORKER_PHASE__WORKER_PHASE_DRAINING && has_drained) {
        machine->self.phase = HR__WORKER_PHASE__WORKER_PHASE_GONE;
        send_heartbeat(world, machine);
        machine->power = DOWN;
    }
}

static void upset(sim_world *world, sim_machine *machine) {
    int64_t fault = world->only_drains ? 0 : pick(world, 4);
    static const char *const names[] = {"drained", "killed", "paused", "followed by a straggler"};
    narrate(world, "%s is %s", machine->self.address, names[fault]);
    if (fault == 0)
        machine->self.phase = HR__WORKER_PHASE__WORKER_PHASE_DRAINING;
    else if (fault == 1)
        machine->power = DOWN;
    else if (fault == 2)
        machine->power = PAUSED;
    else if (machine->straggler.uid == machine->self.uid ||
             world->policy == TF__SHARDING_POLICY__DYNAMIC)
        send_straggler(world, machine);
}

static void revive(sim_world *world, sim_machine *machine) {
    if (machine->power == DOWN)
        start_process(world, machine);
    machine->power = UP;
}

static void take_stormy_step(sim_world *world) {
    sim_machine *machine = &world->machines[pick(world, world->machine_count)];
    int64_t dice = pick(world, 200);
    if (dice < 1)
        restart_dispatcher(world);
    else if (dice < 5)
        pass_time(world, 1 + pick(world, 12));
    else if (dice < 15)
        deliver_process_task(world);
    else if (dice < 35)
        poll_client(world, &world->clients[pick(world, world->client_count)]);
    else if (machine->power != UP && dice < 50)
        revive(world, machine);
    else if (machine->power != UP)
        return;
    else if (dice < 47)
        upset(world, machine);
    else if (dice < 75)
        send_heartbeat(world, machine);
    else
        work(world, machine);
}

static bool is_over(const sim_world *world) {
    bool all_done = true;
    for (int64_t i = 0; i < world->client_count; i++)
        all_done &= world->clients[i].done;
    return all_done || world->violation;
}

/* Only the workers that the epoch cannot do without come back. */
static void take_calm_round(sim_world *world) {
    bool any_up = false;
    for (int64_t i = 0; i < world->machine_count; i++) {
        any_up |= world->machines[i].power == UP;
        if (is_static(world))
            revive(world, &world->machines[i]);
        if (world->machines[i].power == UP)
            work(world, &world->machines[i]);
    }
    if (!any_up)
        revive(world, &world->machines[pick(world, world->machine_count)]);
    pass_time(world, 1);
    for (int64_t i = 0; i < world->client_count; i++)
        poll_client(world, &world->clients[i]);
}

/* What the dispatcher has logged. */
static void read_totals(const sim_world *world, long *lost, long *reissued) {
    const char *line = strstr(hr_text_chars(&world->rig.log), "ended with ");
    *lost = line ? strtol(line + strlen("ended with "), NULL, 10) : 0;
    *reissued = line ? strtol(strstr(line, " and ") + strlen(" and "), NULL, 10) : 0;
}

static hr_status check_splits(const sim_world *world) {
    long missing = 0, repeated = 0, unconfirmed = 0, lost, reissued;
    for (int64_t pass = 0; pass < world->sources * world->repetitions; pass++) {
        for (int64_t position = 0; position < world->sizes[pass % world->sources]; position++) {
            int64_t split = pass * MAX_SOURCE_SIZE + position;
            missing += world->deliveries[split] == 0;
            repeated += HR_MAX(world->deliveries[split] - 1, 0);
            unconfirmed += !(world->confirmed & only(split));
        }
    }
    read_totals(world, &lost, &reissued);
    HR_REQUIRE(repeated <= (world->reissues ? reissued : 0), "%ld splits came twice", repeated);
    HR_REQUIRE(!world->only_drains || lost + reissued == 0, "a drain lost or reissued splits");
    if (world->take < INT64_MAX)
        return HR_OK;
    HR_REQUIRE(missing == 0 || !(world->reissues || world->only_drains), "%ld splits are missing",
               missing);
    HR_REQUIRE(lost == unconfirmed, "%ld splits were lost, but the log says %ld", unconfirmed,
               lost);
    return HR_OK;
}

static hr_status check_nothing_is_left(sim_world *world) {
    for (int64_t i = 0; i < world->client_count; i++)
        HR_TRY(rig_release(&world->rig, world->clients[i].id));
    const hr_list *rows = world->rig.state->by_kind;
    HR_REQUIRE(rows[HR_ROW_ITERATION].count + rows[HR_ROW_TASK].count == 0,
               "the iteration or its tasks have outlived its clients");
    HR_REQUIRE(rig_survives_restart(&world->rig), "the last restart has changed the state");
    return HR_OK;
}

/* A static epoch may end without a worker that has not registered by then, if the log says so. */
static unsigned shards_due(const sim_world *world) {
    if (!is_static(world))
        return 1;
    const char *log = hr_text_chars(&world->rig.log), *warning = strstr(log, "ended without");
    unsigned due = 0;
    for (int64_t i = 0; i < world->machine_count; i++) {
        const char *registration = strstr(log, world->machines[i].self.address);
        if (!warning || (registration && registration < warning))
            due |= 1U << i;
    }
    return due;
}

static hr_status run(sim_world *world) {
    for (int64_t steps = pick(world, MAX_STORMY_STEPS); steps > 0 && !is_over(world); steps--)
        take_stormy_step(world);
    world->calm = true;
    narrate(world, "the faults are over");
    for (int round = 0; round < MAX_CALM_ROUNDS && !is_over(world); round++)
        take_calm_round(world);
    HR_TRY(HR_MOVE(world->violation));
    HR_REQUIRE(is_over(world), "the epoch never ended");
    HR_REQUIRE(world->completed_shards == shards_due(world),
               "the epoch ended before its tasks did");
    if (world->policy == TF__SHARDING_POLICY__DYNAMIC)
        HR_TRY(check_splits(world));
    return check_nothing_is_left(world);
}

static void sim_world_clear(sim_world *world) {
    narrate(world, "the dispatcher's log:\n%s", hr_text_chars(&world->rig.log));
    fflush(stdout);
    test_rig_clear(&world->rig);
    for (size_t i = 0; i < MACHINES; i++) {
        free(world->machines[i].tasks.items);
        free(world->machines[i].dropped.items);
    }
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        free(world->clients[i].listed.items);
        free(world->clients[i].ended.items);
    }
}

hr_status simulate(uint64_t seed, sim_sabotage sabotage, bool trace) {
    HR_SCOPED(sim_world) world = {
        .random.philox = hr_philox_seeded(seed, 0), .sabotage = sabotage, .trace = trace};
    choose_scenario(&world);
    set_up(&world);
    HR_TRY_CTX(run(&world), "HEADRACE_SEED=%ju", seed);
    return HR_OK;
}
