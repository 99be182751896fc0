#include "common/snapshot/layout.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/wire/field.h"
#include "common/wire/message.h"
#include "common/wire/text_format.h"
#include "proto/snapshot.pb-c.h"

hr_status hr_snapshot_folder_at(hr_fs *fs, hr_memory *memory, hr_string base,
                                hr_snapshot_folder *out) {
    HR_REQUIRE(base.size > 0 && base.size < sizeof out->base && !memchr(base.data, 0, base.size),
               "'%.*s' is not a snapshot's path, which has 1 to %zu bytes and no NUL",
               HR_STRING_ARGS(base), sizeof out->base - 1);
    out->fs = fs;
    out->memory = memory;
    *(char *)hr_copy_bytes(out->base, base.data, base.size) = '\0';
    return HR_OK;
}

hr_path hr_snapshot_path(const hr_snapshot_folder *folder, const char *format, ...) {
    hr_path path;
    char *end = stpcpy(path.chars, folder->base);
    if (end[-1] != '/')
        *end++ = '/';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, sizeof path.chars - (size_t)(end - path.chars), format, arguments);
    va_end(arguments);
    return path;
}

static bool is_draft(const char *name) {
    const char *extension = strrchr(name, '.');
    return extension && hr_streq(extension, ".tmp");
}

hr_status hr_snapshot_list(hr_fs *fs, hr_string folder, hr_names *out) {
    hr_names names = {0};
    hr_status status = hr_fs_list(fs, folder, &names);
    if (status && hr_status_code(status) != HR_NOT_FOUND)
        return status;
    hr_status_free(status);
    size_t kept = 0;
    HR_FOR_EACH (name, &names) {
        if (is_draft(*name))
            free(*name);
        else
            names.items[kept++] = *name;
    }
    names.count = kept;
    *out = names;
    return HR_OK;
}

bool hr_snapshot_parse_name(const char *name, const char *prefix, size_t count, int64_t *numbers) {
    if (!hr_starts_with(name, prefix))
        return false;
    const char *next = name + strlen(prefix);
    for (size_t i = 0; i < count; i++) {
        if (*next++ != '_')
            return false;
        /* Paths are made from the numbers again, so each has one spelling. */
        bool is_plain =
            isdigit((unsigned char)next[0]) && !(next[0] == '0' && isdigit((unsigned char)next[1]));
        if (!is_plain && !(i == 2 && hr_streq(next, "-1")))
            return false;
        char *end;
        errno = 0;
        numbers[i] = strtoll(next, &end, 10);
        if (errno || numbers[i] == INT64_MAX)
            return false;
        next = end;
    }
    return !*next;
}

hr_status hr_snapshot_read(const hr_snapshot_folder *folder, const char *name, hr_message_form form,
                           const ProtobufCMessageDescriptor *type, void *out) {
    hr_path path = hr_snapshot_path(folder, "%s", name);
    HR_AUTO(hr_block) *block = NULL;
    HR_TRY(hr_fs_read_all(folder->fs, folder->memory, hr_string_of(path.chars), &block));
    hr_string contents = {block->data, block->size};
    hr_status status = form == HR_TEXT_FILE ? hr_text_format_parse(type, contents, out)
                                            : hr_message_parse(type, contents, out);
    return status ? hr_annotate(hr_recode(status, HR_DATA_LOSS), "%s", path.chars) : HR_OK;
}

hr_status hr_snapshot_write(const hr_snapshot_folder *folder, const char *name,
                            hr_message_form form, const void *message) {
    HR_SCOPED(hr_text) contents = {0};
    if (form == HR_TEXT_FILE)
        hr_text_format_print(message, &contents);
    else
        HR_TRY(hr_field_put_all(&contents, message));
    HR_TRY(hr_text_status(&contents));
    return hr_fs_write_atomically(folder->fs, HR_SNAPSHOT_PATH(folder, "%s", name),
                                  (hr_string){contents.data, contents.size});
}

static hr_code known_code(int code) {
    return code > HR_CODE_OK && code <= HR_UNAUTHENTICATED ? (hr_code)code : HR_UNKNOWN;
}

hr_status hr_snapshot_write_error(const hr_snapshot_folder *folder, int code, const char *message) {
    Tf__SnapshotError error = TF__SNAPSHOT_ERROR__INIT;
    error.code = (Tf__SnapshotError__Code)known_code(code);
    error.message = message;
    return hr_snapshot_write(folder, HR_SNAPSHOT_ERROR, HR_TEXT_FILE, &error);
}

hr_status hr_snapshot_check_error(const hr_snapshot_folder *folder) {
    bool has_failed;
    HR_TRY(hr_fs_exists(folder->fs, HR_SNAPSHOT_PATH(folder, HR_SNAPSHOT_ERROR), &has_failed));
    if (!has_failed)
        return HR_OK;
    HR_AUTO_MESSAGE Tf__SnapshotError *error = NULL;
    HR_TRY(hr_snapshot_read(folder, HR_SNAPSHOT_ERROR, HR_TEXT_FILE,
                            &tf__snapshot_error__descriptor, &error));
    hr_code code = known_code((int)error->code);
    if (code == HR_UNAVAILABLE || code == HR_ABORTED || code == HR_CANCELLED ||
        code == HR_DEADLINE_EXCEEDED)
        code = HR_INTERNAL;
    return hr_error(code, "the snapshot at %s could not be written: %s", folder->base,
                    error->message);
}
