#include "common/base/macros.h"
#include "common/system/clock.h"
#include "tests/testing.h"
#include "worker/engine/pace.h"

static size_t settled_chunk(int64_t cost, size_t bytes) {
    hr_pace pace = {0};
    for (int i = 0; i < 20; i++) {
        size_t chunk = hr_pace_chunk(&pace);
        hr_pace_record(&pace, chunk, (int64_t)chunk * cost, bytes);
        ck_assert_uint_le(hr_pace_chunk(&pace), 4 * chunk);
    }
    return hr_pace_chunk(&pace);
}

START_TEST(chunks_are_bounded_by_time_bytes_and_count) {
    ck_assert_uint_eq(settled_chunk(50, 8), HR_MAX_CHUNK);
    ck_assert_uint_eq(settled_chunk(99 * HR_MICROSECOND, 8), 10);
    ck_assert_uint_eq(settled_chunk(50, 100 * HR_KIB), 5);
    ck_assert_uint_eq(settled_chunk(HR_SECOND, HR_GIB), 1);
}
END_TEST

START_TEST(one_pause_does_not_make_cheap_work_worth_a_thread) {
    hr_pace pace = {0};
    ck_assert(!hr_pace_is_worth_a_thread(&pace, HR_MAX_CHUNK));
    hr_pace_record(&pace, 100, 5 * HR_MICROSECOND, 8);
    hr_pace_record(&pace, 100, HR_SECOND, 8);
    ck_assert(!hr_pace_is_worth_a_thread(&pace, HR_MAX_CHUNK));
    for (int i = 0; i < 10; i++)
        hr_pace_record(&pace, 100, HR_SECOND, 8);
    ck_assert(hr_pace_is_worth_a_thread(&pace, HR_MAX_CHUNK));
}
END_TEST

START_TEST(the_stock_follows_the_rate_and_lapses) {
    hr_rate rate = {0};
    int64_t now = HR_SECOND;
    for (int i = 0; i < 3000; i++)
        hr_rate_add(&rate, now += HR_MILLISECOND, 1);
    ck_assert_uint_eq(hr_rate_stock(&rate, now), 200);
    ck_assert_uint_eq(hr_rate_stock(&rate, now + HR_SECOND), 0);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, chunks_are_bounded_by_time_bytes_and_count);
    tcase_add_test(tests, one_pause_does_not_make_cheap_work_worth_a_thread);
    tcase_add_test(tests, the_stock_follows_the_rate_and_lapses);
}
