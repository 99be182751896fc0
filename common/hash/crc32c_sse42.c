/* The crc32 instruction takes three cycles, but one can start in every cycle. So input is cut into
 * three lanes that are summed side by side, and then joined by carry-less multiplication. */
#include "common/hash/crc32c_sse42.h"

#include <immintrin.h>
#include <pthread.h>
#include <string.h>

#include "common/base/macros.h"

enum {
    WORD = 8,
    LANES = 3,
    MIN_LANE_WORDS = 4, /* below this, joining costs more than it saves */
    MAX_LANE_WORDS = 256,
};

/* factors[n] is x^(64n - 33): a product with it, reduced by crc32, has moved n words on.
 * Written once. */
static uint32_t factors[2 * MAX_LANE_WORDS + 1];

static void compute_factors(void) {
    factors[1] = 1;
    for (size_t n = 2; n < HR_COUNT_OF(factors); n++)
        factors[n] = (uint32_t)_mm_crc32_u64(factors[n - 1], 0);
}

static inline uint64_t load(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline __m128i move_on(uint64_t crc, size_t words) {
    return _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)crc),
                                _mm_cvtsi32_si128((int)factors[words]), 0);
}

static inline uint64_t sum_lanes(uint64_t first, const uint8_t *bytes, size_t words) {
    size_t lane = words * WORD;
    uint64_t second = 0, third = 0;
    for (const uint8_t *end = bytes + lane; bytes < end; bytes += WORD) {
        first = _mm_crc32_u64(first, load(bytes, WORD));
        second = _mm_crc32_u64(second, load(bytes + lane, WORD));
        third = _mm_crc32_u64(third, load(bytes + 2 * lane, WORD));
    }
    __m128i moved = _mm_xor_si128(move_on(first, 2 * words), move_on(second, words));
    return third ^ _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(moved));
}

static uint32_t extend(uint32_t start, const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint64_t wide = ~start;
    while (size >= LANES * WORD * MIN_LANE_WORDS) {
        size_t words = HR_MIN(size / (LANES * WORD), MAX_LANE_WORDS);
        wide = sum_lanes(wide, bytes, words);
        bytes += LANES * WORD * words;
        size -= LANES * WORD * words;
    }
    for (; size >= WORD; bytes += WORD, size -= WORD)
        wide = _mm_crc32_u64(wide, load(bytes, WORD));
    uint32_t crc = (uint32_t)wide;
    if (size == 0)
        return ~crc;
    if (size & 4)
        crc = _mm_crc32_u32(crc, (uint32_t)load(bytes, 4));
    if (size & 2)
        crc = _mm_crc32_u16(crc, (uint16_t)load(bytes + (size & 4), 2));
    if (size & 1)
        crc = _mm_crc32_u8(crc, bytes[size - 1]);
    return ~crc;
}

hr_crc32c_function *hr_crc32c_sse42(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_factors);
    return extend;
}
