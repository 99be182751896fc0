/* The child's command line, from a worker's settings. Making it checks every path. */
#pragma once

#include "common/base/alloc.h"
#include "proto/config.pb-c.h"

/* It owns its words, and the last is NULL. All zeroes is empty. */
typedef HR_VECTOR(char *) hr_tf_command;

/* INVALID_ARGUMENT for a bad setting. Clear *out even after a failure. */
HR_MUST_USE hr_status hr_tf_command_make(const Tf__WorkerConfig *config, hr_tf_command *out);
void hr_tf_command_clear(hr_tf_command *command);
