#pragma once

#include "worker/engine/dataset_op.h"

/* The kernel of a cache op whose file name, input 1, is not empty. */
HR_MUST_USE hr_status hr_make_file_cache(hr_op_call *call);
