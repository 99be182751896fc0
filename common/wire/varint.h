/* Protocol Buffers' varints and tags, for the hot paths that generated code would slow down. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HR_MAX_VARINT_SIZE 10

typedef enum {
    HR_WIRE_VARINT = 0,
    HR_WIRE_FIXED64 = 1,
    HR_WIRE_BYTES = 2,
    HR_WIRE_FIXED32 = 5,
} hr_wire_type;

#define HR_WIRE_TAG(field, type) ((field) << 3 | (type))

static inline size_t hr_varint_size(uint64_t value) {
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the end of what it wrote. */
static inline char *hr_varint_write(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

/* Advances *at. False if the varint is cut off or too long. */
static inline bool hr_varint_read(const char **at, const char *end, uint64_t *out) {
    uint64_t value = 0;
    const char *next = *at;
    for (unsigned shift = 0; shift < 64 && next < end; shift += 7) {
        uint8_t byte = (uint8_t)*next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *at = next;
            *out = value;
            return true;
        }
    }
    return false;
}

/* The size of a length-delimited field whose number is under 16. */
static inline size_t hr_wire_field_size(size_t content_size) {
    return 1 + hr_varint_size(content_size) + content_size;
}
