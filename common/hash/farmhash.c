#include "common/hash/farmhash.h"

enum {
    CHUNK = 64
};

typedef struct {
    uint64_t low, high;
} pair;

typedef struct {
    uint64_t x, y, z;
    pair front, back; /* of the two halves of the latest chunk */
} chunk_state;

/* Four words into two. */
static pair stir(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t offset) {
    return (pair){hr_farm_rotate(a + b, 43) + hr_farm_rotate(c, 30) + d,
                  a + hr_farm_rotate(b + offset, 18) + c};
}

static uint64_t hash_up_to_a_chunk(const char *bytes, size_t size) {
    const char *end = bytes + size;
    uint64_t factor = HR_FARM_K2 + 2 * size;
    uint64_t first = hr_load64(bytes) * (size <= CHUNK / 2 ? HR_FARM_K1 : HR_FARM_K2);
    pair outer = stir(first, hr_load64(bytes + 8), hr_load64(end - 8) * factor,
                      hr_load64(end - 16) * HR_FARM_K2, HR_FARM_K2);
    uint64_t hash = hr_farm_merge(outer.low, outer.high, factor);
    if (size <= CHUNK / 2)
        return hash;
    pair inner = stir(hr_load64(bytes + 16) * factor, hr_load64(bytes + 24),
                      (outer.low + hr_load64(end - 32)) * factor,
                      (hash + hr_load64(end - 24)) * factor, first);
    return hr_farm_merge(inner.low, inner.high, factor);
}

static inline pair hash_half_chunk(const char *bytes, uint64_t low_seed, uint64_t high_seed) {
    uint64_t head = low_seed + hr_load64(bytes), last = hr_load64(bytes + 24);
    uint64_t sum = head + hr_load64(bytes + 8) + hr_load64(bytes + 16);
    return (pair){sum + last,
                  hr_farm_rotate(high_seed + head + last, 21) + hr_farm_rotate(sum, 44) + head};
}

static inline void absorb(chunk_state *state, const char *chunk, uint64_t factor, uint64_t weight) {
    pair front = state->front, back = state->back;
    uint64_t x =
        hr_farm_rotate(state->x + state->y + front.low + hr_load64(chunk + 8), 37) * factor ^
        back.high * weight;
    uint64_t y = hr_farm_rotate(state->y + front.high + hr_load64(chunk + 48), 42) * factor +
                 front.low * weight + hr_load64(chunk + 40);
    uint64_t z = hr_farm_rotate(state->z + back.low, 33) * factor;
    *state = (chunk_state){
        .x = z,
        .y = y,
        .z = x,
        .front = hash_half_chunk(chunk, front.high * factor, x + back.low),
        .back = hash_half_chunk(chunk + CHUNK / 2, z + back.high, y + hr_load64(chunk + 16)),
    };
}

uint64_t hr_fingerprint64_long(hr_string string) {
    if (string.size <= CHUNK)
        return hash_up_to_a_chunk(string.data, string.size);
    const uint64_t seed = 81;
    chunk_state state = {.x = seed * HR_FARM_K2 + hr_load64(string.data),
                         .y = seed * HR_FARM_K1 + 113};
    state.z = hr_farm_fold(state.y * HR_FARM_K2 + 113) * HR_FARM_K2;
    for (size_t offset = 0; string.size - offset > CHUNK; offset += CHUNK)
        absorb(&state, string.data + offset, HR_FARM_K1, 1);

    /* The last chunk overlaps the one before it. */
    uint64_t factor = HR_FARM_K1 + 2 * (state.z & 0xff);
    state.back.low += (string.size - 1) % CHUNK;
    state.front.low += state.back.low;
    state.back.low += state.front.low;
    absorb(&state, string.data + string.size - CHUNK, factor, 9);
    return hr_farm_merge(hr_farm_merge(state.front.low, state.back.low, factor) +
                             hr_farm_fold(state.y) * HR_FARM_K0 + state.z,
                         hr_farm_merge(state.front.high, state.back.high, factor) + state.x,
                         factor);
}
