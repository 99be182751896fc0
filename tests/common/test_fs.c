#include <sys/stat.h>

#include "common/base/macros.h"
#include "common/fs/fs.h"
#include "tests/common/scratch.h"

#define S hr_string_of

static hr_memory *memory;
static hr_fs *anywhere, *confined;

static void set_up(void) {
    scratch_enter();
    static const char *const folders[] = {"data", "data/inner", "data2", "more"};
    for (size_t i = 0; i < HR_COUNT_OF(folders); i++)
        ck_assert_int_eq(mkdir(folders[i], 0700), 0);
    scratch_write("data/file", "inside", 6);
    scratch_write("more/file", "inside", 6);
    scratch_write("data2/file", "outside", 7);
    static const char *const links[][2] = {
        {"more", "alias"},
        {"../more/file", "data/to_more"},
        {"../data2/file", "data/to_outside"},
        {"../data2", "data/to_outer_folder"},
        {"../data2/missing", "data/to_nothing_outside"},
        {"missing", "data/to_nothing"},
        {"loop", "data/loop"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(links); i++)
        ck_assert_int_eq(symlink(links[i][0], links[i][1]), 0);
    ck_assert_int_eq(symlink(scratch_folder, "data/to_top"), 0);
    ASSERT_OK(hr_memory_new(HR_MIB, &memory));
    ASSERT_OK(hr_fs_new(NULL, 0, &anywhere));
    ASSERT_OK(hr_fs_new((const char *[]){"data/", "alias"}, 2, &confined));
}

static void tear_down(void) {
    hr_fs_free(anywhere);
    hr_fs_free(confined);
    ck_assert_uint_eq(hr_memory_in_use(memory), 0);
    hr_memory_free(memory);
    scratch_leave();
}

static void assert_holds(hr_fs *fs, const char *path, const char *expected) {
    HR_AUTO(hr_block) *block = NULL;
    ASSERT_OK(hr_fs_read_all(fs, memory, S(path), &block));
    ck_assert(block && hr_string_is((hr_string){block->data, block->size}, expected));
}

static hr_status try_to_open(hr_fs *fs, hr_string path) {
    HR_AUTO(hr_file) *file = NULL;
    return hr_fs_open(fs, path, &file);
}

static hr_status put(hr_fs *fs, const char *path, hr_write_mode mode, const char *text) {
    HR_AUTO(hr_output) *output = NULL;
    HR_TRY(hr_fs_create(fs, S(path), mode, &output));
    HR_TRY(hr_output_write(output, text, strlen(text)));
    HR_TRY(hr_output_sync(output));
    return hr_output_close(output);
}

START_TEST(reads_at_any_offset) {
    HR_AUTO(hr_file) *file = NULL;
    ASSERT_OK(hr_fs_open(_i ? confined : anywhere, S("data/file"), &file));
    ck_assert_int_eq(hr_file_size(file), 6);
    char bytes[16];
    size_t got = 0;
    ASSERT_OK(hr_file_read(file, 2, bytes, sizeof bytes, &got));
    ck_assert(hr_string_is((hr_string){bytes, got}, "side"));
    ASSERT_OK(hr_file_read(file, 100, bytes, sizeof bytes, &got));
    ck_assert_uint_eq(got, 0);
    ASSERT_FAILS(hr_file_read(file, -1, bytes, 1, &got), HR_INVALID_ARGUMENT, "data/file");
    ASSERT_FAILS(hr_file_read(file, INT64_MAX, bytes, 1, &got), HR_INVALID_ARGUMENT, "data/file");
}
END_TEST

START_TEST(names_what_it_cannot_open) {
    hr_fs *fs = _i ? confined : anywhere;
    ASSERT_FAILS(try_to_open(fs, S("data/missing")), HR_NOT_FOUND, "data/missing");
    ASSERT_FAILS(try_to_open(fs, S("data/to_nothing")), HR_NOT_FOUND, "data/to_nothing");
    ASSERT_FAILS(try_to_open(fs, S("")), HR_NOT_FOUND, "empty");
    ASSERT_FAILS(try_to_open(fs, S("data")), HR_FAILED_PRECONDITION, "data: Is a directory");
    ASSERT_FAILS(try_to_open(fs, S("data/file/x")), HR_FAILED_PRECONDITION, "data/file/x");
    ASSERT_FAILS(try_to_open(fs, S("data/loop")), HR_UNKNOWN, "data/loop");
    ASSERT_FAILS(try_to_open(fs, S("other://bucket/x")), HR_UNIMPLEMENTED, "scheme 'other'");
    ASSERT_FAILS(try_to_open(fs, (hr_string){"data/file\0x", 11}), HR_INVALID_ARGUMENT, "NUL");
    char name[2 * PATH_MAX];
    memset(name, 'x', sizeof name);
    ASSERT_FAILS(try_to_open(fs, (hr_string){name, sizeof name}), HR_INVALID_ARGUMENT, "too long");
}
END_TEST

START_TEST(does_not_wait_for_a_fifo) {
    ck_assert_int_eq(mkfifo("data/fifo", 0600), 0);
    ASSERT_FAILS(try_to_open(anywhere, S("data/fifo")), HR_FAILED_PRECONDITION, "regular file");
    ASSERT_FAILS(put(anywhere, "data/fifo", HR_APPEND, "x"), HR_NOT_FOUND, "data/fifo");
}
END_TEST

START_TEST(a_whole_file_must_fit_the_memory_limit) {
    ck_assert_int_eq(truncate("data/file", 2 * HR_MIB), 0);
    hr_block *block;
    ASSERT_FAILS(hr_fs_read_all(anywhere, memory, S("data/file"), &block), HR_RESOURCE_EXHAUSTED,
                 "data/file");
}
END_TEST

static void assert_matches(hr_fs *fs, const char *pattern, const char *expected) {
    HR_SCOPED(hr_names) paths = {0};
    ASSERT_OK(hr_fs_match(fs, S(pattern), &paths));
    HR_SCOPED(hr_text) joined = {0};
    HR_FOR_EACH (path, &paths)
        hr_text_printf(&joined, "%s ", *path);
    ck_assert_str_eq(hr_text_chars(&joined), expected);
}

START_TEST(matches_patterns) {
    assert_matches(anywhere, "d*/f?l[a-e]", "./data/file ./data2/file ");
    assert_matches(anywhere, "data/*/file", "data/to_outer_folder/file ");
    assert_matches(confined, "data/*/file", "");
    assert_matches(confined, "data/[!t]*", "data/file data/inner data/loop ");
    assert_matches(confined, "data/file", "data/file ");
    assert_matches(confined, "data/missing", "");
    assert_matches(confined, "data/missing/*", "");
    assert_matches(confined, "", "");
    ASSERT_FAILS(hr_fs_match(confined, S("data2/*"), &(hr_names){0}), HR_PERMISSION_DENIED,
                 "data2");
}
END_TEST

START_TEST(writes_lists_renames_and_removes) {
    hr_fs *fs = _i ? confined : anywhere;
    ASSERT_OK(hr_fs_make_folders(fs, S("data/a/b/c/")));
    ASSERT_OK(hr_fs_make_folders(fs, S("data/a/b")));
    ASSERT_FAILS(hr_fs_make_folders(fs, S("data/file")), HR_FAILED_PRECONDITION, "data/file");
    ASSERT_OK(put(fs, "data/a/log", HR_APPEND, "gone"));
    ASSERT_OK(put(fs, "data/a/log", HR_TRUNCATE, "1"));
    ASSERT_OK(put(fs, "data/a/log", HR_APPEND, "2"));
    ASSERT_OK(hr_fs_rename(fs, S("data/a/log"), S("data/a/Z")));
    assert_holds(fs, "data/a/Z", "12");
    ASSERT_OK(hr_fs_write_atomically(fs, S("data/a/Z"), S("new")));
    assert_holds(fs, "data/a/Z", "new");
    ASSERT_FAILS(hr_fs_write_atomically(fs, S("data/a/b"), S("")), HR_FAILED_PRECONDITION, "a/b");

    HR_SCOPED(hr_names) names = {0};
    ASSERT_OK(hr_fs_list(fs, S("data/a"), &names));
    ck_assert(names.count == 2 && hr_streq(names.items[0], "Z") && hr_streq(names.items[1], "b"));
    hr_file_info info = {0};
    ASSERT_OK(hr_fs_stat(fs, S("data/a/Z"), &info));
    ck_assert(info.size == 3 && !info.is_folder && info.modified_ns > 0);
    ASSERT_OK(hr_fs_stat(fs, S("data"), &info));
    ck_assert(info.is_folder);

    ASSERT_FAILS(hr_fs_remove(fs, S("data/a")), HR_FAILED_PRECONDITION, "data/a");
    static const char *const removable[] = {"data/a/Z", "data/a/b/c"};
    for (size_t i = 0; i < HR_COUNT_OF(removable); i++) {
        bool before = false, after = true;
        ASSERT_OK(hr_fs_exists(fs, S(removable[i]), &before));
        ASSERT_OK(hr_fs_remove(fs, S(removable[i])));
        ASSERT_OK(hr_fs_exists(fs, S(removable[i]), &after));
        ck_assert(before && !after);
    }
}
END_TEST

START_TEST(allows_what_ends_inside_a_root) {
    static const char *const paths[] = {
        "data//./inner/../file", "data2/../data/file",    "alias/file", "more/file",
        "data/to_more",          "data/to_top/data/file",
    };
    for (size_t i = 0; i < HR_COUNT_OF(paths); i++)
        assert_holds(confined, paths[i], "inside");
    HR_AUTO_FREE char *url = NULL;
    ASSERT_OK(hr_format(&url, "file://%s/data/file", scratch_folder));
    assert_holds(confined, url, "inside");
    HR_AUTO(hr_fs) *whole = NULL;
    ASSERT_OK(hr_fs_new((const char *[]){"/"}, 1, &whole));
    assert_holds(whole, "data/to_outside", "outside");
}
END_TEST

#define ASSERT_DENIED(expression) ASSERT_FAILS(expression, HR_PERMISSION_DENIED, "--data-root")

START_TEST(denies_what_ends_outside) {
    static const char *const paths[] = {
        "data2/file",
        "data2/missing",
        "data/..",
        "data/../data2/file",
        "data/missing/../../data2/file",
        "data/to_outside",
        "data/to_nothing_outside",
        "data/to_outer_folder/file",
        "data/to_outer_folder/../file",
        "data/to_top/data2/file",
    };
    for (size_t i = 0; i < HR_COUNT_OF(paths); i++) {
        hr_names names;
        bool exists;
        ASSERT_FAILS(try_to_open(confined, S(paths[i])), HR_PERMISSION_DENIED, paths[i]);
        ASSERT_DENIED(put(confined, paths[i], HR_TRUNCATE, "x"));
        ASSERT_DENIED(hr_fs_exists(confined, S(paths[i]), &exists));
        ASSERT_DENIED(hr_fs_list(confined, S(paths[i]), &names));
        ASSERT_DENIED(hr_fs_make_folders(confined, S(paths[i])));
    }
    ASSERT_DENIED(hr_fs_write_atomically(confined, S("data/to_outer_folder/file"), S("x")));
    ASSERT_DENIED(hr_fs_rename(confined, S("data/file"), S("data2/file")));
    ASSERT_DENIED(hr_fs_rename(confined, S("data2/file"), S("data/file")));
    ASSERT_DENIED(hr_fs_remove(confined, S("data/to_outer_folder/file")));
    ASSERT_OK(hr_fs_remove(confined, S("data/to_outside")));
    assert_holds(anywhere, "data2/file", "outside");
}
END_TEST

START_TEST(roots_must_be_folders) {
    hr_fs *fs;
    ASSERT_FAILS(hr_fs_new((const char *[]){"data", "nope"}, 2, &fs), HR_NOT_FOUND,
                 "--data-root nope");
    ASSERT_FAILS(hr_fs_new((const char *[]){""}, 1, &fs), HR_NOT_FOUND, "--data-root");
    ASSERT_FAILS(hr_fs_new((const char *[]){"data/file"}, 1, &fs), HR_FAILED_PRECONDITION,
                 "data/file");
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, reads_at_any_offset, 0, 2);
    tcase_add_loop_test(tests, names_what_it_cannot_open, 0, 2);
    tcase_add_test(tests, does_not_wait_for_a_fifo);
    tcase_add_test(tests, matches_patterns);
    tcase_add_test(tests, a_whole_file_must_fit_the_memory_limit);
    tcase_add_loop_test(tests, writes_lists_renames_and_removes, 0, 2);
    tcase_add_test(tests, allows_what_ends_inside_a_root);
    tcase_add_test(tests, denies_what_ends_outside);
    tcase_add_test(tests, roots_must_be_folders);
}
