#pragma once

#include "device/op.h"

/* The kernel of every op that falls back to TensorFlow. It adds datasets to what the device can
 * carry there and back. */
HR_MUST_USE hr_status hr_run_in_tensorflow(hr_op_call *call);
