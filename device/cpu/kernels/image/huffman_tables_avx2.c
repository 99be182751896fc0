/* Tables are made for each image, so making them must be cheap. The entries that begin with one
 * symbol are that symbol plus a table with fewer bits, which is a vector addition. */
#include <string.h>

#include "device/cpu/kernels/image/huffman.h"

/* Larger values are left to the slow path, so that two steps never need more than one refill. */
#define LARGEST_SIZE 10
#define SIXTEEN_ZEROES 0xf0

/* A code and its value take at least this many bits. */
#define SHORTEST_LEADER 2

/* In coefficients for each bit. It keeps an entry's advance below 64, so that no position plus an
 * advance can be taken for HR_HUFFMAN_ENDS_BLOCK. */
#define STEEPEST_LEADER 4

typedef struct {
    unsigned code, length;
    unsigned size; /* of the value that follows the code, in bits */
    unsigned advance;
} ac_symbol;

/* Those that the tables hold, from the shortest code to the longest. */
typedef struct {
    ac_symbol items[256];
    size_t count;
} ac_symbols;

void hr_huffman_code_init(hr_huffman_code *code, const uint8_t *counts, const uint8_t *symbols) {
    memset(code->short_codes, 0, sizeof code->short_codes);
    code->symbols = symbols;
    int32_t next = 0, index = 0;
    size_t entry = 0;
    for (int length = 1; length <= HR_HUFFMAN_LONGEST_CODE; length++) {
        for (int i = 0; i < counts[length] && length <= HR_HUFFMAN_SYMBOL_BITS; i++) {
            size_t end = entry + ((size_t)1 << (HR_HUFFMAN_SYMBOL_BITS - length));
            for (uint8_t symbol = symbols[index + i]; entry < end; entry++) {
                code->short_codes[entry].length = (uint8_t)length;
                code->short_codes[entry].symbol = symbol;
            }
        }
        code->offsets[length] = index - next;
        code->ends[length] = next + counts[length];
        index += counts[length];
        next = 2 * code->ends[length];
    }
}

static void list_symbols(const hr_huffman_code *code, const uint8_t *counts, ac_symbols *out) {
    out->count = 0;
    for (unsigned length = 1; length <= HR_HUFFMAN_STRIDE_BITS; length++) {
        for (int32_t bits = code->ends[length] - counts[length]; bits < code->ends[length];
             bits++) {
            unsigned symbol = code->symbols[bits + code->offsets[length]], size = symbol & 15;
            bool ends_block = size == 0 && symbol != SIXTEEN_ZEROES;
            unsigned advance = ends_block ? HR_HUFFMAN_ENDS_BLOCK : (symbol >> 4) + 1;
            if (size <= LARGEST_SIZE)
                out->items[out->count++] = (ac_symbol){(unsigned)bits, length, size, advance};
        }
    }
}

/* Whether an index of `width` bits holds the symbol's value too, so that another may follow. */
static bool can_lead(const ac_symbol *symbol, unsigned width) {
    unsigned bits = symbol->length + symbol->size;
    return symbol->size > 0 && bits <= width && symbol->advance <= STEEPEST_LEADER * bits;
}

/* In `narrower`, the table of n bits starts at entry 2^n. */
static void fill_strides(const ac_symbols *symbols, unsigned width,
                         const hr_huffman_stride *restrict narrower,
                         hr_huffman_stride *restrict table) {
    for (size_t i = 0; i < symbols->count && symbols->items[i].length <= width; i++) {
        const ac_symbol *symbol = &symbols->items[i];
        hr_huffman_stride own = {.bits = (uint8_t)(symbol->length + symbol->size),
                                 .advance = (uint8_t)symbol->advance};
        size_t span = (size_t)1 << (width - symbol->length), rest = span >> symbol->size;
        hr_huffman_stride *entries = table + symbol->code * span;
        if (!can_lead(symbol, width) || rest == 1) {
            for (size_t j = 0; j < span; j++)
                entries[j].all = own.all;
            continue;
        }
        for (size_t start = 0; start < span; start += rest)
            for (size_t j = 0; j < rest; j++)
                entries[start + j].all = own.all + narrower[rest + j].all;
    }
}

static void make_strides(const ac_symbols *symbols, hr_huffman_stride *table) {
    enum {
        WIDEST = HR_HUFFMAN_STRIDE_BITS - SHORTEST_LEADER
    };
    hr_huffman_stride narrower[2 << WIDEST] = {0};
    for (unsigned width = 1; width <= WIDEST; width++)
        fill_strides(symbols, width, narrower, narrower + ((size_t)1 << width));
    memset(table, HR_HUFFMAN_NO_ENTRY, sizeof *table << HR_HUFFMAN_STRIDE_BITS);
    fill_strides(symbols, HR_HUFFMAN_STRIDE_BITS, narrower, table);
}

static hr_huffman_pair as_last(const ac_symbol *symbol) {
    return (hr_huffman_pair){.bits = (uint8_t)(symbol->length + symbol->size),
                             .advance = (uint8_t)symbol->advance,
                             .last_mask = (uint16_t)((1U << symbol->size) - 1)};
}

static void fill_with(hr_huffman_pair entry, size_t count, hr_huffman_pair *entries) {
    for (size_t i = 0; i < count; i++)
        entries[i].all = entry.all;
}

/* The entries that begin with one symbol. In `lasts`, the table of n bits starts at entry 2^n. */
static void fill_pairs(const ac_symbol *symbol, const hr_huffman_pair *restrict lasts,
                       hr_huffman_pair *restrict table) {
    size_t span = (size_t)1 << (HR_HUFFMAN_PAIR_BITS - symbol->length), rest = span >> symbol->size;
    hr_huffman_pair *entries = table + symbol->code * span;
    /* Its absent first value is a zero for the next coefficient, which is still zero. */
    hr_huffman_pair alone = as_last(symbol);
    alone.first_advance = 1;
    if (!can_lead(symbol, HR_HUFFMAN_PAIR_BITS) || rest == 1) {
        fill_with(alone, span, entries);
        return;
    }
    for (uint32_t bits = 0; bits <= alone.last_mask; bits++, entries += rest) {
        hr_huffman_pair first = {.bits = alone.bits,
                                 .advance = alone.advance,
                                 .first_advance = alone.advance,
                                 .first_value = (int16_t)hr_huffman_value(bits, alone.last_mask)};
        for (size_t j = 0; j < rest; j++)
            entries[j].all = lasts[rest + j].all ? first.all + lasts[rest + j].all : alone.all;
    }
}

static void make_pairs(const ac_symbols *symbols, hr_huffman_pair *table) {
    enum {
        WIDEST = HR_HUFFMAN_PAIR_BITS - SHORTEST_LEADER
    };
    hr_huffman_pair lasts[2 << WIDEST] = {0};
    for (const ac_symbol *symbol = symbols->items; symbol < symbols->items + symbols->count;
         symbol++) {
        for (unsigned width = symbol->length; width <= WIDEST; width++) {
            size_t span = (size_t)1 << (width - symbol->length);
            fill_with(as_last(symbol), span, lasts + ((size_t)1 << width) + symbol->code * span);
        }
    }
    memset(table, HR_HUFFMAN_NO_ENTRY, sizeof *table << HR_HUFFMAN_PAIR_BITS);
    for (size_t i = 0; i < symbols->count && symbols->items[i].length <= HR_HUFFMAN_PAIR_BITS; i++)
        fill_pairs(&symbols->items[i], lasts, table);
}

void hr_huffman_ac_code_init(hr_huffman_ac_code *code, const uint8_t *counts,
                             const uint8_t *symbols) {
    hr_huffman_code_init(&code->code, counts, symbols);
    ac_symbols listed;
    list_symbols(&code->code, counts, &listed);
    make_pairs(&listed, code->pairs);
    make_strides(&listed, code->strides);
}
