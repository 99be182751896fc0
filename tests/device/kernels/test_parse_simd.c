#include "common/base/alloc.h"
#include "common/random/philox.h"
#include "common/wire/varint.h"
#include "device/cpu/kernels/parse/csv_split.h"
#include "device/cpu/kernels/parse/short_entry.h"
#include "device/cpu/kernels/parse/varints.h"
#include "tests/testing.h"

enum {
    ROUNDS = 4000,
    MAX_VALUES = 120,
    HEADER = 7, /* the bytes before a run that a decoder may read */
};

/* Exactly as large as its contents, so that a sanitizer sees any read past them. */
static char *exact_copy(const char *bytes, size_t size) {
    char *copy = hr_calloc(size, 1);
    ck_assert_ptr_nonnull(copy);
    return memcpy(copy, bytes, size);
}

START_TEST(varints_decode_alike_at_every_level) {
    hr_varint_kernels best = hr_varint_kernels_for(hr_simd_detect());
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t values[MAX_VALUES], plain[MAX_VALUES], fast[MAX_VALUES];
        char bytes[HEADER + MAX_VALUES * HR_MAX_VARINT_SIZE] = {0}, *end = bytes + HEADER;
        size_t count = hr_random_next(&random) % MAX_VALUES;
        for (size_t i = 0; i < count; i++) {
            uint64_t value = hr_random_next(&random) * 0x9e3779b97f4a7c15;
            value >>= 63 - hr_random_next(&random) % (round % 2 ? 64 : 16);
            values[i] = (int64_t)value;
            end = hr_varint_write(end, value);
        }
        size_t size = (size_t)(end - bytes) - HEADER;
        bool damaged = round % 3 == 0 && size > 0;
        for (int i = 0; damaged && i < 4; i++)
            bytes[HEADER + hr_random_next(&random) % size] |= (char)0x80;
        HR_AUTO_FREE char *copy = exact_copy(bytes, HEADER + size);
        hr_string run = {copy + HEADER, size};

        bool valid = hr_varints_decode_c(run, plain);
        ck_assert_int_eq(best.decode(run, fast), valid);
        ck_assert_uint_eq(best.count(run), hr_varints_count_c(run));
        if (valid)
            ck_assert_mem_eq(fast, plain, best.count(run) * sizeof *fast);
        if (!damaged) {
            ck_assert(valid && best.count(run) == count);
            ck_assert_mem_eq(fast, values, count * sizeof *fast);
        }
    }
}
END_TEST

START_TEST(lines_split_alike_at_every_level) {
    hr_csv_split_fn *best = hr_csv_split_for(hr_simd_detect());
    hr_random_stream random = {.philox = hr_philox_seeded(3, 4)};
    for (int round = 0; round < ROUNDS; round++) {
        hr_csv_dialect dialect = {",\t\xff"[round % 3], round % 2};
        char bytes[300];
        size_t size = 1 + hr_random_next(&random) % sizeof bytes;
        uint32_t spacing = 1 + hr_random_next(&random) % 12;
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)(hr_random_next(&random) % spacing ? 'x' : dialect.delimiter);
        if (round % 5 == 0)
            bytes[hr_random_next(&random) % size] = "\"\r\n"[hr_random_next(&random) % 3];
        HR_AUTO_FREE char *copy = exact_copy(bytes, size);
        hr_string line = {copy, size};

        size_t limit = 1 + hr_random_next(&random) % 100;
        HR_AUTO_FREE uint32_t *plain = hr_calloc(limit + HR_CSV_SPLIT_SLACK, sizeof *plain);
        HR_AUTO_FREE uint32_t *fast = hr_calloc(limit + HR_CSV_SPLIT_SLACK, sizeof *fast);
        size_t count = hr_csv_split_c(dialect, line, limit, plain);
        ck_assert_uint_eq(best(dialect, line, limit, fast), count);
        ck_assert_mem_eq(fast, plain, count * sizeof *fast);
    }
}
END_TEST

/* An entry of that description, now and then damaged or cut off, and some bytes after it. */
static hr_reader random_entry(hr_random_stream *random, const hr_short_entry *entry) {
    char bytes[HR_SHORT_MAX_HEADER + 128] = {0}, *value = bytes + entry->header_size;
    uint64_t number = hr_random_next(random) * 0x9e3779b97f4a7c15;
    number >>= hr_random_next(random) % 64;
    size_t size = (size_t)(hr_varint_write(value, number) - value);
    if (entry->dtype != HR_INT64)
        size = entry->dtype == HR_FLOAT32 ? sizeof(float) : hr_random_next(random) % 80;
    for (size_t i = 0; i < entry->header_size; i++)
        bytes[i] = (char)(entry->base[i] + (char)size * entry->growth[i]);
    size += entry->header_size;
    if (hr_random_next(random) % 4 == 0) {
        size_t bit = hr_random_next(random) % (8 * size);
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
    }
    size = size - 2 + hr_random_next(random) % 20;
    return hr_reader_of((hr_string){exact_copy(bytes, size), size});
}

START_TEST(short_entries_are_taken_alike_at_every_level) {
    const hr_dtype dtypes[] = {HR_INT64, HR_FLOAT32, HR_STRING};
    const char key[] = "a key that is as long as the longest that is taken here";
    hr_random_stream random = {.philox = hr_philox_seeded(5, 6)};
    size_t taken = 0;
    for (size_t round = 0; round < 1000; round++) {
        hr_short_entry entry;
        hr_dtype dtype = dtypes[round % 3];
        ck_assert(hr_short_entry_describe((hr_string){key, round % 55}, dtype, &entry));
        hr_lanes all = {.count = HR_MAX_LANES};
        for (int row = 0; row < HR_MAX_LANES; row++)
            all.items[row] = (hr_lane){random_entry(&random, &entry), row};

        hr_lanes plain = all, fast = all;
        hr_string plain_values[HR_MAX_LANES], fast_values[HR_MAX_LANES];
        hr_short_take_c(&entry, plain_values, &plain);
        hr_short_take_for(hr_simd_detect())(&entry, fast_values, &fast);
        ck_assert_uint_eq(fast.count, plain.count);
        ck_assert_mem_eq(fast.items, plain.items, plain.count * sizeof *plain.items);
        for (size_t i = 0; i < plain.count; i++, taken++) {
            size_t size = hr_dtype_size(dtype), offset = (size_t)plain.items[i].row * size;
            ck_assert_mem_eq((char *)fast_values + offset, (char *)plain_values + offset, size);
        }
        for (int row = 0; row < HR_MAX_LANES; row++)
            free((void *)all.items[row].entries.at);
    }
    ck_assert_uint_gt(taken, 1000 * HR_MAX_LANES / 2);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, short_entries_are_taken_alike_at_every_level);
    tcase_add_test(tests, varints_decode_alike_at_every_level);
    tcase_add_test(tests, lines_split_alike_at_every_level);
}
