#pragma once

#include "worker/engine/dataset_op.h"

/* The kernel for any op whose first inputs are a dataset, a buffer size and two seeds. */
HR_MUST_USE hr_status hr_make_shuffle(hr_op_call *call);

bool hr_dataset_is_shuffle(const hr_dataset *dataset);
