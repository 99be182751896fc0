/* Reading UTF-8. */
#pragma once

#include <stdint.h>

#include "common/base/string.h"

#define HR_MAX_CODE_POINT 0x10ffff
#define HR_REPLACEMENT_CHARACTER 0xfffd

static inline bool hr_utf8_continues(char byte) {
    return (byte & 0xc0) == 0x80;
}

static inline bool hr_is_surrogate(int32_t code) {
    return code >= 0xd800 && code <= 0xdfff;
}

static inline size_t hr_utf8_size(int32_t code) {
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

static inline bool hr_is_ascii(hr_string text) {
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (uint8_t)text.data[i];
    return bits < 0x80;
}

bool hr_utf8_is_valid(hr_string text);

/* The size of the lead byte at `at` with its continuation bytes, or 0 if they are not all there.
 * It does not ask whether *code is in range, or whether a shorter form exists. */
static inline size_t hr_utf8_peek(const char *at, const char *end, int32_t *code) {
    uint8_t lead = (uint8_t)*at;
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t size = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    if (lead < 0xc2 || lead > 0xf4 || size > (size_t)(end - at))
        return 0;
    *code &= 0x7f >> size;
    for (size_t i = 1; i < size; i++) {
        if (!hr_utf8_continues(at[i]))
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    return size;
}

/* hr_utf8_peek for the shortest form of a code point, which may be a surrogate. */
static inline size_t hr_utf8_peek_exact(const char *at, const char *end, int32_t *code) {
    size_t size = hr_utf8_peek(at, end, code);
    return *code <= HR_MAX_CODE_POINT && size == hr_utf8_size(*code) ? size : 0;
}

/* Returns the end of what it wrote. */
static inline char *hr_utf8_write(char *at, int32_t code) {
    if (code < 0x80) {
        *at = (char)code;
        return at + 1;
    }
    size_t size = hr_utf8_size(code);
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        at[i] = (char)(0x80 | (code & 0x3f));
    *at = (char)(0xff00 >> size | code);
    return at + size;
}
