/* A refill leaves at least 56 bits, and no more than 44 are taken before the next. So 12 are always
 * there, and a look-up need not wait for the refill beside it. */
#include <string.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/image/huffman.h"

/* The reader stays in registers only if nothing that sees it is a call. */
#define INLINE static inline __attribute__((always_inline))

#define LAST_COEFFICIENT 63
#define SIXTEEN_ZEROES 0xf0

/* Where each coefficient of the stream belongs: 16 times its row, plus its column. */
static const uint8_t zigzag[64] = {
    0x00, 0x01, 0x10, 0x20, 0x11, 0x02, 0x03, 0x12, 0x21, 0x30, 0x40, 0x31, 0x22, 0x13, 0x04, 0x05,
    0x14, 0x23, 0x32, 0x41, 0x50, 0x60, 0x51, 0x42, 0x33, 0x24, 0x15, 0x06, 0x07, 0x16, 0x25, 0x34,
    0x43, 0x52, 0x61, 0x70, 0x71, 0x62, 0x53, 0x44, 0x35, 0x26, 0x17, 0x27, 0x36, 0x45, 0x54, 0x63,
    0x72, 0x73, 0x64, 0x55, 0x46, 0x37, 0x47, 0x56, 0x65, 0x74, 0x75, 0x66, 0x57, 0x67, 0x76, 0x77,
};

INLINE void refill(hr_bit_reader *reader) {
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= __builtin_bswap64(word) >> reader->count;
    reader->next += (reader->count ^ 63) / 8;
    reader->count |= 56;
}

/* `count` is not 0. */
INLINE uint64_t peek(const hr_bit_reader *reader, uint64_t count) {
    return reader->bits >> (-count & 63);
}

INLINE void drop(hr_bit_reader *reader, uint64_t count) {
    reader->bits <<= count;
    reader->count -= count;
}

hr_bit_reader hr_bit_reader_at(const uint8_t *data) {
    hr_bit_reader reader = {.next = data};
    refill(&reader);
    return reader;
}

/* Reads a symbol and the value whose size is its low four bits. False if there is no such code. */
INLINE bool read_symbol(hr_bit_reader *reader, const hr_huffman_code *code, unsigned *symbol,
                        int32_t *value) {
    size_t index = peek(reader, HR_HUFFMAN_SYMBOL_BITS);
    unsigned length = code->short_codes[index].length;
    *symbol = code->short_codes[index].symbol;
    refill(reader);
    if (HR_UNLIKELY(length == 0)) {
        length = HR_HUFFMAN_SYMBOL_BITS + 1;
        while ((int32_t)peek(reader, length) >= code->ends[length])
            if (++length > HR_HUFFMAN_LONGEST_CODE)
                return false;
        *symbol = code->symbols[(int32_t)peek(reader, length) + code->offsets[length]];
    }
    unsigned size = *symbol & 15;
    *value = hr_huffman_value(peek(reader, length + size), (1U << size) - 1);
    drop(reader, length + size);
    return true;
}

INLINE bool read_level(hr_bit_reader *reader, const hr_huffman_block *block) {
    unsigned symbol;
    int32_t change;
    if (!read_symbol(reader, block->dc, &symbol, &change))
        return false;
    *block->level += (uint32_t)change;
    return true;
}

/* The slow step. Moves `*at`, the latest coefficient, on by one symbol. `out` may be NULL. */
INLINE bool read_coefficient(hr_bit_reader *reader, const hr_huffman_code *code, size_t *at,
                             int16_t *out) {
    unsigned symbol;
    int32_t value;
    if (!read_symbol(reader, code, &symbol, &value))
        return false;
    if ((symbol & 15) == 0 && symbol != SIXTEEN_ZEROES) {
        *at = LAST_COEFFICIENT;
        return true;
    }
    *at += (symbol >> 4) + 1;
    if (*at > LAST_COEFFICIENT)
        return false;
    if (out)
        out[zigzag[*at]] = (int16_t)value;
    return true;
}

/* Whether a step to `next` ends with the end-of-block symbol. After the last coefficient there is
 * none, and what looks like one belongs to the next block. */
INLINE bool ends_early(size_t next) {
    return next - HR_HUFFMAN_ENDS_BLOCK < LAST_COEFFICIENT;
}

/* Takes strides while they stay inside the block, and returns the first that does not. */
INLINE const hr_huffman_stride *take_strides(hr_bit_reader *reader, const hr_huffman_stride *table,
                                             size_t *at) {
    for (;;) {
#pragma GCC unroll 2
        for (int step = 0; step < 2; step++) {
            const hr_huffman_stride *stride = &table[peek(reader, HR_HUFFMAN_STRIDE_BITS)];
            if (step == 0)
                refill(reader);
            if (HR_UNLIKELY(*at + stride->advance >= LAST_COEFFICIENT))
                return stride;
            *at += stride->advance;
            drop(reader, stride->bits);
        }
    }
}

INLINE bool skip_block(hr_bit_reader *reader, const hr_huffman_block *block) {
    if (!read_level(reader, block))
        return false;
    const hr_huffman_ac_code *ac = block->ac;
    for (size_t at = 0; at < LAST_COEFFICIENT;) {
        const hr_huffman_stride *stride = take_strides(reader, ac->strides, &at);
        size_t next = at + stride->advance;
        if (HR_LIKELY(ends_early(next) | (next == LAST_COEFFICIENT))) {
            drop(reader, stride->bits);
            break;
        }
        if (!read_coefficient(reader, &ac->code, &at, NULL))
            return false;
    }
    return true;
}

bool hr_huffman_skip(hr_bit_reader *reader, const uint8_t *end, const hr_huffman_block *blocks,
                     size_t count, size_t groups) {
    hr_bit_reader local = *reader;
    for (; groups > 0; groups--) {
        for (const hr_huffman_block *block = blocks; block < blocks + count; block++)
            if (!skip_block(&local, block))
                return false;
        if (hr_bit_reader_is_past(&local, end))
            return false;
    }
    *reader = local;
    return true;
}

/* Reads pairs while they stay inside the block, and returns the first that does not. */
INLINE const hr_huffman_pair *take_pairs(hr_bit_reader *reader, const hr_huffman_pair *table,
                                         size_t *at, int16_t *restrict out) {
    for (;;) {
#pragma GCC unroll 2
        for (int step = 0; step < 2; step++) {
            const hr_huffman_pair *pair = &table[peek(reader, HR_HUFFMAN_PAIR_BITS)];
            if (step == 0)
                refill(reader);
            size_t next = *at + pair->advance, bits = pair->bits;
            if (HR_UNLIKELY(next >= LAST_COEFFICIENT))
                return pair;
            out[zigzag[*at + pair->first_advance]] = pair->first_value;
            out[zigzag[next]] = (int16_t)hr_huffman_value(peek(reader, bits), pair->last_mask);
            *at = next;
            drop(reader, bits);
        }
    }
}

INLINE bool read_block(hr_bit_reader *reader, const hr_huffman_block *block, int16_t *out) {
    if (!read_level(reader, block))
        return false;
    out[0] = (int16_t)*block->level;
    const hr_huffman_ac_code *ac = block->ac;
    for (size_t at = 0; at < LAST_COEFFICIENT;) {
        const hr_huffman_pair *pair = take_pairs(reader, ac->pairs, &at, out);
        size_t next = at + pair->advance;
        if (HR_LIKELY(ends_early(next) | (next == LAST_COEFFICIENT))) {
            /* The end-of-block symbol has no value, so it leaves the last coefficient zero. */
            out[zigzag[at + pair->first_advance]] = pair->first_value;
            out[zigzag[LAST_COEFFICIENT]] =
                (int16_t)hr_huffman_value(peek(reader, pair->bits), pair->last_mask);
            drop(reader, pair->bits);
            break;
        }
        if (!read_coefficient(reader, &ac->code, &at, out))
            return false;
    }
    return true;
}

bool hr_huffman_read(hr_bit_reader *reader, const uint8_t *end, const hr_huffman_block *blocks,
                     size_t count, int16_t *const *out) {
    hr_bit_reader local = *reader;
    for (size_t i = 0; i < count; i++)
        if (!read_block(&local, &blocks[i], out[i]))
            return false;
    *reader = local;
    return !hr_bit_reader_is_past(&local, end);
}
