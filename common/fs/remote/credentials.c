#include "common/fs/remote/credentials.h"

#include "common/base/macros.h"
#include "common/base/trim.h"
#include "common/fs/fs.h"

#define LARGEST_FILE HR_MIB

static hr_status set_part(char **part, hr_string text) {
    text = hr_string_trim(text);
    for (size_t i = 0; i < text.size; i++)
        HR_REQUIRE(isprint((unsigned char)text.data[i]), "a key or a token is not plain ASCII");
    return text.size > 0 ? hr_format(part, "%.*s", (int)text.size, text.data) : HR_OK;
}

hr_status hr_credentials_set(hr_credentials *credentials, hr_string key_id, hr_string secret,
                             hr_string token) {
    HR_SCOPED(hr_credentials) fresh = {0};
    HR_TRY(set_part(&fresh.key_id, key_id));
    HR_TRY(set_part(&fresh.secret, secret));
    HR_TRY(set_part(&fresh.token, token));
    HR_REQUIRE(!fresh.key_id == !fresh.secret, "an access key needs both its id and its secret");
    hr_credentials_clear(credentials);
    *credentials = HR_MOVE(fresh);
    return HR_OK;
}

void hr_credentials_clear(hr_credentials *credentials) {
    free(credentials->key_id);
    free(credentials->secret);
    free(credentials->token);
    *credentials = (hr_credentials){0};
}

const char *hr_first_variable(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

hr_status hr_read_own_file(const char *path, hr_text *out) {
    HR_AUTO(hr_fs) *anywhere = NULL;
    HR_AUTO(hr_file) *file = NULL;
    HR_TRY(hr_fs_new(NULL, 0, &anywhere));
    HR_TRY(hr_fs_open(anywhere, hr_string_of(path), &file));
    size_t size = (size_t)hr_file_size(file);
    HR_REQUIRE(size <= LARGEST_FILE, "%s is too large to hold credentials", path);
    HR_AUTO_FREE char *bytes = NULL;
    HR_TRY(HR_NEW_ARRAY(bytes, size));
    HR_TRY(hr_file_read(file, 0, bytes, size, &size));
    hr_text_append(out, bytes, size);
    return hr_text_status(out);
}

hr_status hr_read_usual_file(const char *folder, const char *name, hr_text *out) {
    if (!folder)
        return HR_OK;
    HR_AUTO_FREE char *path = NULL;
    HR_TRY(hr_format(&path, "%s%s%s", folder, *name ? "/" : "", name));
    hr_status status = hr_read_own_file(path, out);
    hr_code code = hr_status_code(status);
    /* A daemon's home may be /nonexistent or /dev/null, and so may a file that is turned off. */
    if (code != HR_NOT_FOUND && code != HR_PERMISSION_DENIED && code != HR_FAILED_PRECONDITION)
        return status;
    hr_status_free(status);
    return HR_OK;
}
