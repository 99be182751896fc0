/* The commonest entry of an Example is one short value. With n the size of the value, it is
 *
 *     tag, size + n, tag, key's size, key, tag, 4 + n, tag, 2 + n, tag, n, value
 *
 * so once the key is known, one byte tells what the whole header must be. */
#pragma once

#include "common/base/unaligned.h"
#include "device/cpu/kernels/parse/example_wire.h"

enum {
    HR_SHORT_MAX_HEADER = 64,
    HR_SHORT_MAX_ENTRY = 2 + 0x7f, /* its size takes one byte */
    HR_MAX_LANES = 32,
};

/* Byte i of the header is base[i] + n * growth[i]. Both are 0 after it. */
typedef struct {
    hr_dtype dtype;
    size_t header_size;
    char base[HR_SHORT_MAX_HEADER], growth[HR_SHORT_MAX_HEADER];
} hr_short_entry;

/* False if the key is too long. */
bool hr_short_entry_describe(hr_string key, hr_dtype dtype, hr_short_entry *out);

/* Records that are read side by side. */

typedef struct {
    hr_reader entries;
    int64_t row;
} hr_lane;

typedef struct {
    hr_lane items[HR_MAX_LANES];
    size_t count;
} hr_lanes;

/* Takes the entry from each lane into that lane's row of `values`. A lane that has something else
 * next is dropped, and its row may hold anything. Reads nothing outside the lanes. */
typedef void hr_short_take_fn(const hr_short_entry *expected, void *values, hr_lanes *lanes);

hr_short_take_fn hr_short_take_c, hr_short_take_avx2;
hr_short_take_fn *hr_short_take_for(hr_simd_level level);

/* The same for one lane, which is to be dropped if it returns false. */
bool hr_short_take_one(const hr_short_entry *expected, void *values, hr_lane *lane);

/* For a varint that fills the `size` bytes before `end`. The 8 bytes before `end` can be read. */
static inline bool hr_short_read_varint(const char *end, size_t size, int64_t *out) {
    if (HR_UNLIKELY(size - 1 >= 8)) {
        const char *at = end - size;
        return hr_varint_read(&at, end, (uint64_t *)out) && at == end;
    }
    unsigned spare = (unsigned)(-8 * size) & 63;
    uint64_t word = hr_load64(end - 8) >> spare, more = word & 0x8080808080808080;
    /* The gaps close between pairs, then fours, then all eight. */
    word ^= more;
    word -= (word & 0xff00ff00ff00ff00) >> 1;
    word = (word & 0x0000ffff0000ffff) | (word & 0xffff0000ffff0000) >> 2;
    *out = (int64_t)((word & 0xffffffff) | (word >> 32) << 28);
    return more == (uint64_t)0x0080808080808080 >> spare;
}

/* False unless `value`, which follows the headers of an entry, is exactly one value. */
static inline bool hr_short_store(hr_dtype dtype, hr_string value, void *values, int64_t row) {
    if (dtype == HR_INT64)
        return hr_short_read_varint(value.data + value.size, value.size, (int64_t *)values + row);
    if (dtype == HR_STRING) {
        ((hr_string *)values)[row] = value;
        return true;
    }
    if (value.size != sizeof(float))
        return false;
    memcpy((float *)values + row, value.data, sizeof(float));
    return true;
}
