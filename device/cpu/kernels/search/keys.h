/* Numbers of any dtype as unsigned keys that compare as they do, so that sorting and searching are
 * written once. */
#pragma once

#include "device/cpu/kernels/math/numeric.h"

/* A NaN's key, above all others. Both zeroes have one key. */
#define HR_NAN_KEY UINT64_MAX

/* For real numbers and bool. *out is uint64, in the shape of `values`. */
HR_MUST_USE hr_status hr_order_keys(const hr_op_call *call, const hr_tensor *values,
                                    hr_tensor *out);

typedef struct {
    uint64_t key; /* for the sort alone */
    int64_t index;
} hr_ranked;

/* Gives the `wanted` least of `count` keys in order, or the greatest. Equal keys stay in their
 * order. `space` has room for twice `count`, and holds the result. */
const hr_ranked *hr_rank_keys(const uint64_t *keys, int64_t count, int64_t wanted, bool greatest,
                              hr_ranked *space);

/* A tensor that owns such a space. */
HR_MUST_USE static inline hr_status hr_ranking_space(const hr_op_call *call, int64_t count,
                                                     hr_tensor *out) {
    return hr_op_scratch(call, HR_UINT8, HR_SHAPE(2, count, sizeof(hr_ranked)), out);
}
