/* Reading the Huffman codes of a sequential JPEG, several symbols at a step. Needs HR_SIMD_AVX2.
 *
 * Each look-up must wait for the one before it, so speed is a matter of how much one look-up does.
 * Blocks that are wanted are read two coefficients at a step. The others are only measured, by as
 * many symbols as fit in the look-up's bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How many bits index each table. */
#define HR_HUFFMAN_SYMBOL_BITS 9
#define HR_HUFFMAN_PAIR_BITS 11
#define HR_HUFFMAN_STRIDE_BITS 12

#define HR_HUFFMAN_LONGEST_CODE 16

/* Values of an `advance`, which otherwise counts coefficients. */
#define HR_HUFFMAN_ENDS_BLOCK 128 /* is added if the last symbol is the end of the block */
#define HR_HUFFMAN_NO_ENTRY 255   /* the next symbol must be read by itself */

/* Reading one group of blocks looks at no more than this many bytes, whatever they hold. */
#define HR_HUFFMAN_GROUP_BYTES 4096

/* One symbol at a time. */
typedef struct {
    struct {
        uint8_t length; /* 0 for a code too long for this table */
        uint8_t symbol;
    } short_codes[1 << HR_HUFFMAN_SYMBOL_BITS];
    /* By length: the first number past its codes, and what turns a code into an index. */
    int32_t ends[HR_HUFFMAN_LONGEST_CODE + 1], offsets[HR_HUFFMAN_LONGEST_CODE + 1];
    const uint8_t *symbols;
} hr_huffman_code;

/* One or two symbols. The value of the last is in the stream, where it may reach past the index. */
typedef union {
    struct {
        uint8_t bits, advance;
        uint16_t first_advance;
        int16_t first_value; /* 0 if there is one symbol */
        uint16_t last_mask;  /* of the last symbol's value, which ends `bits` */
    };
    uint64_t all; /* no field overflows, so entries are joined by adding them */
} hr_huffman_pair;

typedef union {
    struct {
        uint8_t bits, advance;
    };
    uint16_t all;
} hr_huffman_stride;

/* The code of a block's 63 later coefficients. */
typedef struct {
    hr_huffman_pair pairs[1 << HR_HUFFMAN_PAIR_BITS];
    hr_huffman_stride strides[1 << HR_HUFFMAN_STRIDE_BITS];
    hr_huffman_code code;
} hr_huffman_ac_code;

/* Both take a valid code as the file gives it: counts[n] codes have n bits. `symbols` is kept. */
void hr_huffman_code_init(hr_huffman_code *code, const uint8_t *counts, const uint8_t *symbols);
void hr_huffman_ac_code_init(hr_huffman_ac_code *code, const uint8_t *counts,
                             const uint8_t *symbols);

/* The value that the bits under `mask` stand for: the lower half of them are negative. */
static inline int32_t hr_huffman_value(uint64_t bits, uint32_t mask) {
    int32_t positive = (int32_t)(bits & mask), negative = positive - (int32_t)mask;
    return positive + negative > 0 ? positive : negative;
}

typedef struct {
    uint64_t bits; /* the next one is the highest */
    uint64_t count;
    const uint8_t *next;
} hr_bit_reader;

/* `data` has no stuffed bytes. */
hr_bit_reader hr_bit_reader_at(const uint8_t *data);

static inline bool hr_bit_reader_is_past(const hr_bit_reader *reader, const uint8_t *end) {
    return reader->next - reader->count / 8 > end;
}

/* A block's place in the group of blocks that a scan repeats, which JPEG calls an MCU. */
typedef struct {
    const hr_huffman_code *dc;
    const hr_huffman_ac_code *ac;
    uint32_t *level; /* the running first coefficient of its component */
} hr_huffman_block;

/* These are false for data that breaks the rules. */

/* Passes over `groups` groups of `count` blocks, which must lie before `end`. */
bool hr_huffman_skip(hr_bit_reader *reader, const uint8_t *end, const hr_huffman_block *blocks,
                     size_t count, size_t groups);

/* Reads one group. Block i goes to the zeroed `out[i]`, whose rows are 16 coefficients apart. */
bool hr_huffman_read(hr_bit_reader *reader, const uint8_t *end, const hr_huffman_block *blocks,
                     size_t count, int16_t *const *out);
