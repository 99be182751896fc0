/* Numbers from text, accepted and rounded as TensorFlow does it, whatever the locale. */
#pragma once

#include "common/base/string.h"
#include "common/tensor/dtype.h"

/* `dtype` is an integer or a float of 32 or 64 bits. White space around the number is allowed. An
 * integer out of range is INVALID_ARGUMENT, like anything malformed; a float becomes infinite. */
HR_MUST_USE hr_status hr_parse_number(hr_string text, hr_dtype dtype, void *out);
