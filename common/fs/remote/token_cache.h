/* Credentials that a service gives out for a while. */
#pragma once

#include "common/fs/fs.h"
#include "common/fs/remote/credentials.h"

typedef struct hr_resource hr_resource;

/* Trades `source` for credentials that last for *lifetime. */
typedef hr_status hr_token_fetcher(const hr_resource *user, hr_string source, hr_credentials *out,
                                   int64_t *lifetime);

/* All zeroes, with a mutex, is empty. */
typedef struct {
    pthread_mutex_t mutex;
    hr_text source;
    hr_credentials credentials;
    int64_t fetched_at, renew_at, expires_at;
    bool is_fetching;
} hr_token_cache;

/* Fetches when `source` has changed or the credentials near their end. One thread does so, while
 * the others go on with the old ones if those are still good. */
HR_MUST_USE hr_status hr_token_cache_get(hr_token_cache *cache, const hr_resource *user,
                                         hr_string source, hr_token_fetcher *fetch,
                                         hr_credentials *out);

/* A request that was made at this time has been refused, so what it used is no good. */
void hr_token_cache_distrust(hr_token_cache *cache, int64_t time);
void hr_token_cache_clear(hr_token_cache *cache);
