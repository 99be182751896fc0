#include "common/random/philox.h"
#include "device/cpu/kernels/state/table.h"
#include "tests/common/pooled.h"

enum {
    THREADS = 4,
    KEYS_EACH = 100,
    ABSENT = -1,
};

typedef struct {
    hr_table *table;
    int64_t number;
    int64_t values[KEYS_EACH]; /* of the keys that this thread alone changes */
    hr_status status;
} user;

static hr_status change_and_look_up(user *self, size_t index, int64_t value) {
    hr_tensor key = hr_tensor_of_int64((int64_t)index * THREADS + self->number);
    hr_tensor fallback = hr_tensor_of_int64(ABSENT), found = hr_tensor_of_int64(0);
    hr_tensor replacement = hr_tensor_of_int64(value);
    HR_TRY(hr_table_find(self->table, &key, &fallback, &found));
    HR_REQUIRE(found.inside.int64 == self->values[index], "key %zu has a wrong value", index);
    self->values[index] = value;
    return value == ABSENT ? hr_table_remove(self->table, &key)
                           : hr_table_insert(self->table, &key, &replacement);
}

static void *use_table(void *argument) {
    user *self = argument;
    hr_random_stream random = {.philox = hr_philox_seeded(5, (uint64_t)self->number)};
    for (size_t i = 0; i < KEYS_EACH; i++)
        self->values[i] = ABSENT;
    for (int64_t step = 0; step < 5000 && !self->status; step++)
        self->status = change_and_look_up(self, hr_random_next(&random) % KEYS_EACH,
                                          step % 3 == 0 ? ABSENT : step);
    return NULL;
}

START_TEST(threads_change_one_table) {
    const hr_table_type type = {HR_TABLE_MUTABLE, HR_INT64, HR_INT64, {0}, {0}};
    hr_table *table;
    ASSERT_OK(hr_table_new(memory, &type, NULL, &table));
    user users[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        users[i] = (user){.table = table, .number = i};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, use_table, &users[i]), 0);
    }
    int64_t present = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        ASSERT_OK(users[i].status);
        for (size_t k = 0; k < KEYS_EACH; k++)
            present += users[i].values[k] != ABSENT;
    }
    ck_assert_int_eq(hr_table_size(table), present);
    hr_object_unref(&table->object);
}
END_TEST

START_TEST(a_table_stays_under_the_memory_limit) {
    HR_AUTO(hr_memory) *small = NULL;
    ASSERT_OK(hr_memory_new(64 * HR_KIB, &small));
    const hr_table_type type = {HR_TABLE_MUTABLE, HR_INT64, HR_INT64, {0}, {0}};
    hr_table *table;
    ASSERT_OK(hr_table_new(small, &type, NULL, &table));
    hr_tensor key = hr_tensor_of_int64(0);
    hr_status status;
    while (!(status = hr_table_insert(table, &key, &key)))
        key.inside.int64++;
    ASSERT_FAILS(status, HR_RESOURCE_EXHAUSTED, "do not fit");
    ck_assert_int_eq(hr_table_size(table), key.inside.int64);
    hr_object_unref(&table->object);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, threads_change_one_table);
    tcase_add_test(tests, a_table_stays_under_the_memory_limit);
}
