/* One line on standard error for each event. Any thread. */
#pragma once

#include "common/status/status.h"

typedef enum {
    HR_LOG_INFO,
    HR_LOG_WARNING,
    HR_LOG_ERROR,
} hr_log_level;

/* Control characters are escaped, so users' text cannot forge a line. */
HR_PRINTF(2) void hr_log(hr_log_level level, const char *format, ...);

/* Consumes a status that nobody can be told about; logs "<context>: <message>" unless it is OK. */
void hr_log_failure(hr_status status, const char *context);
