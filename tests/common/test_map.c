#include "common/base/map.h"
#include "common/random/philox.h"
#include "tests/testing.h"

START_TEST(agrees_with_an_array_under_random_changes) {
    enum {
        KEYS = 300
    };
    int64_t keys[KEYS];
    bool present[KEYS] = {0};
    for (int i = 0; i < KEYS; i++)
        keys[i] = i;
    hr_map map = {0};
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    size_t count = 0;
    for (int step = 0; step < 20000; step++) {
        uint32_t i = hr_random_next(&random) % KEYS;
        hr_string key = hr_id_key(&keys[i]);
        ck_assert_ptr_eq(hr_map_get(&map, key), present[i] ? &keys[i] : NULL);
        if (present[i])
            ck_assert_ptr_eq(hr_map_remove(&map, key), &keys[i]);
        else
            ASSERT_OK(hr_map_put(&map, key, &keys[i]));
        present[i] = !present[i];
        count += present[i] ? 1 : -1;
        ck_assert_uint_eq(map.count, count);
    }
    for (size_t cursor = 0; hr_map_next(&map, &cursor);)
        count--;
    ck_assert_uint_eq(count, 0);
    hr_map_clear(&map);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, agrees_with_an_array_under_random_changes);
}
