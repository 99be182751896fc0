/* Random blocks under random codes, which reach table entries that no photograph does. */
#include "common/base/macros.h"
#include "common/random/philox.h"
#include "common/system/simd.h"
#include "device/cpu/kernels/image/huffman.h"
#include "tests/testing.h"

#define BLOCKS 60
#define END_OF_BLOCK 0x00
#define SIXTEEN_ZEROES 0xf0
#define ONE_SMALL_VALUE 0x01

typedef struct {
    uint8_t counts[HR_HUFFMAN_LONGEST_CODE + 1], symbols[64];
    uint32_t codes[64];
    unsigned lengths[64], count;
} codebook;

typedef struct {
    uint8_t bytes[BLOCKS * 256 + HR_HUFFMAN_GROUP_BYTES];
    size_t bits;
} bit_writer;

static unsigned draw(hr_random_stream *random, unsigned limit) {
    return hr_random_next(random) % limit;
}

static void put_bits(bit_writer *writer, uint32_t value, unsigned count) {
    for (; count-- > 0; writer->bits++)
        writer->bytes[writer->bits / 8] |= (value >> count & 1) << (7 - writer->bits % 8);
}

/* Its last symbol fits anywhere in a block, so that every block can be finished. */
static codebook random_codebook(hr_random_stream *random) {
    codebook book = {0};
    uint32_t next = 0;
    for (unsigned length = 1; length <= HR_HUFFMAN_LONGEST_CODE; length++, next *= 2) {
        unsigned count = length == HR_HUFFMAN_LONGEST_CODE ? 1 : draw(random, 4);
        for (; count > 0 && next + 1 < 1U << length; count--, book.count++) {
            unsigned run = draw(random, 2) ? 15 : draw(random, 3);
            unsigned size = 1 + draw(random, draw(random, 3) ? 1 : 15);
            unsigned choices[] = {END_OF_BLOCK, SIXTEEN_ZEROES, run << 4 | size};
            unsigned choice = draw(random, 16);
            book.symbols[book.count] = (uint8_t)choices[HR_MIN(choice, 2)];
            book.codes[book.count] = next++;
            book.lengths[book.count] = length;
            book.counts[length]++;
        }
    }
    book.symbols[book.count - 1] = ONE_SMALL_VALUE;
    return book;
}

/* Walks the diagonals, to and fro. Rows are 16 apart. */
static size_t zigzag_offset(size_t index) {
    for (size_t sum = 0;; sum++) {
        for (size_t step = 0; step <= sum; step++) {
            size_t row = sum % 2 ? step : sum - step, column = sum - row;
            if (row < 8 && column < 8 && index-- == 0)
                return 16 * row + column;
        }
    }
}

/* The first coefficient is left at zero, by the one-bit code 0. */
static void put_block(hr_random_stream *random, const codebook *book, bit_writer *writer,
                      int16_t *block) {
    put_bits(writer, 0, 1);
    for (size_t at = 0; at < 63;) {
        unsigned index = draw(random, draw(random, 2) ? 2 : book->count) % book->count;
        unsigned symbol = book->symbols[index], size = symbol & 15;
        size_t next = symbol == END_OF_BLOCK ? 63 : at + (symbol >> 4) + 1;
        if (next > 63)
            continue;
        int magnitude = size ? (1 << (size - 1)) + (int)draw(random, 1U << (size - 1)) : 0;
        bool negative = draw(random, 2);
        put_bits(writer, book->codes[index], book->lengths[index]);
        put_bits(writer, (uint32_t)(negative ? ~magnitude : magnitude), size);
        block[zigzag_offset(at = next)] = (int16_t)(negative ? -magnitude : magnitude);
    }
}

static void check_codebook(hr_random_stream *random) {
    codebook book = random_codebook(random);
    bit_writer writer = {0};
    int16_t written[BLOCKS][8 * 16] = {0};
    for (size_t i = 0; i < BLOCKS; i++)
        put_block(random, &book, &writer, written[i]);

    hr_huffman_code dc;
    hr_huffman_ac_code ac;
    const uint8_t dc_counts[HR_HUFFMAN_LONGEST_CODE + 1] = {0, 1}, dc_symbols[] = {0};
    hr_huffman_code_init(&dc, dc_counts, dc_symbols);
    hr_huffman_ac_code_init(&ac, book.counts, book.symbols);
    hr_huffman_block block = {&dc, &ac, &(uint32_t){0}};
    const uint8_t *end = writer.bytes + (writer.bits + 7) / 8;
    hr_bit_reader reader = hr_bit_reader_at(writer.bytes), skipper = reader;
    for (size_t i = 0; i < BLOCKS; i++) {
        int16_t read[8 * 16] = {0};
        ck_assert(hr_huffman_read(&reader, end, &block, 1, &(int16_t *){read}));
        ck_assert(memcmp(read, written[i], sizeof read) == 0);
    }
    ck_assert(hr_huffman_skip(&skipper, end, &block, 1, BLOCKS));
    ck_assert_uint_eq(8 * (size_t)(skipper.next - writer.bytes) - skipper.count, writer.bits);
    ck_assert(!hr_huffman_skip(&skipper, end, &block, 1, 8));
}

START_TEST(blocks_are_read_and_skipped_as_they_were_written) {
    hr_random_stream random = {.philox = hr_philox_seeded(7, 8)};
    for (int round = 0; round < 500; round++)
        check_codebook(&random);
}
END_TEST

void hr_add_tests(TCase *tests) {
    if (hr_simd_detect() >= HR_SIMD_AVX2)
        tcase_add_test(tests, blocks_are_read_and_skipped_as_they_were_written);
}
