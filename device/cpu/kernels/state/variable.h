/* Variables, for the kernels of other families. */
#pragma once

#include "device/op.h"

/* Calls `change` on the value of the variable behind a handle, under its lock. Readers may share
 * that value, so it is replaced rather than written to. */
HR_MUST_USE hr_status hr_variable_change(const hr_tensor *handle,
                                         hr_status (*change)(hr_tensor *value, void *context),
                                         void *context);
