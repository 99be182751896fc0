/* Arithmetic sequences of int32, int64 or any float. */
#pragma once

#include "device/op.h"

typedef struct {
    hr_dtype dtype;
    int64_t count;
    bool backwards; /* the steps lead away from the limit, so it is empty */
    union {
        int64_t integer;
        double real;
    } start, delta;
} hr_range;

/* `bounds` are the start, the limit and the delta. Takes element `index` of each, or its only one
 * if it is a scalar. */
HR_MUST_USE hr_status hr_range_measure(const hr_tensor *const *bounds, int64_t index,
                                       hr_range *out);

/* Writes range->count elements. Each float is start + i * delta, or with `by_sums` the one before
 * it plus delta, which rounds differently. TensorFlow has ops of both kinds. */
void hr_range_write(const hr_range *range, bool by_sums, void *to);
