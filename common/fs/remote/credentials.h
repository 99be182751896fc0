/* Secrets, and the variables and files that they come from. */
#pragma once

#include "common/base/alloc.h"
#include "common/base/string.h"

/* A key pair with or without a session's token, a bearer token alone, or nothing for anonymity. */
typedef struct {
    char *key_id, *secret, *token;
} hr_credentials;

/* Copies the parts that are not empty. Fails if one could not stand in a header. */
HR_MUST_USE hr_status hr_credentials_set(hr_credentials *credentials, hr_string key_id,
                                         hr_string secret, hr_string token);
void hr_credentials_clear(hr_credentials *credentials);

/* Empty for NULL. */
static inline hr_string hr_string_or_empty(const char *text) {
    return hr_string_of(text ? text : "");
}

/* The value of the first of these variables that is not empty, or NULL. */
#define HR_VARIABLE(...) hr_first_variable((const char *const[]){__VA_ARGS__, NULL})
const char *hr_first_variable(const char *const *names);

/* Appends a small local file, whatever the roots. */
HR_MUST_USE hr_status hr_read_own_file(const char *path, hr_text *out);

/* The same for "folder/name". It appends nothing if `folder` is NULL or we have no such file. */
HR_MUST_USE hr_status hr_read_usual_file(const char *folder, const char *name, hr_text *out);
