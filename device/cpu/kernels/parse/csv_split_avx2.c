#include <immintrin.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/parse/csv_split.h"

enum {
    VECTOR = 32,
    BURST = 8,
};

typedef struct {
    __m256i delimiter, quote;
    __m256i not_plain; /* what has been seen so far */
} sweep;

/* Bit i: there is a delimiter at offset + i. A last, partial vector overlaps the one before it. */
static inline uint64_t find_delimiters(sweep *state, hr_string line, size_t offset) {
    size_t from = HR_MIN(offset, line.size - VECTOR);
    __m256i bytes = _mm256_loadu_si256((const void *)(line.data + from));
    state->not_plain |= _mm256_cmpeq_epi8(bytes, state->quote) |
                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n')) |
                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\r'));
    uint64_t found = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, state->delimiter));
    return found >> (offset - from);
}

/* Writes in bursts, and so past the last bit, to keep the loop's length predictable. */
static inline void write_offsets(uint64_t bits, uint32_t base, uint32_t *out) {
    do {
        for (int i = 0; i < BURST; i++, bits = _blsr_u64(bits))
            *out++ = base + (uint32_t)_tzcnt_u64(bits);
    } while (bits);
}

size_t hr_csv_split_avx2(hr_csv_dialect dialect, hr_string line, size_t limit,
                         uint32_t *next_starts) {
    if (line.size < VECTOR)
        return hr_csv_split_c(dialect, line, limit, next_starts);
    sweep state = {_mm256_set1_epi8(dialect.delimiter),
                   _mm256_set1_epi8(dialect.quotes ? '"' : '\n'), _mm256_setzero_si256()};
    size_t count = 0;
    for (size_t offset = 0; offset < line.size; offset += 2 * VECTOR) {
        uint64_t delimiters = find_delimiters(&state, line, offset);
        if (line.size - offset > VECTOR)
            delimiters |= find_delimiters(&state, line, offset + VECTOR) << VECTOR;
        write_offsets(delimiters, (uint32_t)offset + 1, next_starts + count);
        count += (size_t)__builtin_popcountll(delimiters);
        count = HR_MIN(count, limit);
    }
    next_starts[count] = (uint32_t)line.size + 1;
    return _mm256_movemask_epi8(state.not_plain) ? 0 : HR_MIN(count + 1, limit);
}
