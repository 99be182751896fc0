#include "device/cpu/kernels/search/keys.h"

#include "common/base/macros.h"
#include "common/base/unaligned.h"

#define SIGN (UINT64_C(1) << 63)
#define INFINITY_BITS (UINT64_C(0x7ff) << 52)

/* Up to this many are kept in order by insertion. */
#define FEW 48

hr_status hr_order_keys(const hr_op_call *call, const hr_tensor *values, hr_tensor *out) {
    HR_TRY(hr_expect_among(values, "the input", HR_REALS | HR_BOOLS));
    HR_TRY(hr_op_scratch(call, HR_UINT64, &values->shape, out));
    uint64_t *keys = hr_tensor_mutable(out);
    int64_t count = values->count;
    hr_dtype wide = hr_widest_dtype(values->dtype);
    hr_loops_cast(hr_best_loops(), values->dtype, hr_tensor_data(values), wide, keys,
                  (size_t)count);
    for (int64_t i = 0; wide == HR_INT64 && i < count; i++)
        keys[i] ^= SIGN;
    for (int64_t i = 0; wide == HR_FLOAT64 && i < count; i++) {
        uint64_t bits = hr_load64(&keys[i]), size = bits & ~SIGN;
        uint64_t key = bits & SIGN ? SIGN - size : SIGN + size;
        keys[i] = size > INFINITY_BITS ? HR_NAN_KEY : key;
    }
    return HR_OK;
}

static void keep_least(const uint64_t *keys, int64_t count, int64_t wanted, uint64_t flip,
                       hr_ranked *least) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[i] ^ flip;
        if (i >= wanted && key >= least[wanted - 1].key)
            continue;
        int64_t at = HR_MIN(i, wanted - 1);
        for (; at > 0 && key < least[at - 1].key; at--)
            least[at] = least[at - 1];
        least[at] = (hr_ranked){key, i};
    }
}

static void sort_by_byte(const hr_ranked *from, int64_t count, int shift, hr_ranked *to) {
    int64_t next[257] = {0};
    for (int64_t i = 0; i < count; i++)
        next[(from[i].key >> shift & 0xff) + 1]++;
    for (int byte = 1; byte < 256; byte++)
        next[byte] += next[byte - 1];
    for (int64_t i = 0; i < count; i++)
        to[next[from[i].key >> shift & 0xff]++] = from[i];
}

/* A radix sort of the distances from the least key. It passes over the bits that are never set,
 * which are most of those of a widened number. */
static const hr_ranked *sort_all(const uint64_t *keys, int64_t count, uint64_t flip,
                                 hr_ranked *space) {
    uint64_t least = UINT64_MAX, used = 0;
    for (int64_t i = 0; i < count; i++)
        least = HR_MIN(least, keys[i] ^ flip);
    hr_ranked *from = space, *to = space + count;
    for (int64_t i = 0; i < count; i++) {
        from[i] = (hr_ranked){(keys[i] ^ flip) - least, i};
        used |= from[i].key;
    }
    while (used) {
        int shift = __builtin_ctzll(used);
        used &= ~(UINT64_C(0xff) << shift);
        sort_by_byte(from, count, shift, to);
        hr_ranked *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

const hr_ranked *hr_rank_keys(const uint64_t *keys, int64_t count, int64_t wanted, bool greatest,
                              hr_ranked *space) {
    uint64_t flip = greatest ? UINT64_MAX : 0;
    if (wanted > FEW)
        return sort_all(keys, count, flip, space);
    if (wanted > 0)
        keep_least(keys, count, wanted, flip, space);
    return space;
}
