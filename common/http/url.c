#include "common/http/url.h"

#include <ctype.h>
#include <stdint.h>
#include <strings.h>

#include "common/base/alloc.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define DELIMITERS "!$%&'()*+,/:;=?@[]"

enum {
    LONGEST_URL = 16384
};

void hr_url_encode(hr_text *out, hr_string bytes, const char *also_plain) {
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if (byte && (strchr(ALPHANUMERIC "-._~", byte) || strchr(also_plain, byte)))
            hr_text_append(out, &byte, 1);
        else
            hr_text_printf(out, "%%%02X", (unsigned char)byte);
    }
}

void hr_url_add_parameter(hr_text *query, const char *name, hr_string value) {
    hr_text_printf(query, "%s%s=", query->size > 0 ? "&" : "", name);
    hr_url_encode(query, value, "");
}

size_t hr_url_decode(char *text, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char byte = text[i];
        if (byte == '%' && size - i > 2 && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            byte = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        text[kept++] = byte;
    }
    return kept;
}

/* Quotes neither a login, wherever a stray slash may have put it, nor a query. */
static hr_status malformed(const char *text, const char *how) {
    const char *rest = strstr(text, "://"), *at = strrchr(text, '@');
    rest = rest ? rest + strlen("://") : text;
    hr_string scheme = {text, (size_t)(rest - text)};
    size_t before_query = strcspn(rest, "?#");
    hr_string shown = {rest, before_query};
    if (at && at >= rest)
        shown =
            at < rest + before_query ? (hr_string){at + 1, strcspn(at + 1, "?#")} : (hr_string){0};
    return hr_error(HR_INVALID_ARGUMENT, "%.*s%.*s: %s", HR_STRING_ARGS(scheme),
                    HR_STRING_ARGS(shown), how);
}

/* False unless `host` is a name or an address, with or without a port. */
static bool append_host(hr_text *name, hr_string host, long default_port) {
    const char *text = host.data;
    size_t size = strspn(text, ALPHANUMERIC "-._");
    if (*text == '[') {
        size = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
        if (text[size++] != ']')
            return false;
    }
    for (size_t i = 0; i < size; i++)
        hr_text_printf(name, "%c", tolower((unsigned char)text[i]));
    if (size == 0 || size == host.size)
        return size > 0;
    if (text[size] != ':' || !isdigit((unsigned char)text[size + 1]))
        return false;
    char *end;
    long port = strtol(text + size + 1, &end, 10);
    if (port != default_port)
        hr_text_printf(name, ":%ld", port);
    return end == text + host.size && port > 0 && port <= UINT16_MAX;
}

static hr_status finish_encoded(hr_text *text, hr_string rest, char **out) {
    hr_url_encode(text, rest, DELIMITERS);
    HR_TRY(hr_text_status(text));
    return hr_strdup(hr_text_chars(text), out);
}

hr_status hr_url_parse(const char *text, hr_url *out) {
    bool is_secure = strncasecmp(text, "https://", strlen("https://")) == 0;
    if (!is_secure && strncasecmp(text, "http://", strlen("http://")) != 0)
        return malformed(text, "not a URL of http or https");
    if (strlen(text) > LONGEST_URL)
        return malformed(text, "the URL is too long");
    const char *scheme = is_secure ? "https://" : "http://", *host = text + strlen(scheme);
    const char *path = host + strcspn(host, "/?#"), *query = path + strcspn(path, "?#");

    HR_SCOPED(hr_url) url = {0};
    const char *at = memrchr(host, '@', (size_t)(path - host));
    if (at) {
        HR_TRY(hr_format(&url.login, "%.*s", (int)(at - host), host));
        url.login[hr_url_decode(url.login, strlen(url.login))] = '\0';
        host = at + 1;
    }
    HR_SCOPED(hr_text) name = {0};
    hr_text_printf(&name, "%s", scheme);
    if (!append_host(&name, (hr_string){host, (size_t)(path - host)}, is_secure ? 443 : 80))
        return malformed(text, "the URL has no valid host");
    url.origin_size = name.size;
    hr_string whole_path = {path, (size_t)(query - path)};
    HR_TRY(finish_encoded(&name, whole_path.size > 0 ? whole_path : hr_string_of("/"), &url.name));
    HR_SCOPED(hr_text) encoded = {0};
    if (*query == '?')
        HR_TRY(
            finish_encoded(&encoded, (hr_string){query + 1, strcspn(query + 1, "#")}, &url.query));
    *out = HR_MOVE(url);
    return HR_OK;
}

hr_status hr_url_parse_bucket(const char *text, hr_url *out) {
    const char *separator = strstr(text, "://"), *bucket = separator ? separator + 3 : "";
    const char *path = bucket + strspn(bucket, ALPHANUMERIC "-._");
    if (strspn(bucket, ALPHANUMERIC) == 0 || (*path && *path != '/'))
        return malformed(text, "the URL has no valid bucket");
    if (strlen(text) > LONGEST_URL)
        return malformed(text, "the URL is too long");
    *out = (hr_url){.origin_size = (size_t)(path - text)};
    return hr_format(&out->name, "%s%s", text, *path ? "" : "/");
}

void hr_url_clear(hr_url *url) {
    free(url->name);
    free(url->query);
    free(url->login);
    *url = (hr_url){0};
}

hr_string hr_url_host(const hr_url *url) {
    const char *host = strstr(url->name, "://") + strlen("://");
    return (hr_string){host, (size_t)(hr_url_path(url) - host)};
}

bool hr_url_same_origin(const hr_url *a, const hr_url *b) {
    return hr_string_equal((hr_string){a->name, a->origin_size},
                           (hr_string){b->name, b->origin_size});
}

/* Servers differ in how often they decode, in what ends a segment, and in what they trim from it,
 * so this takes the widest view of each. */
static bool may_climb(const char *path) {
    enum {
        MOST_DECODINGS = 8
    };
    HR_AUTO_FREE char *text = strdup(path);
    if (!text)
        return true;
    size_t size = strlen(text);
    for (size_t round = 0, before = 0; size != before; round++) {
        if (round == MOST_DECODINGS)
            return true;
        before = size;
        size = hr_url_decode(text, size);
    }
    text[size] = '\0';
    if (strlen(text) < size)
        return true;
    char *rest = text;
    for (const char *segment; (segment = strsep(&rest, "/\\;?#"));)
        if (hr_starts_with(segment, "..") && !segment[2 + strspn(segment + 2, " \t\r\n")])
            return true;
    return false;
}

bool hr_url_is_under(const hr_url *url, const char *root) {
    size_t size = strlen(root);
    size -= root[size - 1] == '/';
    const char *name = url->name;
    return strncmp(name, root, size) == 0 && (name[size] == '/' || name[size] == '\0') &&
           !may_climb(name + size);
}
