#pragma once

#include <stddef.h>

#define HR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#define HR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HR_CLAMP(value, low, high) HR_MIN(HR_MAX(value, low), high)

#define HR_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define HR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HR_UNUSED __attribute__((unused))

#define HR_KIB ((size_t)1 << 10)
#define HR_MIB ((size_t)1 << 20)
#define HR_GIB ((size_t)1 << 30)
