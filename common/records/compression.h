/* How a file of records is compressed. */
#pragma once

#include <zlib.h>

#include "common/base/string.h"

typedef enum {
    HR_UNCOMPRESSED,
    HR_GZIP,
    HR_ZLIB,
    HR_SNAPPY, /* a run of raw blocks, each after its size as 4 big-endian bytes */
} hr_file_compression;

/* From TensorFlow's names. */
HR_MUST_USE static inline hr_status hr_file_compression_parse(hr_string name,
                                                              hr_file_compression *out) {
    bool is_gzip = hr_string_is(name, "GZIP"), is_zlib = hr_string_is(name, "ZLIB");
    HR_REQUIRE(is_gzip || is_zlib || name.size == 0,
               "Unsupported compression_type '%.*s': use '', 'GZIP' or 'ZLIB'",
               HR_STRING_ARGS(name));
    *out = is_gzip ? HR_GZIP : is_zlib ? HR_ZLIB : HR_UNCOMPRESSED;
    return HR_OK;
}

/* TFRecords may also be "SNAPPY" and, as in TensorFlow, an unknown name means no compression. */
static inline hr_file_compression hr_tfrecord_compression(hr_string name) {
    hr_file_compression compression = hr_string_is(name, "SNAPPY") ? HR_SNAPPY : HR_UNCOMPRESSED;
    hr_status_free(hr_file_compression_parse(name, &compression));
    return compression;
}

/* How zlib is told which of its two wrappers to use. */
static inline int hr_zlib_window_bits(hr_file_compression compression) {
    return compression == HR_GZIP ? MAX_WBITS + 16 : MAX_WBITS;
}
