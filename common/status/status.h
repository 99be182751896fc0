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

/* Clang's analyser ignores returns_nonnull, and would follow paths on which a failure is HR_OK. */
#if defined(__clang_analyzer__) && !defined(HR_DEFINES_STATUSES)
static inline hr_status hr_never_ok(hr_status failure) {
    if (!failure)
        __builtin_unreachable();
    return failure;
}
#define hr_error(...) hr_never_ok(hr_error(__VA_ARGS__))
#define hr_error_from_errno(...) hr_never_ok(hr_error_from_errno(__VA_ARGS__))
#define hr_out_of_memory() hr_never_ok(hr_out_of_memory())
#define hr_annotate(...) hr_never_ok(hr_annotate(__VA_ARGS__))
#define hr_recode(...) hr_never_ok(hr_recode(__VA_ARGS__))
#endif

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
