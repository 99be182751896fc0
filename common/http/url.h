/* URLs, in one spelling and with their secrets set apart. */
#pragma once

#include "common/base/string.h"

/* All zeroes is none. */
typedef struct {
    char *name;         /* "scheme://host[:port]/path", which is safe to print */
    size_t origin_size; /* of all that comes before the path */
    char *query;        /* without its "?", or NULL */
    char *login;        /* "user:password", decoded, or NULL */
} hr_url;

/* Of "http" or "https". The name has its host in lower case, no default port and no fragment, and
 * bytes that cannot be sent are encoded. */
HR_MUST_USE hr_status hr_url_parse(const char *text, hr_url *out);

/* "scheme://bucket/key", in which every byte of the key stands for itself. */
HR_MUST_USE hr_status hr_url_parse_bucket(const char *text, hr_url *out);

void hr_url_clear(hr_url *url);

/* With the port, if the name has one. */
hr_string hr_url_host(const hr_url *url);

/* Begins with a slash. */
static inline const char *hr_url_path(const hr_url *url) {
    return url->name + url->origin_size;
}

bool hr_url_same_origin(const hr_url *a, const hr_url *b);

/* Whether the URL is `root` or lies below it, however a server reads its path. `root` is a name. */
bool hr_url_is_under(const hr_url *url, const char *root);

/* Appends the bytes. Letters, digits, "-._~" and those of `also_plain` stay as they are. */
void hr_url_encode(hr_text *out, hr_string bytes, const char *also_plain);

/* Appends "name=value" to a query or a form. */
void hr_url_add_parameter(hr_text *query, const char *name, hr_string value);

/* In place. Returns the new size. A "%" that begins no code stays. */
size_t hr_url_decode(char *text, size_t size);
