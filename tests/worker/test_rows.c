#include "tests/testing.h"
#include "worker/datasets/rows.h"

enum {
    BATCH = 4,
    WIDTH = 500
};

static hr_tensor filled(hr_memory *memory, int64_t width, int32_t value) {
    hr_tensor tensor;
    ASSERT_OK(hr_tensor_new(memory, HR_INT32, HR_SHAPE(width), &tensor));
    for (int64_t i = 0; i < width; i++)
        ((int32_t *)hr_tensor_mutable(&tensor))[i] = value;
    return tensor;
}

static void learn(hr_rows *rows, int64_t width) {
    HR_SCOPED(hr_chunk) chunk = {.arity = 1};
    ASSERT_OK(hr_chunk_reserve(&chunk, 1));
    hr_chunk_begin(&chunk)->tensors[0] = filled(rows->memory, width, 0);
    hr_chunk_commit(&chunk);
    hr_rows_learn(rows, hr_chunk_at(&chunk, 0));
}

START_TEST(results_come_to_lie_side_by_side_in_each_batch) {
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 24, &memory));
    hr_rows rows;
    ASSERT_OK(hr_rows_init(&rows, memory, 1, BATCH));
    learn(&rows, WIDTH);
    hr_tensor results[2 * BATCH];
    for (int32_t i = 0; i < 2 * BATCH; i++) {
        HR_SCOPED(hr_tensor) place = {0};
        hr_rows_assign(&rows, &place);
        results[i] = filled(memory, WIDTH, i);
        hr_row_settle(&results[i], &place);
    }
    for (int32_t i = 0; i < 2 * BATCH; i++) {
        const int32_t *batch = hr_tensor_data(&results[i - i % BATCH]);
        ck_assert_ptr_eq(hr_tensor_data(&results[i]), batch + i % BATCH * WIDTH);
        ck_assert_int_eq(hr_tensor_int_at(&results[i], WIDTH - 1), i);
    }
    ck_assert_ptr_ne(results[0].owner, results[BATCH].owner);
    hr_tensors_clear(results, 2 * BATCH);
    hr_rows_clear(&rows);
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
}
END_TEST

START_TEST(a_wrong_guess_leaves_the_result_alone) {
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 24, &memory));
    HR_SCOPED(hr_rows) rows;
    ASSERT_OK(hr_rows_init(&rows, memory, 1, BATCH));
    learn(&rows, WIDTH);
    HR_SCOPED(hr_tensor) place = {0};
    HR_SCOPED(hr_tensor) result = filled(memory, WIDTH + 1, 7);
    hr_rows_assign(&rows, &place);
    hr_row_settle(&result, &place);
    ck_assert_ptr_ne(result.owner, place.owner);

    /* The batch that was begun has no room for rows of the new size. */
    learn(&rows, WIDTH + 1);
    HR_SCOPED(hr_tensor) second_place = {0};
    hr_rows_assign(&rows, &second_place);
    ck_assert_int_eq(second_place.dtype, HR_INVALID_DTYPE);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, results_come_to_lie_side_by_side_in_each_batch);
    tcase_add_test(tests, a_wrong_guess_leaves_the_result_alone);
}
