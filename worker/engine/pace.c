#include "worker/engine/pace.h"

#include "common/base/macros.h"
#include "common/system/clock.h"

#define CHUNK_TIME HR_MILLISECOND
#define CHUNK_BYTES (512 * HR_KIB)
#define WORTH_A_THREAD (100 * HR_MICROSECOND)
#define RATE_PERIOD (200 * HR_MILLISECOND)

void hr_pace_record(hr_pace *pace, size_t count, int64_t elapsed, size_t bytes_each) {
    if (count == 0)
        return;
    int64_t before = atomic_load_explicit(&pace->nanoseconds, memory_order_relaxed);
    int64_t cost = elapsed / (int64_t)count + 1;
    /* One slow sample is usually a cold start or a pause, so the estimate at most doubles. */
    if (before > 0)
        cost = cost < before / 4 ? cost : (3 * before + HR_MIN(cost, 5 * before) + 3) / 4;
    size_t chunk = HR_MIN((size_t)(CHUNK_TIME / cost), hr_pace_chunk_for_size(bytes_each));
    size_t most = HR_MIN(4 * hr_pace_chunk(pace), HR_MAX_CHUNK);
    atomic_store_explicit(&pace->nanoseconds, cost, memory_order_relaxed);
    atomic_store_explicit(&pace->bytes, bytes_each, memory_order_relaxed);
    atomic_store_explicit(&pace->chunk, HR_MIN(chunk, most), memory_order_relaxed);
}

size_t hr_pace_chunk(const hr_pace *pace) {
    size_t chunk = atomic_load_explicit(&pace->chunk, memory_order_relaxed);
    return HR_MAX(chunk, 1);
}

size_t hr_pace_chunk_for_size(size_t bytes_each) {
    return HR_MAX(CHUNK_BYTES / (bytes_each + 1), 1);
}

bool hr_pace_is_worth_a_thread(const hr_pace *pace, size_t count) {
    return atomic_load_explicit(&pace->nanoseconds, memory_order_relaxed) * (int64_t)count >=
           WORTH_A_THREAD;
}

static void advance(hr_rate *rate, int64_t now) {
    int64_t age = now - rate->period_began;
    if (age >= RATE_PERIOD)
        *rate = (hr_rate){now, 0, age < 2 * RATE_PERIOD ? rate->current : 0};
}

void hr_rate_add(hr_rate *rate, int64_t now, size_t count) {
    advance(rate, now);
    rate->current += count;
}

size_t hr_rate_stock(hr_rate *rate, int64_t now) {
    advance(rate, now);
    return HR_MAX(rate->previous, rate->current);
}
