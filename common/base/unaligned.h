/* Little-endian words at any address. */
#pragma once

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the processor must be little-endian");

static inline uint32_t hr_load32(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint64_t hr_load64(const void *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}
