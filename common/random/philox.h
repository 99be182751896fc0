/* Philox 4x32-10 (Salmon et al., 2011), keyed as TensorFlow keys it, so seeds give its streams. */
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t counter[4];
    uint32_t key[2];
} hr_philox;

static inline hr_philox hr_philox_seeded(uint64_t seed, uint64_t seed2) {
    return (hr_philox){{0, 0, (uint32_t)seed2, (uint32_t)(seed2 >> 32)},
                       {(uint32_t)seed, (uint32_t)(seed >> 32)}};
}

/* Moves on by `count` groups of four numbers. */
static inline void hr_philox_skip(hr_philox *philox, uint64_t count) {
    uint64_t low = (philox->counter[0] | (uint64_t)philox->counter[1] << 32) + count;
    philox->counter[0] = (uint32_t)low;
    philox->counter[1] = (uint32_t)(low >> 32);
    if (low < count && ++philox->counter[2] == 0)
        philox->counter[3]++;
}

static inline void hr_philox_next(hr_philox *philox, uint32_t out[4]) {
    uint32_t a = philox->counter[0], b = philox->counter[1];
    uint32_t c = philox->counter[2], d = philox->counter[3];
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xd2511f53) * a, second = UINT64_C(0xcd9e8d57) * c;
        a = (uint32_t)(second >> 32) ^ b ^ (philox->key[0] + round * 0x9e3779b9U);
        c = (uint32_t)(first >> 32) ^ d ^ (philox->key[1] + round * 0xbb67ae85U);
        b = (uint32_t)second;
        d = (uint32_t)first;
    }
    out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    hr_philox_skip(philox, 1);
}

/* Gives out a generator's numbers one at a time. Start with `{.philox = ...}`. */
typedef struct {
    hr_philox philox;
    uint32_t group[4];
    unsigned left;
} hr_random_stream;

static inline uint32_t hr_random_next(hr_random_stream *stream) {
    if (stream->left == 0) {
        hr_philox_next(&stream->philox, stream->group);
        stream->left = 4;
    }
    return stream->group[4 - stream->left--];
}

/* Different on every call, in every process. */
uint64_t hr_entropy(void);

/* As in TensorFlow, the seeds (0, 0) ask for a random stream. */
static inline hr_philox hr_philox_from_seeds(int64_t seed, int64_t seed2) {
    if (seed == 0 && seed2 == 0)
        return hr_philox_seeded(hr_entropy(), hr_entropy());
    return hr_philox_seeded((uint64_t)seed, (uint64_t)seed2);
}
