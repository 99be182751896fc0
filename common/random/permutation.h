/* A seeded permutation of [0, last] that is computed and never stored: the Simon block cipher
 * (Beaulieu et al., 2013), applied until the value is in range. It is TensorFlow's index_shuffle.
 */
#pragma once

#include <stdint.h>

#define HR_MAX_PERMUTATION_ROUNDS 1000

typedef struct {
    uint64_t last;
    unsigned word_bits, rounds;
    uint32_t keys[HR_MAX_PERMUTATION_ROUNDS];
} hr_permutation;

/* `rounds` is even, from 4 to HR_MAX_PERMUTATION_ROUNDS. */
void hr_permutation_init(hr_permutation *permutation, const uint32_t seed[3], uint64_t last,
                         unsigned rounds);

/* `index` is at most `last`. */
uint64_t hr_permutation_at(const hr_permutation *permutation, uint64_t index);
