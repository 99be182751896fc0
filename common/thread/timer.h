/* Callbacks at given times, on a thread of their own. An idle loop does not wake. */
#pragma once

#include <stdint.h>

#include "common/status/status.h"

typedef struct hr_timer_loop hr_timer_loop;
typedef struct hr_timer hr_timer;

HR_MUST_USE hr_status hr_timer_loop_new(hr_timer_loop **out);

/* Once its timers are freed. Accepts NULL. */
void hr_timer_loop_free(hr_timer_loop *loop);

/* `fire` should not block. */
HR_MUST_USE hr_status hr_timer_new(hr_timer_loop *loop, void (*fire)(void *context), void *context,
                                   hr_timer **out);

/* Makes it fire once, at `when` (by hr_now) or at an earlier time that it is already set to.
 * Any thread, with any locks held: it never waits for a callback. */
void hr_timer_fire_by(hr_timer *timer, int64_t when);

/* Waits for a running callback, unless called from the loop's thread. Accepts NULL. */
void hr_timer_free(hr_timer *timer);
