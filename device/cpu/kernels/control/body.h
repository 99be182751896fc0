/* The functions that control flow runs. */
#pragma once

#include "device/op.h"

/* Compiles a function for a node, which takes on its flags. */
HR_MUST_USE hr_status hr_body_compile(hr_op_setup *setup, const hr_function *function,
                                      size_t argument_count, size_t result_count,
                                      hr_executable **out);

/* A scalar is true unless it is zero or the empty string; anything else, unless it is empty. */
HR_MUST_USE hr_status hr_condition_holds(const hr_tensor *condition, bool *out);
