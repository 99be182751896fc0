/* Pauses between tries. */
#pragma once

#include "common/fs/fs.h"

/* The failures in a row so far. All zeroes is none. */
typedef struct {
    int64_t since;
    int count;
} hr_backoff;

/* Consumes the failure. If it is UNAVAILABLE and the terms allow another try, this pauses, for
 * `at_least` if the server has asked for that, and returns HR_OK. Else it returns why not. */
HR_MUST_USE hr_status hr_back_off(hr_backoff *backoff, const hr_fs_terms *terms, hr_status failure,
                                  int64_t at_least);

static inline bool hr_is_cancelled(const hr_fs_terms *terms) {
    return terms->cancelled && *terms->cancelled;
}

/* Without a turn in the pool. Ends early, with CANCELLED, if the terms say so. */
HR_MUST_USE hr_status hr_pause(const hr_fs_terms *terms, int64_t duration);
