/* Making statuses and passing them up. Each layer adds what it knows; the edge logs once. */
#pragma once

#include "headrace/status.h"

#define HR_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define HR_FAILURE HR_MUST_USE __attribute__((returns_nonnull, cold))

HR_FAILURE HR_PRINTF(2) hr_status hr_error(hr_code code, const char *format, ...);

/* "<message>: <strerror>", under the code that TensorFlow gives this errno. */
HR_FAILURE HR_PRINTF(2) hr_status hr_error_from_errno(int number, const char *format, ...);

/* Needs no memory itself. */
HR_FAILURE hr_status hr_out_of_memory(void);

/* Consumes a failure and returns it with "<context>: " in front. */
HR_FAILURE HR_PRINTF(2) hr_status hr_annotate(hr_status failure, const char *format, ...);

/* Consumes a failure and returns its message under another code. */
HR_FAILURE hr_status hr_recode(hr_status failure, hr_code code);

HR_MUST_USE hr_status hr_status_copy(hr_status status);

/* "NOT_FOUND", for example. */
const char *hr_code_name(hr_code code);

#define HR_TRY(expression)                                                                         \
    do {                                                                                           \
        hr_status hr_try_status = (expression);                                                    \
        if (__builtin_expect(hr_try_status != HR_OK, 0))                                           \
            return hr_try_status;                                                                  \
    } while (0)

/* HR_TRY that says, printf-style, what was being done. */
#define HR_TRY_CTX(expression, ...)                                                                \
    do {                                                                                           \
        hr_status hr_try_status = (expression);                                                    \
        if (__builtin_expect(hr_try_status != HR_OK, 0))                                           \
            return hr_annotate(hr_try_status, __VA_ARGS__);                                        \
    } while (0)

/* Returns INVALID_ARGUMENT with a printf-style message unless the condition holds. */
#define HR_REQUIRE(condition, ...)                                                                 \
    do {                                                                                           \
        if (__builtin_expect(!(condition), 0))                                                     \
            return hr_error(HR_INVALID_ARGUMENT, __VA_ARGS__);                                     \
    } while (0)
