/* Storage behind URLs: S3, Google Cloud Storage through its XML API, and web servers. */
#pragma once

#include "common/fs/backend.h"

/* Connections, tokens and roots. Counted, as open files hold it too. */
typedef struct hr_remote hr_remote;

/* If it is confined, it allows only what lies under the roots that are added. */
HR_MUST_USE hr_status hr_remote_new(bool is_confined, hr_remote **out);
HR_MUST_USE hr_status hr_remote_add_root(hr_remote *remote, const char *url);

/* Accepts NULL. */
void hr_remote_unref(hr_remote *remote);

bool hr_is_web_scheme(hr_string scheme);
bool hr_is_bucket_scheme(hr_string scheme);

/* The storage as one user sees it. It owns nothing, and its paths keep their scheme. */
typedef struct {
    hr_storage storage;
    hr_remote *remote;
    const hr_fs_terms *terms;
} hr_remote_storage;

hr_remote_storage hr_remote_storage_for(hr_remote *remote, const hr_fs_terms *terms);
