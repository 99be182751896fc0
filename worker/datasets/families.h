/* The ops that a worker adds to its device's. */
#pragma once

#include "device/op.h"

/* Tables that end in {0}, in a list that ends in NULL. */
extern const hr_op_def *const hr_dataset_op_families[];
