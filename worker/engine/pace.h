/* How much to do at a time, from what has been measured. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most elements that a stage passes on at once. Their tensors then stay in the L1 cache. */
#define HR_MAX_CHUNK ((size_t)256)

/* What an element of some stage costs. All zeroes is "not known yet". Threads may share one. */
typedef struct {
    _Atomic int64_t nanoseconds;
    atomic_size_t bytes, chunk;
} hr_pace;

/* `count` elements of about `bytes_each` took `elapsed`. */
void hr_pace_record(hr_pace *pace, size_t count, int64_t elapsed, size_t bytes_each);

/* Enough elements to hide the cost of a hand-off, but few enough to stay in the L2 cache. */
size_t hr_pace_chunk(const hr_pace *pace);

/* How many elements of this size stay in the L2 cache; at least 1. */
size_t hr_pace_chunk_for_size(size_t bytes_each);

/* Whether `count` elements are known to take longer than waking a thread is worth. */
bool hr_pace_is_worth_a_thread(const hr_pace *pace, size_t count);

/* Counts recent events. All zeroes is none. */
typedef struct {
    int64_t period_began;
    size_t current, previous;
} hr_rate;

void hr_rate_add(hr_rate *rate, int64_t now, size_t count);

/* About a quarter of a second's worth: the amount that a worker keeps in hand. */
size_t hr_rate_stock(hr_rate *rate, int64_t now);
