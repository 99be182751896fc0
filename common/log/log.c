#include "common/log/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "common/system/clock.h"

enum {
    MAX_MESSAGE = 2048
};

void hr_log(hr_log_level level, const char *format, ...) {
    static const char *const level_names[] = {"info", "warning", "error"};
    char message[MAX_MESSAGE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    char escaped[4 * MAX_MESSAGE], *end = escaped;
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            end += snprintf(end, 5, "\\x%02x", *at);
        else
            *end++ = (char)*at;
    }
    *end = '\0';

    int64_t now = hr_wall_time();
    time_t seconds = now / HR_SECOND;
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &parts));
    fprintf(stderr, "%s.%03dZ %s: %s\n", stamp, (int)(now % HR_SECOND / HR_MILLISECOND),
            level_names[level], escaped);
}

void hr_log_failure(hr_status status, const char *context) {
    if (status)
        hr_log(HR_LOG_WARNING, "%s: %s", context, hr_status_message(status));
    hr_status_free(status);
}
