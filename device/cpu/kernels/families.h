/* The cpu device's ops. Families are listed by name, so that static linking cannot drop one. */
#pragma once

#include "device/op.h"

/* Tables that end in {0}, in a list that ends in NULL. */
extern const hr_op_def *const hr_cpu_op_families[];
