#include "common/random/philox.h"

#include <sys/random.h>
#include <unistd.h>

#include "common/system/clock.h"

uint64_t hr_entropy(void) {
    uint64_t value;
    if (getrandom(&value, sizeof value, 0) == sizeof value)
        return value;
    /* A sandbox may forbid the call. Seeds and ids need to differ, not to be secret. */
    return (uint64_t)hr_wall_time() * 0x9e3779b97f4a7c15 ^ (uint64_t)gettid();
}
