#include "common/fs/remote/aws_profile.h"

#include <stdint.h>
#include <strings.h>

#include "common/base/trim.h"
#include "common/fs/remote/credentials.h"

static hr_string between(const char *begin, const char *end) {
    return hr_string_trim((hr_string){begin, (size_t)(end - begin)});
}

/* The config file says "[profile name]" where the other says "[name]". */
static bool is_heading_of(hr_string line, const char *name) {
    const char *end = memchr(line.data, ']', line.size);
    hr_string heading = between(line.data + 1, end ? end : line.data + 1);
    size_t prefix = strlen("profile");
    if (heading.size > prefix && hr_starts_with(heading.data, "profile") &&
        isblank((unsigned char)heading.data[prefix]))
        heading = between(heading.data + prefix, heading.data + heading.size);
    return hr_string_is(heading, name);
}

static hr_string without_comment(hr_string line) {
    for (size_t i = 0; i < line.size; i++)
        if ((line.data[i] == '#' || line.data[i] == ';') &&
            (i == 0 || isblank((unsigned char)line.data[i - 1])))
            return between(line.data, line.data + i);
    return line;
}

/* Whether the file has the section. Sets *value if that has the key. */
static bool look_up(const hr_text *file, const char *section, const char *key, hr_string *value) {
    bool has_section = false, is_inside = false;
    size_t key_indent = SIZE_MAX;
    for (const char *next = hr_text_chars(file), *end; *next; next = end + (*end != '\0')) {
        end = strchrnul(next, '\n');
        hr_string line = without_comment(between(next, end));
        size_t indent = strspn(next, " \t");
        const char *equals = memchr(line.data, '=', line.size);
        if (line.size > 0 && line.data[0] == '[') {
            has_section |= is_inside = is_heading_of(line, section);
            key_indent = SIZE_MAX;
        } else if (is_inside && equals && indent <= key_indent) { /* deeper lines are a key's own */
            key_indent = indent;
            hr_string name = between(line.data, equals);
            if (name.size == strlen(key) && strncasecmp(name.data, key, name.size) == 0)
                *value = between(equals + 1, line.data + line.size);
        }
    }
    return has_section;
}

static hr_status read_file(const char *variable, const char *usual_name, hr_text *out) {
    const char *path = HR_VARIABLE(variable), *home = HR_VARIABLE("HOME");
    if (path && hr_starts_with(path, "~/"))
        return hr_read_usual_file(home, path + strlen("~/"), out);
    return path ? hr_read_usual_file(path, "", out) : hr_read_usual_file(home, usual_name, out);
}

hr_status hr_aws_profile_read(hr_aws_profile *out) {
    const char *chosen = HR_VARIABLE("AWS_PROFILE", "AWS_DEFAULT_PROFILE");
    out->name = chosen ? chosen : "default";
    HR_TRY(read_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", &out->credentials));
    HR_TRY(read_file("AWS_CONFIG_FILE", ".aws/config", &out->config));
    hr_string unused;
    HR_REQUIRE(
        hr_streq(out->name, "default") || look_up(&out->credentials, out->name, "", &unused) ||
            look_up(&out->config, out->name, "", &unused),
        "neither the credentials file nor the config file has the AWS_PROFILE '%s'", out->name);
    return HR_OK;
}

void hr_aws_profile_clear(hr_aws_profile *profile) {
    hr_text_clear(&profile->credentials);
    hr_text_clear(&profile->config);
}

hr_string hr_aws_profile_get(const hr_aws_profile *profile, const char *key) {
    hr_string value = {"", 0};
    look_up(&profile->config, profile->name, key, &value);
    look_up(&profile->credentials, profile->name, key, &value);
    return value;
}
