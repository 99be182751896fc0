/* The cpu device: TensorFlow's functions, on our kernels. */
#pragma once

#include "device/client.h"

HR_MUST_USE hr_status hr_cpu_client_new(hr_client **out);
