/* Where a bucket is served, and as whom we ask for it.
 *
 * Variables and files are read for each request, so that rotated ones take effect at once. */
#pragma once

#include "common/fs/remote/resource.h"

/* All zeroes is empty. */
typedef struct {
    hr_url endpoint;
    bool has_bucket_in_host;
    char region[HR_REGION_SIZE];
    hr_credentials credentials;
    char *ca_file;
    bool trusts_anyone;
} hr_account;

static inline void hr_account_clear(hr_account *account) {
    hr_url_clear(&account->endpoint);
    hr_credentials_clear(&account->credentials);
    free(account->ca_file);
}

/* These may ask a token service. Clear *out after a failure too. */
HR_MUST_USE hr_status hr_aws_account(const hr_resource *resource, hr_account *out);
HR_MUST_USE hr_status hr_google_account(const hr_resource *resource, hr_account *out);

/* An endpoint may be given as "host:port" alone. */
HR_MUST_USE static inline hr_status hr_endpoint_parse(hr_string text, const char *usual_scheme,
                                                      hr_url *out) {
    HR_AUTO_FREE char *url = NULL;
    bool has_scheme = memmem(text.data, text.size, "://", strlen("://"));
    HR_TRY(hr_format(&url, "%s%.*s", has_scheme ? "" : usual_scheme, (int)text.size, text.data));
    return hr_url_parse(url, out);
}
