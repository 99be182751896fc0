/* The records of one call, and the way to parse any one of them as an Example. */
#pragma once

#include "device/cpu/kernels/parse/example_spec.h"

/* Where one feature goes. Writing a row again replaces it. */
typedef struct {
    union {
        char *values;           /* a fixed feature: its output */
        hr_example_list *lists; /* any other: one for each row, as the output has no size yet */
    };
    hr_string found; /* in the record at hand; empty between records */
} hr_example_column;

typedef struct {
    const hr_example_spec *spec;
    const hr_tensor *const *defaults; /* for each dense feature; they fit it */
    hr_example_column *columns;       /* for each feature */
    const hr_string *records;
    const hr_string *names; /* for messages; may be NULL */
    int64_t rows;
    bool scalar; /* the outputs have no dimension for the rows */
} hr_example_batch;

enum {
    HR_LIST_HEADER = 4 /* of a short list: its tag and size, and those of its first field */
};

/* Whether the feature is one value, and `bytes` a short list of its dtype that has one field. */
static inline bool hr_example_is_short(const hr_feature *feature, hr_string bytes) {
    size_t size = bytes.size - HR_LIST_HEADER;
    return feature->kind == HR_FEATURE_FIXED && feature->stride == 1 && size < 0x7e &&
           hr_load32(bytes.data) == ((size_t)hr_example_list_tag(feature->dtype) | (size + 2) << 8 |
                                     HR_FIRST_FIELD << 16 | size << 24);
}

HR_MUST_USE hr_status hr_example_parse_row(const hr_example_batch *batch, int64_t row);

/* `bytes` is the serialised Feature, and empty if the record lacks it. */
HR_MUST_USE hr_status hr_example_store(const hr_example_batch *batch, const hr_feature *feature,
                                       int64_t row, hr_string bytes);

/* Consumes a failure, and returns it with the record in front. */
HR_FAILURE hr_status hr_example_blame_row(const hr_example_batch *batch, int64_t row,
                                          hr_status failure);

/* Returns INVALID_ARGUMENT about a feature of a row, unless the condition holds. */
#define HR_REQUIRE_OF_FEATURE(batch, feature, row, condition, format, ...)                         \
    do {                                                                                           \
        if (HR_UNLIKELY(!(condition)))                                                             \
            return hr_example_blame_row(batch, row,                                                \
                                        hr_error(HR_INVALID_ARGUMENT, "feature '%.*s' " format,    \
                                                 HR_STRING_ARGS((feature)->key), __VA_ARGS__));    \
    } while (0)

/* Counts the values in a serialised Feature that is not empty. */
HR_MUST_USE hr_status hr_example_open_list(const hr_example_batch *batch, const hr_feature *feature,
                                           int64_t row, hr_string bytes, hr_example_list *out);

/* Says that the feature's list in that row is malformed. */
HR_FAILURE hr_status hr_example_damaged(const hr_example_batch *batch, const hr_feature *feature,
                                        int64_t row);
