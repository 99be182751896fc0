/* Runs a compiled program. */
#pragma once

#include "device/cpu/program.h"

/* Takes the contents of a prepared program without gaps, or leaves them on failure. */
HR_MUST_USE hr_status hr_cpu_executable_new(hr_client *client, const hr_function *function,
                                            hr_program *program, hr_executable **out);
