#include "common/hash/siphash.h"

#include "common/base/unaligned.h"

typedef struct {
    uint64_t a, b, c, d;
} lanes;

static inline uint64_t rotate_left(uint64_t value, int bits) {
    return value << bits | value >> (64 - bits);
}

static inline void mix(lanes *v, int rounds) {
    while (rounds-- > 0) {
        v->a += v->b;
        v->c += v->d;
        v->b = rotate_left(v->b, 13) ^ v->a;
        v->d = rotate_left(v->d, 16) ^ v->c;
        v->a = rotate_left(v->a, 32) + v->d;
        v->c += v->b;
        v->b = rotate_left(v->b, 17) ^ v->c;
        v->d = rotate_left(v->d, 21) ^ v->a;
        v->c = rotate_left(v->c, 32);
    }
}

static inline void absorb(lanes *v, uint64_t word) {
    v->d ^= word;
    mix(v, 2);
    v->a ^= word;
}

uint64_t hr_siphash(const uint64_t *key, hr_string string) {
    lanes v = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
               key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    uint64_t last = (uint64_t)string.size << 56;
    size_t offset = 0;
    for (; string.size - offset >= sizeof last; offset += sizeof last)
        absorb(&v, hr_load64(string.data + offset));
    for (int shift = 0; offset < string.size; shift += 8)
        last |= (uint64_t)(uint8_t)string.data[offset++] << shift;
    absorb(&v, last);
    v.c ^= 0xff;
    mix(&v, 4);
    return v.a ^ v.b ^ v.c ^ v.d;
}
