#include "device/cpu/kernels/parse/short_entry.h"

enum {
    BEFORE_KEY = 4,
    AFTER_KEY = 6,
};

bool hr_short_entry_describe(hr_string key, hr_dtype dtype, hr_short_entry *out) {
    size_t size = BEFORE_KEY + key.size + AFTER_KEY;
    if (size > HR_SHORT_MAX_HEADER)
        return false;
    *out = (hr_short_entry){
        .dtype = dtype,
        .header_size = size,
        .base = {HR_FIRST_FIELD, (char)(size - 2), HR_FIRST_FIELD, (char)key.size},
        .growth = {0, 1},
    };
    hr_copy_bytes(out->base + BEFORE_KEY, key.data, key.size);
    memcpy(out->base + size - AFTER_KEY,
           (char[]){HR_SECOND_FIELD, 4, hr_example_list_tag(dtype), 2, HR_FIRST_FIELD, 0},
           AFTER_KEY);
    memcpy(out->growth + size - AFTER_KEY, (char[]){0, 1, 0, 1, 0, 1}, AFTER_KEY);
    return true;
}

/* No byte carries into the next, as every size is under 128. */
static inline uint64_t mismatch(const hr_short_entry *expected, const char *entry, size_t offset,
                                size_t value_size) {
    return hr_load64(entry + offset) ^
           (hr_load64(expected->base + offset) + value_size * hr_load64(expected->growth + offset));
}

bool hr_short_take_one(const hr_short_entry *expected, void *values, hr_lane *lane) {
    const char *entry = lane->entries.at;
    size_t header_size = expected->header_size, left = hr_reader_left(&lane->entries);
    if (left < header_size)
        return false;
    hr_string value = {entry + header_size, (uint8_t)entry[header_size - 1]};
    uint64_t wrong = mismatch(expected, entry, header_size - 8, value.size);
    for (size_t offset = 0; offset + 8 < header_size; offset += 8)
        wrong |= mismatch(expected, entry, offset, value.size);
    if (wrong || header_size + value.size > HR_MIN(left, HR_SHORT_MAX_ENTRY))
        return false;
    lane->entries.at = value.data + value.size;
    return hr_short_store(expected->dtype, value, values, lane->row);
}

void hr_short_take_c(const hr_short_entry *expected, void *values, hr_lanes *lanes) {
    for (size_t i = 0; i < lanes->count;) {
        if (hr_short_take_one(expected, values, &lanes->items[i]))
            i++;
        else
            lanes->items[i] = lanes->items[--lanes->count];
    }
}

hr_short_take_fn *hr_short_take_for(HR_UNUSED hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_AVX2)
        return hr_short_take_avx2;
#endif
    return hr_short_take_c;
}
