#include "common/random/philox.h"
#include "tests/testing.h"
#include "worker/engine/chunk.h"

static void push_number(hr_chunk *chunk, int64_t number) {
    hr_chunk_begin(chunk)->tensors[0] = hr_tensor_of_int64(number);
    hr_chunk_commit(chunk);
}

START_TEST(keeps_order_while_it_grows_and_moves_down) {
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 20, &memory));
    HR_SCOPED(hr_chunk) first = {.arity = 1, .memory = memory};
    HR_SCOPED(hr_chunk) second = {.arity = 1};
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    int64_t pushed = 0, popped = 0;
    for (int step = 0; step < 5000; step++) {
        size_t count = hr_random_next(&random) % 20;
        ASSERT_OK(hr_chunk_reserve(&first, count));
        for (size_t i = 0; i < count; i++)
            push_number(&first, pushed++);
        count = hr_random_next(&random) % 21;
        ASSERT_OK(hr_chunk_reserve(&second, count));
        hr_chunk_move(&second, &first, count);
        for (count = hr_random_next(&random) % 22; count > 0 && hr_chunk_count(&second); count--)
            ck_assert(hr_tensor_int_at(hr_chunk_pop(&second)->tensors, 0) == popped++);
    }
    ck_assert_int_eq(pushed - popped, hr_chunk_count(&first) + hr_chunk_count(&second));
    ck_assert_uint_lt(first.capacity + second.capacity, 4000);
}
END_TEST

static int origins_destroyed;

static void count_destruction(hr_object *object) {
    (void)object;
    origins_destroyed++;
}

START_TEST(a_merged_origin_keeps_each_of_its_parts_until_it_goes) {
    static const hr_object_type type = {.name = "origin", .destroy = count_destruction};
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 20, &memory));
    hr_object parts[40], *merged = NULL, *earlier = NULL;
    for (int i = 0; i < 40; i++) {
        hr_object_init(&parts[i], &type);
        ASSERT_OK(hr_origin_merge(memory, &merged, &parts[i]));
        ASSERT_OK(hr_origin_merge(memory, &merged, NULL));
        hr_object_unref(&parts[i]);
        if (i == 9)
            earlier = hr_object_ref(merged);
    }
    ck_assert_int_eq(origins_destroyed, 0);
    /* What was merged after the set was shared must not have been added to it. */
    hr_object_unref(merged);
    ck_assert_int_eq(origins_destroyed, 30);
    hr_object_unref(earlier);
    ck_assert_int_eq(origins_destroyed, 40);
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, keeps_order_while_it_grows_and_moves_down);
    tcase_add_test(tests, a_merged_origin_keeps_each_of_its_parts_until_it_goes);
}
