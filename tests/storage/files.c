/* Calls common/fs for the tests, one line of input at a time.
 *
 * usage: files MEMORY_LIMIT STALL_MS RETRY_MS [ROOT...]
 *
 * A line is a command and its operands, with tabs between them. The answer is "CODE SIZE\n" and
 * that many bytes: the result, or the failure's message. */
#include <stdio.h>

#include "common/base/macros.h"
#include "common/fs/fs.h"
#include "common/system/clock.h"

#define S hr_string_of

static hr_fs *fs;
static hr_file *file;

static hr_status append_names(const hr_names *names, hr_text *out) {
    HR_FOR_EACH (name, names)
        hr_text_append(out, *name, strlen(*name) + 1);
    return HR_OK;
}

static hr_status open_file(char **operands, hr_text *out) {
    hr_file_free(HR_MOVE(file));
    HR_TRY(hr_fs_open(fs, S(operands[0]), &file));
    hr_text_printf(out, "%jd", hr_file_size(file));
    return HR_OK;
}

static hr_status read_range(char **operands, hr_text *out) {
    size_t size = strtoull(operands[1], NULL, 10);
    HR_AUTO_FREE char *bytes = NULL;
    HR_TRY(HR_NEW_ARRAY(bytes, size));
    HR_TRY(hr_file_read(file, strtoll(operands[0], NULL, 10), bytes, size, &size));
    hr_text_append(out, bytes, size);
    return HR_OK;
}

static hr_status read_all(char **operands, hr_text *out) {
    HR_AUTO(hr_block) *block = NULL;
    HR_TRY(hr_fs_read_all(fs, fs->terms.memory, S(operands[0]), &block));
    hr_text_append(out, block->data, block->size);
    return HR_OK;
}

/* With a third operand, the output is freed without being closed. */
static hr_status copy(char **operands, HR_UNUSED hr_text *out) {
    HR_AUTO(hr_file) *from = NULL;
    HR_AUTO(hr_output) *to = NULL;
    HR_TRY(hr_fs_open(fs, S(operands[0]), &from));
    HR_TRY(hr_fs_create(fs, S(operands[1]), HR_TRUNCATE, &to));
    static char bytes[300000];
    size_t got;
    for (int64_t offset = 0; offset < hr_file_size(from); offset += (int64_t)got) {
        HR_TRY(hr_file_read(from, offset, bytes, sizeof bytes, &got));
        HR_TRY(hr_output_write(to, bytes, got));
    }
    return operands[2] ? HR_OK : hr_output_close(to);
}

static hr_status write_file(char **operands, HR_UNUSED hr_text *out) {
    return hr_fs_write_atomically(fs, S(operands[0]), S(operands[1]));
}

static hr_status describe(char **operands, hr_text *out) {
    hr_file_info info;
    HR_TRY(hr_fs_stat(fs, S(operands[0]), &info));
    hr_text_printf(out, "%jd %jd %d", info.size, info.modified_ns, info.is_folder);
    return HR_OK;
}

static hr_status list(char **operands, hr_text *out) {
    HR_SCOPED(hr_names) names = {0};
    HR_TRY(hr_fs_list(fs, S(operands[0]), &names));
    return append_names(&names, out);
}

static hr_status match(char **operands, hr_text *out) {
    HR_SCOPED(hr_names) paths = {0};
    HR_TRY(hr_fs_match(fs, S(operands[0]), &paths));
    return append_names(&paths, out);
}

static hr_status rename_file(char **operands, HR_UNUSED hr_text *out) {
    return hr_fs_rename(fs, S(operands[0]), S(operands[1]));
}

static hr_status remove_file(char **operands, HR_UNUSED hr_text *out) {
    return hr_fs_remove(fs, S(operands[0]));
}

static hr_status memory_in_use(HR_UNUSED char **operands, hr_text *out) {
    hr_text_printf(out, "%zu", hr_memory_in_use(fs->terms.memory));
    return HR_OK;
}

static const struct {
    const char *name;
    hr_status (*run)(char **operands, hr_text *out);
} commands[] = {
    {"open", open_file},     {"read", read_range},      {"read_all", read_all},
    {"copy", copy},          {"write", write_file},     {"stat", describe},
    {"list", list},          {"match", match},          {"rename", rename_file},
    {"remove", remove_file}, {"memory", memory_in_use},
};

static hr_status run(char *line, hr_text *out) {
    const char *name = strsep(&line, "\t\n");
    char *operands[3];
    for (size_t i = 0; i < HR_COUNT_OF(operands); i++)
        operands[i] = line && *line ? strsep(&line, "\t\n") : NULL;
    for (size_t i = 0; i < HR_COUNT_OF(commands); i++)
        if (hr_streq(name, commands[i].name))
            return commands[i].run(operands, out);
    return hr_error(HR_INTERNAL, "there is no command '%s'", name);
}

static void answer(hr_status status, const hr_text *result) {
    hr_string text =
        status ? S(hr_status_message(status)) : (hr_string){hr_text_chars(result), result->size};
    printf("%s %zu\n", hr_code_name(hr_status_code(status)), text.size);
    fwrite(text.data, 1, text.size, stdout);
    fflush(stdout);
    hr_status_free(status);
}

static hr_status serve(int argc, char **argv) {
    HR_REQUIRE(argc >= 4, "usage: files MEMORY_LIMIT STALL_MS RETRY_MS [ROOT...]");
    HR_AUTO(hr_memory) *memory = NULL;
    HR_TRY(hr_memory_new(strtoull(argv[1], NULL, 10), &memory));
    HR_TRY(hr_fs_new((const char *const *)argv + 4, (size_t)argc - 4, &fs));
    fs->terms = (hr_fs_terms){.memory = memory,
                              .stall_limit = hr_milliseconds(strtoll(argv[2], NULL, 10)),
                              .retry_limit = hr_milliseconds(strtoll(argv[3], NULL, 10))};
    HR_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        HR_SCOPED(hr_text) result = {0};
        answer(run(line, &result), &result);
    }
    hr_fs_free(HR_MOVE(fs));
    hr_file_free(HR_MOVE(file));
    HR_REQUIRE(hr_memory_in_use(memory) == 0, "%zu bytes are in use", hr_memory_in_use(memory));
    return HR_OK;
}

int main(int argc, char **argv) {
    hr_status status = serve(argc, argv);
    if (!status)
        return 0;
    fprintf(stderr, "%s\n", hr_status_message(status));
    hr_status_free(status);
    return 1;
}
