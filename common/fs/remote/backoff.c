#include "common/fs/remote/backoff.h"

#include <time.h>

#include "common/base/macros.h"
#include "common/log/log.h"
#include "common/random/philox.h"
#include "common/system/clock.h"
#include "common/thread/pool.h"

#define FIRST_PAUSE (20 * HR_MILLISECOND)
#define CANCELLATION_POLL (50 * HR_MILLISECOND)

enum {
    MOST_DOUBLINGS = 8, /* to 5 s */
    WORTH_A_WARNING = 4,
};

hr_status hr_pause(const hr_fs_terms *terms, int64_t duration) {
    hr_pool_begin_wait();
    for (int64_t end = hr_now() + duration, left = duration; left > 0 && !hr_is_cancelled(terms);
         left = end - hr_now())
        nanosleep(&(struct timespec){.tv_nsec = HR_MIN(left, CANCELLATION_POLL)}, NULL);
    hr_pool_end_wait();
    return hr_is_cancelled(terms) ? hr_error(HR_CANCELLED, "cancelled") : HR_OK;
}

hr_status hr_back_off(hr_backoff *backoff, const hr_fs_terms *terms, hr_status failure,
                      int64_t at_least) {
    if (hr_status_code(failure) != HR_UNAVAILABLE)
        return failure;
    int64_t now = hr_now();
    if (backoff->count++ == 0)
        backoff->since = now;
    int64_t left = backoff->since + terms->retry_limit - now;
    if (left <= 0) {
        hr_status last = hr_error(HR_UNAVAILABLE, "%s; gave up after %d tries (--storage-retry-ms)",
                                  hr_status_message(failure), backoff->count);
        hr_status_free(failure);
        return last;
    }
    if (backoff->count == WORTH_A_WARNING)
        hr_log(HR_LOG_WARNING, "%s; still trying", hr_status_message(failure));
    hr_status_free(failure);
    /* Chance keeps the requests that failed together from coming back together. */
    int64_t half = FIRST_PAUSE / 2 << HR_MIN(backoff->count - 1, MOST_DOUBLINGS);
    int64_t pause = at_least + half + (int64_t)(hr_entropy() % (uint64_t)half);
    return hr_pause(terms, HR_MIN(pause, left));
}
