/* A program's configs, from its flags, its HEADRACE_* variables and its files, in that rank. */
#pragma once

#include "common/config/config.h"

typedef struct {
    enum {
        HR_RUN,
        HR_SHOW_HELP,
        HR_SHOW_MARKDOWN,
        HR_SHOW_VERSION,
    } action;
    /* With HR_RUN, those of the program's roles. They are neither checked nor filled in yet. */
    Tf__DispatcherConfig *dispatcher;
    Tf__WorkerConfig *worker;
} hr_command_line;

/* `arguments` follow the program's name, and end in NULL. Clear *out even after a failure. */
HR_MUST_USE hr_status hr_command_line_parse(hr_roles program, char *const *arguments,
                                            hr_command_line *out);
void hr_command_line_clear(hr_command_line *line);
