#include "common/random/permutation.h"

#include <math.h>

#include "common/base/macros.h"

#define LEAST_WORD_BITS 8
#define KEY_SEQUENCE UINT64_C(0x7369f885192c0ef5)

static uint32_t word_mask(unsigned bits) {
    return UINT32_MAX >> (32 - bits);
}

static uint32_t rotate_left(uint32_t word, unsigned count, unsigned bits) {
    return (word << count | word >> (bits - count)) & word_mask(bits);
}

void hr_permutation_init(hr_permutation *permutation, const uint32_t seed[3], uint64_t last,
                         unsigned rounds) {
    /* Where `last` is a power of four, this is a bit too few, and TensorFlow sends 0 and `last` to
     * the same place. */
    unsigned block_bits = last > 0 ? (unsigned)ceil(log2((double)last)) : 0;
    unsigned bits = HR_MAX((block_bits + 1) / 2, LEAST_WORD_BITS);
    permutation->last = last;
    permutation->word_bits = bits;
    permutation->rounds = rounds;
    uint32_t *keys = permutation->keys, mask = word_mask(bits);
    for (unsigned i = 0; i < 3; i++)
        keys[i] = seed[i] & mask;
    uint32_t sequence = (uint32_t)KEY_SEQUENCE & mask;
    for (unsigned i = 3; i < rounds; i++, sequence >>= 1)
        keys[i] = (mask - 3) ^ (sequence & 1) ^ keys[i - 3] ^
                  rotate_left(keys[i - 1], bits - 3, bits) ^
                  rotate_left(keys[i - 1], bits - 4, bits);
}

static uint32_t mix(uint32_t word, unsigned bits) {
    return (rotate_left(word, 1, bits) & rotate_left(word, 8, bits)) ^ rotate_left(word, 2, bits);
}

uint64_t hr_permutation_at(const hr_permutation *permutation, uint64_t index) {
    unsigned bits = permutation->word_bits;
    uint32_t high = (uint32_t)(index >> bits) & word_mask(bits),
             low = (uint32_t)index & word_mask(bits);
    do {
        for (unsigned i = 0; i < permutation->rounds; i += 2) {
            high ^= mix(low, bits) ^ permutation->keys[i];
            low ^= mix(high, bits) ^ permutation->keys[i + 1];
        }
        index = (uint64_t)high << bits | low;
    } while (index > permutation->last);
    return index;
}
