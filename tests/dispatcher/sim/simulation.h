/* One epoch under a schedule of faults that follows from a seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/status/status.h"

/* Ways to break recovery on purpose, which the invariants must then catch. */
typedef enum {
    SOUND,
    FORGETFUL_STORE, /* a restart drops what has been committed since the one before */
    NO_REISSUE,      /* the dispatcher skips lost splits where it should reissue them */
    NO_TIMEOUT,      /* the dispatcher never notices a silent worker */
} sim_sabotage;

/* Fails with the seed and the invariant that was broken. `trace` prints every event. */
HR_MUST_USE hr_status simulate(uint64_t seed, sim_sabotage sabotage, bool trace);
