#include <errno.h>

#include "tests/testing.h"

static hr_status halve(int number) {
    HR_REQUIRE(number % 2 == 0, "%d is odd", number);
    return HR_OK;
}

static hr_status run_task(int number) {
    HR_TRY_CTX(halve(number), "task %d", 7);
    return HR_OK;
}

START_TEST(layers_add_what_they_know) {
    ck_assert_ptr_null(run_task(2));
    hr_status status = run_task(3);
    ck_assert_str_eq(hr_status_message(status), "task 7: 3 is odd");
    hr_status copy = hr_status_copy(status);
    ASSERT_FAILS(hr_recode(status, HR_DATA_LOSS), HR_DATA_LOSS, "task 7: 3 is odd");
    ASSERT_FAILS(copy, HR_INVALID_ARGUMENT, "task 7: 3 is odd");
}
END_TEST

START_TEST(success_has_a_code_and_no_message) {
    ck_assert_str_eq(hr_code_name(hr_status_code(HR_OK)), "OK");
    ck_assert_str_eq(hr_status_message(HR_OK), "");
    ck_assert_ptr_null(hr_status_copy(HR_OK));
    ck_assert_str_eq(hr_code_name((hr_code)99), "UNKNOWN");
}
END_TEST

START_TEST(system_errors_get_tensorflows_codes) {
    ASSERT_FAILS(hr_error_from_errno(ENOENT, "%s", "a%sb"), HR_NOT_FOUND, "a%sb: No such file");
    ASSERT_FAILS(hr_error_from_errno(EACCES, "a"), HR_PERMISSION_DENIED, "a: ");
    ASSERT_FAILS(hr_error_from_errno(-1, "a"), HR_UNKNOWN, "a: ");
}
END_TEST

START_TEST(running_out_of_memory_can_be_reported_again_and_again) {
    ASSERT_FAILS(hr_annotate(hr_out_of_memory(), "a"), HR_RESOURCE_EXHAUSTED, "a: out of memory");
    ASSERT_FAILS(hr_recode(hr_out_of_memory(), HR_ABORTED), HR_RESOURCE_EXHAUSTED, "out of memory");
    ASSERT_FAILS(hr_out_of_memory(), HR_RESOURCE_EXHAUSTED, "out of memory");
}
END_TEST

START_TEST(a_message_is_always_utf8) {
    hr_status status = hr_error(HR_NOT_FOUND, "%s", "é\xe9 \xed\xa0\x80 \xc0\x80 😀\xe2\x82");
    ASSERT_FAILS(hr_annotate(status, "%.1s", "é"), HR_NOT_FOUND,
                 "\\xc3: é\\xe9 \\xed\\xa0\\x80 \\xc0\\x80 😀\\xe2\\x82");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, a_message_is_always_utf8);
    tcase_add_test(tests, layers_add_what_they_know);
    tcase_add_test(tests, success_has_a_code_and_no_message);
    tcase_add_test(tests, system_errors_get_tensorflows_codes);
    tcase_add_test(tests, running_out_of_memory_can_be_reported_again_and_again);
}
