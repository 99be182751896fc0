#include "common/system/clock.h"

#include <errno.h>
#include <time.h>

#include "common/base/macros.h"

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * HR_SECOND + time.tv_nsec;
}

int64_t hr_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t hr_wall_time(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t hr_milliseconds(int64_t count) {
    const int64_t century = INT64_C(100) * 365 * 24 * 3600 * 1000;
    return HR_CLAMP(count, -century, century) * HR_MILLISECOND;
}

bool hr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
    if (deadline == HR_NEVER)
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec time = {deadline / HR_SECOND, deadline % HR_SECOND};
    return deadline > 0 &&
           pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time) != ETIMEDOUT;
}
