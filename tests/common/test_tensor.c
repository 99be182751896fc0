#include "common/tensor/tensor.h"
#include "tests/common/pooled.h"

static hr_tensor counting(const hr_shape *shape) {
    hr_tensor tensor = {0};
    ASSERT_OK(hr_tensor_new(memory, HR_INT64, shape, &tensor));
    for (int64_t i = 0; i < tensor.count; i++)
        ((int64_t *)hr_tensor_mutable(&tensor))[i] = i;
    return tensor;
}

START_TEST(impossible_shapes_are_refused) {
    hr_tensor tensor;
    int64_t huge = INT64_C(1) << 40;
    ASSERT_FAILS(hr_tensor_new(memory, HR_INT8, HR_SHAPE(2, -1), &tensor), HR_INVALID_ARGUMENT,
                 "negative");
    ASSERT_FAILS(hr_tensor_new(memory, HR_INT8, HR_SHAPE(huge, 0, huge), &tensor),
                 HR_INVALID_ARGUMENT, "too large");
    ASSERT_FAILS(hr_tensor_new(memory, HR_INT8, HR_SHAPE(huge), &tensor), HR_RESOURCE_EXHAUSTED,
                 "do not fit");
    ASSERT_FAILS(hr_tensor_new(memory, HR_INVALID_DTYPE, HR_SCALAR, &tensor), HR_INVALID_ARGUMENT,
                 "dtype");
    hr_shape full = {.rank = HR_MAX_RANK};
    ASSERT_FAILS(hr_shape_append(&full, 1), HR_UNIMPLEMENTED, "dimensions");
}
END_TEST

START_TEST(partial_shapes) {
    const hr_shape unknown = {.rank = HR_UNKNOWN_SIZE};
    ck_assert_str_eq(hr_shape_text(HR_SHAPE(2, -1, 3)).chars, "[2,?,3]");
    ck_assert(hr_shape_compatible(HR_SHAPE(2, -1), HR_SHAPE(-1, 3)));
    ck_assert(hr_shape_compatible(&unknown, HR_SCALAR));
    ck_assert(!hr_shape_compatible(HR_SHAPE(2, -1), HR_SHAPE(3, 3)));
    ck_assert(!hr_shape_compatible(HR_SHAPE(-1), HR_SCALAR));
    ck_assert(hr_shape_is_known(HR_SCALAR) && !hr_shape_is_known(&unknown));
    hr_shape longest = {.rank = HR_MAX_RANK};
    for (int axis = 0; axis < HR_MAX_RANK; axis++)
        longest.dims[axis] = INT64_MIN;
    ck_assert_uint_eq(strlen(hr_shape_text(&longest).chars), HR_MAX_RANK * 21 + 1);
}
END_TEST

START_TEST(small_tensors_need_no_memory) {
    HR_SCOPED(hr_tensor) pair = counting(HR_SHAPE(2));
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
    hr_tensor moved;
    hr_tensor_move(&moved, &pair);
    ck_assert_int_eq(hr_tensor_int_at(&moved, 1), 1);
    ck_assert_int_eq(pair.dtype, HR_INVALID_DTYPE);
}
END_TEST

START_TEST(views_share_their_data_and_stay_inside_it) {
    HR_SCOPED(hr_tensor) whole = counting(HR_SHAPE(4, 5));
    HR_SCOPED(hr_tensor) row = {0};
    hr_tensor none;
    ASSERT_FAILS(hr_tensor_row(&whole, 4, &none), HR_INVALID_ARGUMENT, "no row 4");
    ASSERT_FAILS(hr_tensor_view(&whole, 16, HR_SHAPE(5), &none), HR_INVALID_ARGUMENT, "no part");
    ASSERT_FAILS(hr_tensor_view(&whole, -1, HR_SCALAR, &none), HR_INVALID_ARGUMENT, "no part");
    ASSERT_OK(hr_tensor_row(&whole, 3, &row));
    ck_assert_ptr_eq(hr_tensor_data(&row), (const int64_t *)hr_tensor_data(&whole) + 15);
    ck_assert(!hr_tensor_is_exclusive(&row));
    hr_tensor_clear(&whole);
    ck_assert(hr_tensor_is_exclusive(&row));
    ck_assert_int_eq(hr_tensor_int_at(&row, 4), 19);
}
END_TEST

START_TEST(copied_strings_outlive_their_source) {
    HR_SCOPED(hr_tensor) source = {0};
    HR_SCOPED(hr_tensor) copy = {0};
    HR_SCOPED(hr_tensor) element = {0};
    ASSERT_OK(hr_tensor_copy_string(memory, hr_string_of("water"), &source));
    ASSERT_OK(hr_tensor_new(memory, HR_STRING, HR_SHAPE(2), &copy));
    memcpy(hr_tensor_mutable(&copy), hr_tensor_data(&source), sizeof(hr_string));
    ASSERT_OK(hr_tensor_keep(&copy, &source));
    ASSERT_OK(hr_tensor_set_string(&copy, 1, hr_string_of("wheel")));
    ck_assert_uint_eq(hr_tensor_payload(&copy), 2 * sizeof(hr_string) + 10);
    ASSERT_OK(hr_tensor_row(&copy, 0, &element));
    hr_tensor_clear(&source);
    hr_tensor_clear(&copy);
    hr_string string;
    ASSERT_OK(hr_tensor_get_string(&element, "it", &string));
    ck_assert(hr_string_is(string, "water"));
}
END_TEST

START_TEST(compacting_lets_go_of_a_large_block) {
    HR_SCOPED(hr_tensor) whole = counting(HR_SHAPE(1000, 10));
    const void *data = hr_tensor_data(&whole);
    ASSERT_OK(hr_tensor_compact(memory, &whole));
    ck_assert_ptr_eq(hr_tensor_data(&whole), data);

    HR_SCOPED(hr_tensor) row = {0};
    HR_SCOPED(hr_tensor) string = hr_tensor_of_string((hr_string){data, 9}, whole.owner);
    ASSERT_OK(hr_tensor_row(&whole, 7, &row));
    hr_tensor_clear(&whole);
    ASSERT_OK(hr_tensor_compact(memory, &row));
    ASSERT_OK(hr_tensor_compact(memory, &string));
    ck_assert_uint_lt(hr_memory_in_use(memory), HR_KIB);
    ck_assert_int_eq(hr_tensor_int_at(&row, 9), 79);
    ck_assert_mem_eq(string.inside.string.data, "\0\0\0\0\0\0\0\0\1", 9);
}
END_TEST

START_TEST(getters_name_what_is_wrong) {
    HR_SCOPED(hr_tensor) vector = counting(HR_SHAPE(3));
    hr_tensor small = hr_tensor_scalar(HR_INT8, &(int8_t){-5});
    int64_t number;
    hr_shape shape;
    hr_object *object;
    ASSERT_OK(hr_tensor_get_int(&small, "n", &number));
    ck_assert_int_eq(number, -5);
    ASSERT_OK(hr_tensor_get_shape(&vector, "n", &shape));
    ck_assert(hr_shape_equal(&shape, HR_SHAPE(0, 1, 2)));
    ASSERT_FAILS(hr_tensor_get_int(&vector, "n", &number), HR_INVALID_ARGUMENT,
                 "n must be a scalar integer, but is int64 of shape [3]");
    ASSERT_FAILS(hr_tensor_expect(&vector, "n", HR_INT64, 2), HR_INVALID_ARGUMENT, "rank 2");
    ASSERT_FAILS(hr_tensor_get_object(&small, "n", &hr_block_type, &object), HR_INVALID_ARGUMENT,
                 "n is not a block");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, impossible_shapes_are_refused);
    tcase_add_test(tests, partial_shapes);
    tcase_add_test(tests, small_tensors_need_no_memory);
    tcase_add_test(tests, views_share_their_data_and_stay_inside_it);
    tcase_add_test(tests, copied_strings_outlive_their_source);
    tcase_add_test(tests, compacting_lets_go_of_a_large_block);
    tcase_add_test(tests, getters_name_what_is_wrong);
}
