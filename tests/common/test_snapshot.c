#include "common/graph/sources.h"
#include "common/snapshot/chunk_list.h"
#include "common/snapshot/elements.h"
#include "common/snapshot/split_files.h"
#include "tests/common/pooled.h"
#include "tests/common/scratch.h"

static const char *const compressions[] = {"", "GZIP", "ZLIB", "SNAPPY", "unknown"};
static hr_snapshot_folder folder;

static void set_up(void) {
    scratch_enter();
    open_pool();
    hr_fs *fs;
    ASSERT_OK(hr_fs_new(NULL, 0, &fs));
    ASSERT_OK(hr_snapshot_folder_at(fs, memory, hr_string_of("./"), &folder));
    ASSERT_OK(hr_fs_make_folders(fs, hr_string_of("chunks")));
}

static void tear_down(void) {
    hr_fs_free(folder.fs);
    close_pool();
    scratch_leave();
}

START_TEST(names_have_one_spelling) {
    int64_t numbers[3];
    ck_assert(hr_snapshot_parse_name("chunk_0_12_-1", "chunk", 3, numbers));
    ck_assert(numbers[0] == 0 && numbers[1] == 12 && numbers[2] == -1);
    static const char *const bad[] = {"split",
                                      "split_1",
                                      "split_1_",
                                      "split_1_2_3",
                                      "split_-1_2",
                                      "split_01_2",
                                      "split_+1_2",
                                      "split_1_2x",
                                      "splits_1_2",
                                      "chunk_1_2",
                                      "split_1_99999999999999999999"};
    for (size_t i = 0; i < HR_COUNT_OF(bad); i++)
        ck_assert_msg(!hr_snapshot_parse_name(bad[i], "split", 2, numbers), "%s", bad[i]);
}
END_TEST

START_TEST(refuses_a_base_that_is_no_path) {
    static char long_path[PATH_MAX];
    memset(long_path, 'a', sizeof long_path - 1);
    const hr_string bases[] = {{"", 0}, {"a\0b", 3}, hr_string_of(long_path)};
    for (size_t i = 0; i < HR_COUNT_OF(bases); i++)
        ASSERT_FAILS(hr_snapshot_folder_at(NULL, NULL, bases[i], &(hr_snapshot_folder){0}),
                     HR_INVALID_ARGUMENT, "not a snapshot's path");
}
END_TEST

START_TEST(listed_chunks_keep_their_places) {
    HR_SCOPED(hr_chunk_list) list = {0};
    scratch_write("chunks/chunk_0_10_1", "", 0);
    scratch_write("chunks/chunk_2_9_-1", "", 0);
    scratch_write("chunks/chunk_1_9_1", "", 0);
    scratch_write("chunks/chunk_3_0_1.tmp", "", 0);
    ASSERT_OK(hr_chunk_list_refresh(&list, &folder));
    ck_assert(!list.is_complete);
    scratch_write("chunks/chunk_3_0_1", "", 0);
    scratch_write("DONE", "", 0);
    ASSERT_OK(hr_chunk_list_refresh(&list, &folder));
    static const char *const expected[] = {"./chunks/chunk_1_9_1", "./chunks/chunk_2_9_-1",
                                           "./chunks/chunk_0_10_1", "./chunks/chunk_3_0_1"};
    ck_assert(list.is_complete && list.paths.count == HR_COUNT_OF(expected));
    for (size_t i = 0; i < list.paths.count; i++)
        ck_assert_str_eq(list.paths.items[i], expected[i]);
}
END_TEST

START_TEST(an_error_comes_back_under_a_final_code) {
    ASSERT_OK(hr_snapshot_check_error(&folder));
    ASSERT_OK(hr_snapshot_write_error(&folder, HR_NOT_FOUND, "a \"quoted\"\ncause"));
    ASSERT_FAILS(hr_snapshot_check_error(&folder), HR_NOT_FOUND, "a \"quoted\"\ncause");
    ASSERT_OK(hr_snapshot_write_error(&folder, HR_UNAVAILABLE, "away"));
    ASSERT_FAILS(hr_snapshot_check_error(&folder), HR_INTERNAL, "away");
    scratch_write("ERROR", "", 0);
    ASSERT_FAILS(hr_snapshot_check_error(&folder), HR_UNKNOWN, "could not be written");
}
END_TEST

START_TEST(split_files_come_back_in_order) {
    hr_source source = {.count = 100, .first = 50, .step = 2};
    for (int64_t local = 0; local < 12; local++) {
        hr_split_file file = {3, 1, local < 11 ? 2 : 10, local, local + 5};
        hr_split_tensor split;
        hr_source_split(&source, local, &split);
        ASSERT_OK(hr_fs_make_folders(folder.fs,
                                     HR_SNAPSHOT_PATH(&folder, HR_STREAM_REPETITION, file.stream,
                                                      file.source, file.repetition)));
        ASSERT_OK(hr_split_file_write(&folder, &file, &split.proto));
    }
    HR_SCOPED(hr_split_files) files = {0};
    ASSERT_OK(hr_split_files_list(&folder, 3, 1, &files));
    ASSERT_OK(hr_split_files_check(&folder, &files));
    ck_assert(files.count == 12 && files.items[11].repetition == 10);
    HR_SCOPED(hr_tensor) split = {0};
    ASSERT_OK(hr_split_file_read(&folder, &files.items[10], &split));
    ck_assert_int_eq(hr_tensor_int_at(&split, 0), 70);
    HR_VECTOR_REMOVE(&files, 4);
    ASSERT_FAILS(hr_split_files_check(&folder, &files), HR_DATA_LOSS, "split_5_10");
}
END_TEST

#define CHUNK "chunks/chunk_0_0_-1"

static char text[300 * HR_KIB];

/* Element i is i, and the first i x `step` bytes of the text. */
static void write_chunk(const char *compression, int64_t count, size_t step) {
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)(i * i >> 7);
    HR_SCOPED(hr_element_writer) writer = {0};
    ASSERT_OK(hr_element_writer_open(&writer, folder.fs, memory, hr_string_of(CHUNK),
                                     hr_string_of(compression)));
    for (int64_t i = 0; i < count; i++) {
        hr_tensor tensors[] = {hr_tensor_of_int64(i),
                               hr_tensor_of_string((hr_string){text, (size_t)i * step}, NULL)};
        ASSERT_OK(hr_element_writer_write(&writer, tensors, 2));
    }
    ASSERT_OK(hr_record_writer_finish(writer.records));
}

static hr_status read_chunk(const char *compression, size_t step, int64_t *count) {
    HR_SCOPED(hr_element_reader) reader = {0};
    HR_TRY(hr_element_reader_open(&reader, folder.fs, memory, hr_string_of(CHUNK),
                                  hr_string_of(compression)));
    for (*count = 0;; ++*count) {
        hr_tensor tensors[2] = {0};
        bool end = true;
        hr_status status = hr_element_reader_read(&reader, tensors, 2, &end);
        if (!status && !end)
            ck_assert(hr_tensor_int_at(&tensors[0], 0) == *count &&
                      hr_string_equal(*(const hr_string *)hr_tensor_data(&tensors[1]),
                                      (hr_string){text, (size_t)*count * step}));
        hr_tensors_clear(tensors, 2);
        if (status || end)
            return status;
    }
}

START_TEST(elements_come_back) {
    int64_t count = 0;
    write_chunk(compressions[_i], 5, sizeof text / 4);
    ASSERT_OK(read_chunk(compressions[_i], sizeof text / 4, &count));
    ck_assert_int_eq(count, 5);
}
END_TEST

START_TEST(every_cut_within_an_element_is_data_loss) {
    int64_t count = 0;
    write_chunk(compressions[_i], 1, 0);
    hr_file_info info;
    ASSERT_OK(hr_fs_stat(folder.fs, hr_string_of(CHUNK), &info));
    for (int64_t size = info.size - 1; size > 0; size--) {
        ck_assert_int_eq(truncate(CHUNK, size), 0);
        ASSERT_FAILS(read_chunk(compressions[_i], 0, &count), HR_DATA_LOSS, CHUNK);
    }
}
END_TEST

START_TEST(a_snappy_block_cannot_claim_much_memory) {
    static const char block[] = "\0\0\0\6\xff\xff\xff\xff\x0f\0";
    int64_t count = 0;
    scratch_write(CHUNK, block, sizeof block - 1);
    ASSERT_FAILS(read_chunk("SNAPPY", 0, &count), HR_DATA_LOSS, "corrupted");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, names_have_one_spelling);
    tcase_add_test(tests, refuses_a_base_that_is_no_path);
    tcase_add_test(tests, listed_chunks_keep_their_places);
    tcase_add_test(tests, an_error_comes_back_under_a_final_code);
    tcase_add_test(tests, split_files_come_back_in_order);
    tcase_add_loop_test(tests, elements_come_back, 0, HR_COUNT_OF(compressions));
    tcase_add_loop_test(tests, every_cut_within_an_element_is_data_loss, 0,
                        HR_COUNT_OF(compressions));
    tcase_add_test(tests, a_snappy_block_cannot_claim_much_memory);
}
