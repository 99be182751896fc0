#include "common/hash/crc32c.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#include "common/hash/crc32c_sse42.h"

#define REFLECTED_POLYNOMIAL 0x82f63b78U

/* remainders[n][b] is that of the byte b followed by n zero bytes. Written once. */
static uint32_t remainders[8][256];

static void compute_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int zeroes = 0; zeroes < 8; zeroes++) {
            for (int bit = 0; bit < 8; bit++)
                crc = (crc >> 1) ^ (crc & 1 ? REFLECTED_POLYNOMIAL : 0);
            remainders[zeroes][byte] = crc;
        }
    }
}

static uint32_t extend(uint32_t crc, const void *data, size_t size) {
    const uint8_t *bytes = data;
    crc = ~crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        word = le64toh(word) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= remainders[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (size_t i = 0; i < size; i++)
        crc = (crc >> 8) ^ remainders[0][(uint8_t)crc ^ bytes[i]];
    return ~crc;
}

hr_crc32c_function *hr_crc32c_for(hr_simd_level level) {
#ifdef __x86_64__
    if (level >= HR_SIMD_SSE42)
        return hr_crc32c_sse42();
#else
    (void)level;
#endif
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_remainders);
    return extend;
}
