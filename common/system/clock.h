/* Times and durations are int64_t nanoseconds. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define HR_MICROSECOND INT64_C(1000)
#define HR_MILLISECOND (1000 * HR_MICROSECOND)
#define HR_SECOND (1000 * HR_MILLISECOND)
#define HR_NEVER INT64_MAX

/* Monotonic. */
int64_t hr_now(void);

/* Since 1970. */
int64_t hr_wall_time(void);

/* A setting in milliseconds as a duration, capped at a century so that sums do not overflow. */
int64_t hr_milliseconds(int64_t count);

/* pthread_cond_wait with a deadline from hr_now, or HR_NEVER. False once that has passed. */
bool hr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
