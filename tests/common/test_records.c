/* The expectations at the edges are what TensorFlow's readers do, but for cut compressed files. */
#include <endian.h>

#include "common/hash/crc32c.h"
#include "common/random/philox.h"
#include "common/records/compression.h"
#include "common/records/reader.h"
#include "common/records/writer.h"
#include "tests/common/scratch.h"

#define BYTES(literal) ((hr_string){literal, sizeof(literal) - 1})
#define PATH "records"

static const char *const compressions[] = {"", "GZIP", "ZLIB"};

/* "abc", "" and "hello", as TensorFlow writes them. They start at 0, 19 and 35. */
static const char sample[] = "\x03\0\0\0\0\0\0\0\xb0\x99I\x0e"
                             "abcnW\xf1!"
                             "\0\0\0\0\0\0\0\0)\x03\x98\x07\xd8\xea\x82\xa2"
                             "\x05\0\0\0\0\0\0\0\xea\xb2\x04>hello\xbb\x1f\x1c\x19";

static hr_memory *memory;
static hr_fs *fs;
static hr_random_stream chance;

/* What the last read_all found. Every block is kept until then, to show that none is rewritten. */
static HR_VECTOR(hr_string) found;
static HR_VECTOR(hr_object *) owners;

static void forget(void) {
    HR_FOR_EACH (owner, &owners)
        hr_object_unref(*owner);
    owners.count = found.count = 0;
}

static void set_up(void) {
    scratch_enter();
    ASSERT_OK(hr_memory_new(64 * HR_MIB, &memory));
    ASSERT_OK(hr_fs_new(NULL, 0, &fs));
    chance = (hr_random_stream){.philox = hr_philox_seeded(5, 6)};
}

static void tear_down(void) {
    forget();
    free(HR_MOVE(found).items);
    free(HR_MOVE(owners).items);
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
    hr_memory_free(memory);
    hr_fs_free(fs);
    scratch_leave();
}

static hr_record_options options_for(hr_record_format format, const char *compression) {
    return (hr_record_options){
        .format = format,
        .path = BYTES(PATH),
        .compression = hr_string_of(compression),
    };
}

static hr_record_options fixed(const char *compression, int64_t header, int64_t record,
                               int64_t footer) {
    hr_record_options options = options_for(HR_FIXED_LENGTH, compression);
    options.header_bytes = header;
    options.record_bytes = record;
    options.footer_bytes = footer;
    return options;
}

static hr_status read_rest(hr_record_reader *reader) {
    for (size_t count = 1; count > 0; found.count += count) {
        size_t max = 1 + hr_random_next(&chance) % 50;
        hr_object *owner = NULL;
        HR_TRY(HR_VECTOR_RESERVE(&found, max));
        HR_TRY(hr_record_reader_read(reader, max, found.items + found.count, &count, &owner));
        ck_assert_uint_le(count, max);
        HR_TRY(HR_VECTOR_PUSH(&owners, hr_object_ref(owner)));
    }
    return HR_OK;
}

static hr_status read_all(hr_record_options options) {
    forget();
    HR_AUTO(hr_record_reader) *reader = NULL;
    HR_TRY(hr_record_reader_open(fs, memory, &options, &reader));
    return read_rest(reader);
}

/* `expected` has a "|" after each record. */
static void assert_found(const char *expected) {
    HR_SCOPED(hr_text) joined = {0};
    HR_FOR_EACH (record, &found) {
        hr_text_append(&joined, record->data, record->size);
        hr_text_append(&joined, "|", 1);
    }
    ck_assert_str_eq(hr_text_chars(&joined), expected);
}

static void assert_reads(hr_record_options options, const char *expected) {
    ASSERT_OK(read_all(options));
    assert_found(expected);
}

static void append_encoded(hr_text *file, const char *compression, hr_string contents) {
    if (!*compression) {
        hr_text_append(file, contents.data, contents.size);
        return;
    }
    z_stream zlib = {.next_in = (Bytef *)contents.data, .avail_in = (uInt)contents.size};
    int bits = hr_zlib_window_bits(hr_streq(compression, "GZIP") ? HR_GZIP : HR_ZLIB);
    ck_assert_int_eq(deflateInit2(&zlib, 1, Z_DEFLATED, bits, 8, Z_DEFAULT_STRATEGY), Z_OK);
    for (int result = Z_OK; result == Z_OK;) {
        Bytef piece[4096];
        zlib.next_out = piece;
        zlib.avail_out = sizeof piece;
        result = deflate(&zlib, Z_FINISH);
        hr_text_append(file, piece, sizeof piece - zlib.avail_out);
    }
    ck_assert_int_eq(deflateEnd(&zlib), Z_OK);
}

static void store(const char *compression, hr_string contents) {
    HR_SCOPED(hr_text) file = {0};
    append_encoded(&file, compression, contents);
    scratch_write(PATH, file.data, file.size);
}

static hr_block *random_letters(size_t size) {
    hr_block *block = NULL;
    ASSERT_OK(hr_block_new(memory, size, &block));
    for (size_t i = 0; i < size; i++)
        block->data[i] = (char)('a' + hr_random_next(&chance) % 4);
    return block;
}

enum {
    MIXED_COUNT = 2000,
    LARGEST = 600000
};

/* Mostly short records, with runs of long ones and one that is longer than a window. */
static void pick_mixed(const hr_block *letters, hr_string *records) {
    for (size_t i = 0; i < MIXED_COUNT; i++) {
        size_t size = i == 1000 ? LARGEST : hr_random_next(&chance) % (i % 500 < 4 ? 90000 : 600);
        records[i] =
            (hr_string){letters->data + hr_random_next(&chance) % (LARGEST - size + 1), size};
    }
}

static void assert_found_mixed(const hr_string *records) {
    ck_assert_uint_eq(found.count, MIXED_COUNT);
    size_t equal = 0;
    for (size_t i = 0; i < found.count; i++)
        equal += hr_string_equal(found.items[i], records[i]);
    ck_assert_uint_eq(equal, MIXED_COUNT);
}

static void write_tfrecords(const char *compression, const hr_string *records, size_t count,
                            hr_object *owner) {
    HR_AUTO(hr_record_writer) *writer = NULL;
    ASSERT_OK(hr_record_writer_open(fs, BYTES(PATH), hr_string_of(compression), &writer));
    for (size_t i = 0; i < count; i++) {
        HR_SCOPED(hr_rope) rope = {.memory = memory};
        size_t copied = owner ? records[i].size / 3 : records[i].size;
        hr_rope_append(&rope, records[i].data, copied);
        if (owner)
            hr_rope_refer(&rope, records[i].data + copied, records[i].size - copied, owner);
        ASSERT_OK(hr_rope_finish(&rope));
        ASSERT_OK(hr_record_writer_write(writer, &rope));
    }
    ASSERT_OK(hr_record_writer_finish(writer));
}

START_TEST(writes_the_bytes_that_tensorflow_writes) {
    write_tfrecords("", (hr_string[]){BYTES("abc"), BYTES(""), BYTES("hello")}, 3, NULL);
    HR_AUTO(hr_block) *file = NULL;
    ASSERT_OK(hr_fs_read_all(fs, memory, BYTES(PATH), &file));
    ck_assert(hr_string_equal((hr_string){file->data, file->size}, BYTES(sample)));
}
END_TEST

START_TEST(reads_back_tfrecords_of_mixed_sizes) {
    HR_AUTO(hr_block) *letters = random_letters(LARGEST);
    hr_string records[MIXED_COUNT];
    pick_mixed(letters, records);
    write_tfrecords(compressions[_i], records, MIXED_COUNT, &letters->object);
    ASSERT_OK(read_all(options_for(HR_TFRECORD, compressions[_i])));
    assert_found_mixed(records);
}
END_TEST

START_TEST(large_tfrecords_get_blocks_of_their_own) {
    HR_AUTO(hr_block) *letters = random_letters(100000);
    hr_string records[8];
    for (size_t i = 0; i < HR_COUNT_OF(records); i++)
        records[i] = (hr_string){letters->data, letters->size};
    write_tfrecords("", records, HR_COUNT_OF(records), &letters->object);
    ASSERT_OK(read_all(options_for(HR_TFRECORD, "")));
    ck_assert_uint_le(hr_block_cast(owners.items[owners.count - 3])->size, letters->size + 28);
}
END_TEST

START_TEST(a_cut_tfrecord_is_data_loss) {
    for (size_t size = 0; size < sizeof sample - 1; size++) {
        store(compressions[_i], (hr_string){sample, size});
        size_t start = size >= 35 ? 35 : size >= 19 ? 19 : 0;
        char message[64];
        snprintf(message, sizeof message, PATH ": truncated record at %zu", start);
        hr_status status = read_all(options_for(HR_TFRECORD, compressions[_i]));
        if (size == start)
            ASSERT_OK(status);
        else
            ASSERT_FAILS(status, HR_DATA_LOSS, message);
        assert_found(start == 35 ? "abc||" : start == 19 ? "abc|" : "");
    }
}
END_TEST

START_TEST(every_flipped_bit_is_found) {
    for (size_t bit = 35 * 8; bit < 8 * (sizeof sample - 1); bit++) {
        uint8_t bytes[sizeof sample - 1];
        memcpy(bytes, sample, sizeof bytes);
        bytes[bit / 8] ^= 1U << bit % 8;
        scratch_write(PATH, bytes, sizeof bytes);
        ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "")), HR_DATA_LOSS,
                     PATH ": corrupted record at 35");
        assert_found("abc||");
    }
}
END_TEST

static void store_header(const char *compression, uint64_t length) {
    static char file[HR_MIB];
    length = htole64(length);
    uint32_t crc = htole32(hr_crc32c_mask(hr_crc32c_for(HR_SIMD_SCALAR)(0, &length, 8)));
    memcpy(mempcpy(file, &length, 8), &crc, 4);
    store(compression, (hr_string){file, sizeof file});
}

START_TEST(a_false_length_takes_no_memory) {
    static const uint64_t lengths[] = {HR_GIB / 2, INT64_MAX, UINT64_MAX - 15, UINT64_MAX};
    for (size_t i = 0; i < HR_COUNT_OF(lengths); i++) {
        store_header("", lengths[i]);
        ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "")), HR_DATA_LOSS, "truncated record at 0");
    }
    store_header("GZIP", HR_MAX_UNVERIFIED_RECORD + 1);
    ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "GZIP")), HR_RESOURCE_EXHAUSTED,
                 "longer than the limit");
}
END_TEST

START_TEST(a_snappy_block_past_the_limit_is_not_expanded) {
    static const char start[] = "\x03\0\0\0\x81\x80\x80\x80\x04"; /* 48 MiB for 1 GiB and a byte */
    scratch_write(PATH, start, sizeof start - 1);
    ck_assert_int_eq(truncate(PATH, 4 + 48 * HR_MIB), 0);
    ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "SNAPPY")), HR_RESOURCE_EXHAUSTED,
                 PATH ": the SNAPPY block at offset 0 expands past the limit");
}
END_TEST

START_TEST(starts_at_an_offset) {
    store(compressions[_i], BYTES(sample));
    hr_record_options options = options_for(HR_TFRECORD, compressions[_i]);
    options.offset = 19;
    assert_reads(options, "|hello|");
    options.offset = INT64_MAX;
    assert_reads(options, "");
    options.offset = 5;
    ASSERT_FAILS(read_all(options), HR_DATA_LOSS, "corrupted record at 5");
    options.offset = -1;
    ASSERT_FAILS(read_all(options), HR_INVALID_ARGUMENT, "negative");
}
END_TEST

START_TEST(a_file_that_shrinks_is_data_loss) {
    store("", BYTES("a\nb\nc\n"));
    hr_record_options options = options_for(HR_TEXT_LINES, "");
    HR_AUTO(hr_record_reader) *reader = NULL;
    ASSERT_OK(hr_record_reader_open(fs, memory, &options, &reader));
    ck_assert_int_eq(truncate(PATH, 3), 0);
    ASSERT_FAILS(read_rest(reader), HR_DATA_LOSS, "truncated at offset 3");
    assert_found("a|");
}
END_TEST

START_TEST(unknown_compression_is_ignored_for_tfrecords_only) {
    store("", BYTES(sample));
    assert_reads(options_for(HR_TFRECORD, "gzip"), "abc||hello|");
    ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "SNAPPY")), HR_DATA_LOSS, "SNAPPY block");
    ASSERT_FAILS(read_all(options_for(HR_TEXT_LINES, "gzip")), HR_INVALID_ARGUMENT, "'gzip'");
    ASSERT_FAILS(read_all(fixed("gzip", 0, 1, 0)), HR_INVALID_ARGUMENT, "'gzip'");
    ASSERT_FAILS(read_all(options_for(HR_TFRECORD, "GZIP")), HR_DATA_LOSS, PATH ": bad GZIP data");
}
END_TEST

START_TEST(only_gzip_has_several_members) {
    HR_SCOPED(hr_text) gzip = {0};
    append_encoded(&gzip, "GZIP", BYTES("a\nb"));
    append_encoded(&gzip, "GZIP", BYTES(""));
    append_encoded(&gzip, "GZIP", BYTES("c\n"));
    scratch_write(PATH, gzip.data, gzip.size);
    assert_reads(options_for(HR_TEXT_LINES, "GZIP"), "a|bc|");
    hr_text_append(&gzip, "junk", 4);
    scratch_write(PATH, gzip.data, gzip.size);
    ASSERT_FAILS(read_all(options_for(HR_TEXT_LINES, "GZIP")), HR_DATA_LOSS, "bad GZIP data");
    assert_found("a|bc|");

    HR_SCOPED(hr_text) zlib = {0};
    append_encoded(&zlib, "ZLIB", BYTES("a\n"));
    append_encoded(&zlib, "ZLIB", BYTES("b\n"));
    scratch_write(PATH, zlib.data, zlib.size);
    assert_reads(options_for(HR_TEXT_LINES, "ZLIB"), "a|");
}
END_TEST

START_TEST(a_cut_compressed_file_is_data_loss) {
    HR_SCOPED(hr_text) file = {0};
    append_encoded(&file, compressions[_i], BYTES("one\ntwo\nthree"));
    scratch_write(PATH, "", 0);
    assert_reads(options_for(HR_TEXT_LINES, compressions[_i]), "");
    for (size_t size = 1; size < file.size; size++) {
        scratch_write(PATH, file.data, size);
        ASSERT_FAILS(read_all(options_for(HR_TEXT_LINES, compressions[_i])), HR_DATA_LOSS,
                     "truncated");
    }
    assert_found("one|two|");
}
END_TEST

START_TEST(lines_lose_every_carriage_return) {
    static const char *const cases[][2] = {
        {"", ""},
        {"\n", "|"},
        {"a\nb\r", "a|b|"},
        {"a\r\nb\rc\r\r\n\r\n\r", "a|bc||"},
        {"\xef\xbb\xbfx\n\ny", "\xef\xbb\xbfx||y|"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        store(compressions[_i], hr_string_of(cases[i][0]));
        assert_reads(options_for(HR_TEXT_LINES, compressions[_i]), cases[i][1]);
    }
}
END_TEST

START_TEST(reads_lines_of_mixed_sizes) {
    HR_AUTO(hr_block) *letters = random_letters(LARGEST);
    hr_string lines[MIXED_COUNT];
    pick_mixed(letters, lines);
    HR_SCOPED(hr_text) text = {0};
    for (size_t i = 0; i < MIXED_COUNT; i++)
        hr_text_printf(&text, "%.*s%s", (int)lines[i].size, lines[i].data,
                       i > 1400 ? "\r\n" : "\n");
    store(compressions[_i], (hr_string){text.data, text.size});
    ASSERT_OK(read_all(options_for(HR_TEXT_LINES, compressions[_i])));
    assert_found_mixed(lines);
}
END_TEST

START_TEST(fixed_length_sizes_must_fit_the_file) {
    const char *compression = compressions[_i];
    store(compression, BYTES("0123456789"));
    assert_reads(fixed(compression, 2, 3, 2), "234|567|");
    assert_reads(fixed(compression, 10, 2, 0), "");
    assert_reads(fixed(compression, 0, 2, 10), "");
    ASSERT_FAILS(read_all(fixed(compression, 0, 3, 0)), _i ? HR_DATA_LOSS : HR_INVALID_ARGUMENT,
                 "not an exact multiple");
    assert_found(_i ? "012|345|678|" : "");
    ASSERT_FAILS(read_all(fixed(compression, 6, 1, 6)), HR_INVALID_ARGUMENT, "smaller than");
    ASSERT_FAILS(read_all(fixed(compression, INT64_MAX, 1, 1)), HR_INVALID_ARGUMENT,
                 "smaller than");
    ASSERT_FAILS(read_all(fixed(compression, -1, 1, 0)), HR_INVALID_ARGUMENT, "header_bytes");
    ASSERT_FAILS(read_all(fixed(compression, 0, 0, 0)), HR_INVALID_ARGUMENT, "record_bytes");
    ASSERT_FAILS(read_all(fixed(compression, 0, 1, -1)), HR_INVALID_ARGUMENT, "footer_bytes");
    ASSERT_FAILS(read_all(fixed(compression, 0, INT64_MAX, INT64_MAX)),
                 _i ? HR_RESOURCE_EXHAUSTED : HR_INVALID_ARGUMENT, PATH);
}
END_TEST

START_TEST(fixed_length_records_are_aligned) {
    enum {
        HEADER = 7,
        BODY = 960000,
        FOOTER = 301
    };
    HR_AUTO(hr_block) *letters = random_letters(HEADER + BODY + FOOTER);
    store(compressions[_i], (hr_string){letters->data, letters->size});
    static const size_t sizes[] = {192, 96000, 320000};
    for (size_t s = 0; s < HR_COUNT_OF(sizes); s++) {
        ASSERT_OK(read_all(fixed(compressions[_i], HEADER, (int64_t)sizes[s], FOOTER)));
        size_t right = 0;
        for (size_t i = 0; i < found.count; i++) {
            hr_string expected = {letters->data + HEADER + i * sizes[s], sizes[s]};
            right += (uintptr_t)found.items[i].data % 64 == 0 &&
                     hr_string_equal(found.items[i], expected);
        }
        ck_assert_uint_eq(found.count, BODY / sizes[s]);
        ck_assert_uint_eq(right, found.count);
    }
}
END_TEST

void hr_add_tests(TCase *tests) {
    const int all = HR_COUNT_OF(compressions);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, writes_the_bytes_that_tensorflow_writes);
    tcase_add_loop_test(tests, reads_back_tfrecords_of_mixed_sizes, 0, all);
    tcase_add_test(tests, large_tfrecords_get_blocks_of_their_own);
    tcase_add_loop_test(tests, a_cut_tfrecord_is_data_loss, 0, all);
    tcase_add_test(tests, every_flipped_bit_is_found);
    tcase_add_test(tests, a_false_length_takes_no_memory);
    tcase_add_test(tests, a_snappy_block_past_the_limit_is_not_expanded);
    tcase_add_loop_test(tests, starts_at_an_offset, 0, all);
    tcase_add_test(tests, a_file_that_shrinks_is_data_loss);
    tcase_add_test(tests, unknown_compression_is_ignored_for_tfrecords_only);
    tcase_add_test(tests, only_gzip_has_several_members);
    tcase_add_loop_test(tests, a_cut_compressed_file_is_data_loss, 1, all);
    tcase_add_loop_test(tests, lines_lose_every_carriage_return, 0, all);
    tcase_add_loop_test(tests, reads_lines_of_mixed_sizes, 0, all);
    tcase_add_loop_test(tests, fixed_length_sizes_must_fit_the_file, 0, all);
    tcase_add_loop_test(tests, fixed_length_records_are_aligned, 0, all);
}
