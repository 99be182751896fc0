/* The simulated cluster: a real state machine and store, with model workers and clients. */
#pragma once

#include "common/random/philox.h"
#include "tests/dispatcher/rig.h"
#include "tests/dispatcher/sim/simulation.h"

#define MAX_SOURCES 2
#define MAX_REPETITIONS 2
#define MAX_SOURCE_SIZE 24
#define MAX_SPLITS (MAX_SOURCES * MAX_REPETITIONS * MAX_SOURCE_SIZE)
#define MACHINES 5
#define MAX_CLIENTS 2

/* Bit (repetition x sources + source) x MAX_SOURCE_SIZE + position is one split. */
typedef __uint128_t split_set;

typedef HR_VECTOR(int64_t) id_list;

typedef struct {
    bool unanswered;
    int64_t sequence;
    split_set finished, returned;
    int64_t pass, count; /* the wish */
    Hr__TaskEnd end;
} sim_exchange;

typedef struct {
    int64_t id;
    int64_t shard;      /* under static sharding */
    int64_t pass;       /* over one source in one repetition */
    int64_t produced;   /* elements */
    bool stopped_early; /* a drain has made it return splits, so it cannot complete */
    split_set held, unreported;
    sim_exchange call, earlier_call;
} sim_task;

/* An address, and the process that is or was last there. */
typedef struct {
    enum {
        DOWN,
        UP,
        PAUSED
    } power;
    rig_worker self;
    rig_worker straggler; /* an old heartbeat that may arrive yet, even from an old process */
    bool registered;
    HR_VECTOR(sim_task) tasks;
    id_list dropped; /* these answer end_of_sequence */
} sim_machine;

typedef struct {
    int64_t id;
    id_list listed, ended;
    bool done;
} sim_client;

typedef struct {
    test_rig rig;
    hr_random_stream random;
    sim_sabotage sabotage;
    bool trace;
    hr_status violation;

    /* The pipeline is concatenate(ranges).repeat(repetitions).take(take). */
    Tf__ShardingPolicy policy;
    int64_t sizes[MAX_SOURCES], sources, repetitions, take;
    bool reissues;
    bool only_drains; /* no worker fails */
    bool calm;        /* the faults are over */

    sim_machine machines[MACHINES];
    int64_t machine_count, last_uid;
    sim_client clients[MAX_CLIENTS];
    int64_t client_count;

    int deliveries[MAX_SPLITS];
    split_set confirmed;       /* the dispatcher has been told that they were delivered */
    unsigned completed_shards; /* a bit for each; without static sharding, bit 0 */
} sim_world;

static inline int64_t pick(sim_world *world, int64_t count) {
    return hr_random_next(&world->random) % count;
}

static inline bool by_mishap(sim_world *world, int percent) {
    return !world->calm && pick(world, 100) < percent;
}

static inline split_set only(int64_t split) {
    return (split_set)1 << split;
}

static inline bool has_id(const id_list *list, int64_t id) {
    HR_FOR_EACH (item, list)
        if (*item == id)
            return true;
    return false;
}

/* cluster.c */

HR_PRINTF(2) void narrate(const sim_world *world, const char *format, ...);

/* Keeps the first failure. */
void expect_ok(sim_world *world, hr_status status);

typedef enum {
    NEVER_HAPPENED, /* the dispatcher crashed before its commit */
    REPLY_LOST,
    ANSWERED,
} call_fate;

/* Call it after each request. The response is of use only if it was answered. */
call_fate end_call(sim_world *world);
void restart_dispatcher(sim_world *world);

void start_process(sim_world *world, sim_machine *machine);
void send_heartbeat(sim_world *world, sim_machine *machine);
void send_straggler(sim_world *world, const sim_machine *machine);
void deliver_process_task(sim_world *world);
void drop_task(sim_machine *machine, int64_t id);
void poll_client(sim_world *world, sim_client *client);

/* task.c */

/* A client that has the task listed reads from it once. */
void read_task(sim_world *world, sim_machine *machine, sim_task *task, sim_client *client);

/* Makes or repeats the task's call, if it has anything to say. This may drop the task. */
void report(sim_world *world, sim_machine *machine, sim_task *task);

/* An old call arrives again. */
void repeat_earlier_call(sim_world *world, const sim_machine *machine, const sim_task *task);
