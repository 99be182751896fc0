#include "common/memory/block.h"
#include "tests/common/pooled.h"

static hr_block *new_block(size_t size) {
    hr_block *block = NULL;
    ASSERT_OK(hr_block_new(memory, size, &block));
    return block;
}

START_TEST(an_absurd_size_fails) {
    hr_block *block;
    ASSERT_FAILS(hr_block_new(memory, SIZE_MAX - 8, &block), HR_RESOURCE_EXHAUSTED, "do not fit");
}
END_TEST

START_TEST(keeping_holds_one_reference) {
    HR_AUTO(hr_block) *kept = new_block(1000);
    hr_block *keeper = new_block(0);
    for (int i = 0; i < 100; i++) {
        ASSERT_OK(hr_block_keep(keeper, &kept->object));
        ASSERT_OK(hr_block_keep(keeper, &keeper->object));
        ASSERT_OK(hr_block_keep(keeper, NULL));
    }
    ck_assert_uint_eq(kept->object.references, 2);
    ck_assert_uint_eq(hr_block_footprint(keeper, SIZE_MAX), 2 * sizeof(hr_block) + 1000);
    hr_block_unref(keeper);
    ck_assert(hr_object_is_exclusive(&kept->object));
}
END_TEST

START_TEST(a_chain_of_keepers_stays_short) {
    hr_block *first = new_block(100), *last = first;
    memset(first->data, 'x', 100);
    for (int i = 0; i < 1000; i++) {
        hr_block *next = new_block(1000);
        ASSERT_OK(hr_block_keep(next, &last->object));
        hr_block_unref(last);
        last = next;
    }
    ck_assert_int_eq(first->data[99], 'x');
    ck_assert_uint_lt(hr_memory_in_use(memory), 20 * HR_KIB);
    hr_block_unref(last);
}
END_TEST

START_TEST(extensions_do_not_overlap) {
    HR_AUTO(hr_block) *block = new_block(0);
    char *parts[600];
    size_t sizes[HR_COUNT_OF(parts)];
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++) {
        sizes[i] = i % 100 == 99 ? 70 * HR_KIB : i % 37;
        ASSERT_OK(hr_block_extend(block, sizes[i], &parts[i]));
        memset(parts[i], (int)(i % 128), sizes[i]);
    }
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
        ck_assert(sizes[i] == 0 ||
                  (parts[i][0] == (char)(i % 128) && parts[i][sizes[i] - 1] == parts[i][0]));
    ck_assert_uint_lt(block->kept_count, 30);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, an_absurd_size_fails);
    tcase_add_test(tests, keeping_holds_one_reference);
    tcase_add_test(tests, a_chain_of_keepers_stays_short);
    tcase_add_test(tests, extensions_do_not_overlap);
}
