/* Row splits: row i of a ragged dimension has the items [splits[i], splits[i + 1]). */
#pragma once

#include "device/cpu/kernels/array/elements.h"

/* Checks that they are a vector that starts at 0 and never falls, and gives where it ends. */
HR_MUST_USE hr_status hr_splits_check(const hr_tensor *splits, int64_t *item_count);
