#pragma once

#include "common/hash/crc32c.h"

/* Needs HR_SIMD_SSE42. */
hr_crc32c_function *hr_crc32c_sse42(void);
