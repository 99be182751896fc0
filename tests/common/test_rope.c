#include "common/random/philox.h"
#include "common/wire/rope.h"
#include "tests/common/pooled.h"

static void assert_holds(const hr_rope *rope, const void *expected, size_t size) {
    ck_assert_uint_eq(rope->size, size);
    HR_AUTO_FREE char *flat = malloc(size);
    hr_rope_flatten(rope, flat);
    ck_assert(memcmp(flat, expected, size) == 0);
}

START_TEST(small_parts_merge_and_large_ones_stay_in_place) {
    HR_AUTO(hr_block) *block = NULL;
    ASSERT_OK(hr_block_new(memory, HR_MIB, &block));
    HR_SCOPED(hr_rope) rope = {.memory = memory};
    hr_rope_append_int_field(&rope, 1, 300);
    hr_rope_begin_field(&rope, 16, 2);
    hr_rope_refer(&rope, "hi", 2, &block->object);
    assert_holds(&rope, "\x08\xac\x02\x82\x01\x02hi", 8);
    hr_rope_refer(&rope, block->data, block->size, &block->object);
    ASSERT_OK(hr_rope_finish(&rope));
    ck_assert_uint_eq(rope.piece_count, 2);
    ck_assert_ptr_eq(hr_rope_pieces(&rope)[1].data, block->data);
    ck_assert_uint_eq(block->object.references, 2);
}
END_TEST

START_TEST(agrees_with_flat_text) {
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    HR_AUTO(hr_block) *block = NULL;
    ASSERT_OK(hr_block_new(memory, 32 * HR_KIB, &block));
    for (size_t i = 0; i < block->size; i++)
        block->data[i] = (char)hr_random_next(&random);
    HR_SCOPED(hr_rope) rope = {.memory = memory};
    HR_SCOPED(hr_text) text = {0};
    for (int i = 0; i < 1000; i++) {
        size_t size = hr_random_next(&random) % (1U << i % 15);
        hr_rope_refer(&rope, block->data + i, size, i % 4 ? &block->object : NULL);
        hr_text_append(&text, block->data + i, size);
    }
    hr_block_unref(HR_MOVE(block));
    ASSERT_OK(hr_rope_finish(&rope));
    assert_holds(&rope, text.data, text.size);
}
END_TEST

START_TEST(a_lack_of_memory_shows_at_the_end) {
    HR_AUTO(hr_memory) *small = NULL;
    ASSERT_OK(hr_memory_new(HR_KIB, &small));
    HR_SCOPED(hr_rope) rope = {.memory = small};
    for (int i = 0; i < 1000; i++)
        hr_rope_append_varint(&rope, UINT64_MAX);
    ASSERT_FAILS(hr_rope_finish(&rope), HR_RESOURCE_EXHAUSTED, "do not fit");
    hr_rope_clear(&rope);
    hr_rope_append(&rope, "again", 5);
    ASSERT_OK(hr_rope_finish(&rope));
    assert_holds(&rope, "again", 5);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, small_parts_merge_and_large_ones_stay_in_place);
    tcase_add_test(tests, agrees_with_flat_text);
    tcase_add_test(tests, a_lack_of_memory_shows_at_the_end);
}
