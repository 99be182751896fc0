/* Element types, numbered as in TensorFlow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    HR_INVALID_DTYPE = 0,
    HR_FLOAT32 = 1,
    HR_FLOAT64 = 2,
    HR_INT32 = 3,
    HR_UINT8 = 4,
    HR_INT16 = 5,
    HR_INT8 = 6,
    HR_STRING = 7, /* hr_string */
    HR_COMPLEX64 = 8,
    HR_INT64 = 9,
    HR_BOOL = 10, /* one byte, 0 or 1 */
    HR_BFLOAT16 = 14,
    HR_UINT16 = 17,
    HR_COMPLEX128 = 18,
    HR_FLOAT16 = 19,
    HR_RESOURCE = 20, /* hr_object *, or NULL for a handle from another process */
    HR_VARIANT = 21,  /* hr_object *, or NULL for an empty variant */
    HR_UINT32 = 22,
    HR_UINT64 = 23,
    HR_DTYPE_END,
} hr_dtype;

typedef enum {
    HR_KIND_NONE,
    HR_KIND_BOOL,
    HR_KIND_SIGNED,
    HR_KIND_UNSIGNED,
    HR_KIND_FLOAT,
    HR_KIND_COMPLEX,
    HR_KIND_REFERENCE, /* elements point at things that the tensor's owner keeps alive */
} hr_dtype_kind;

typedef struct {
    const char *name;
    size_t size;
    hr_dtype_kind kind;
} hr_dtype_info;

extern const hr_dtype_info hr_dtypes[HR_DTYPE_END];

/* HR_INVALID_DTYPE for a number that is no supported type. */
hr_dtype hr_dtype_from_number(int64_t number);

const char *hr_dtype_name(hr_dtype dtype);

static inline size_t hr_dtype_size(hr_dtype dtype) {
    return hr_dtypes[dtype].size;
}

static inline bool hr_dtype_is_integer(hr_dtype dtype) {
    return hr_dtypes[dtype].kind == HR_KIND_SIGNED || hr_dtypes[dtype].kind == HR_KIND_UNSIGNED;
}

static inline bool hr_dtype_is_reference(hr_dtype dtype) {
    return hr_dtypes[dtype].kind == HR_KIND_REFERENCE;
}
