/* Arithmetic on sizes that come from a graph, a file or a peer. */
#pragma once

#include <stdint.h>

#include "common/status/status.h"

HR_MUST_USE static inline hr_status hr_checked_add(int64_t a, int64_t b, int64_t *sum) {
    HR_REQUIRE(!__builtin_add_overflow(a, b, sum), "%jd + %jd overflows", a, b);
    return HR_OK;
}

HR_MUST_USE static inline hr_status hr_checked_mul(int64_t a, int64_t b, int64_t *product) {
    HR_REQUIRE(!__builtin_mul_overflow(a, b, product), "%jd x %jd overflows", a, b);
    return HR_OK;
}
