/* What all unit tests share. Each test file defines hr_add_tests, and is a program of its own. */
#pragma once

#include <check.h>

#include "common/status/status.h"

void hr_add_tests(TCase *tests);

/* Both consume the status. */
#define ASSERT_OK(expression) hr_assert_status(expression, HR_CODE_OK, "", __FILE__, __LINE__)
#define ASSERT_FAILS(expression, code, fragment)                                                   \
    hr_assert_status(expression, code, fragment, __FILE__, __LINE__)

void hr_assert_status(hr_status status, hr_code code, const char *fragment, const char *file,
                      int line);
