/* Variables, for the kernels of other families and for other devices. */
#pragma once

#include "device/op.h"

/* Calls `change` on the value of the variable behind a handle, under its lock. Readers may share
 * that value, so it is replaced rather than written to. */
HR_MUST_USE hr_status hr_variable_change(const hr_tensor *handle,
                                         hr_status (*change)(hr_tensor *value, void *context),
                                         void *context);

/* TensorFlow's name for a variable that is new on each run. */
#define HR_ANONYMOUS_VARIABLE "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

bool hr_is_variable(const hr_object *object);

/* Shares the value, which is "no tensor" until one is assigned. */
hr_tensor hr_variable_get(hr_object *object);

/* Takes a new reference. */
void hr_variable_set(hr_object *object, const hr_tensor *value);
