#pragma once

#include <zlib.h>

#include "common/base/string.h"

typedef enum {
    HR_UNCOMPRESSED,
    HR_GZIP,
    HR_ZLIB,
} hr_file_compression;

/* How zlib is told which of its two wrappers to use. */
static inline int hr_zlib_window_bits(hr_file_compression compression) {
    return compression == HR_GZIP ? MAX_WBITS + 16 : MAX_WBITS;
}

/* False, with *out as it was, unless the name is "", "GZIP" or "ZLIB". */
static inline bool hr_file_compression_parse(hr_string name, hr_file_compression *out) {
    if (name.size == 0)
        *out = HR_UNCOMPRESSED;
    else if (hr_string_is(name, "GZIP"))
        *out = HR_GZIP;
    else if (hr_string_is(name, "ZLIB"))
        *out = HR_ZLIB;
    else
        return false;
    return true;
}
