/* Numbers from text, accepted and rounded as TensorFlow does it, whatever the locale. */
#pragma once

#include "common/base/string.h"
#include "common/tensor/dtype.h"

/* True of the integers and floats of 32 and 64 bits. */
static inline bool hr_can_parse_number(hr_dtype dtype) {
    return hr_dtype_size(dtype) >= 4 &&
           (hr_dtype_is_integer(dtype) || hr_dtypes[dtype].kind == HR_KIND_FLOAT);
}

/* White space around the number is allowed. An integer out of range is INVALID_ARGUMENT, like
 * anything malformed; a float becomes infinite. */
HR_MUST_USE hr_status hr_parse_number(hr_string text, hr_dtype dtype, void *out);
