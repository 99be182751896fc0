#include "common/fs/remote/token_cache.h"

#include "common/fs/remote/backoff.h"
#include "common/fs/remote/resource.h"
#include "common/log/log.h"
#include "common/system/clock.h"

#define MARGIN (300 * HR_SECOND)
#define LONGEST_LIFETIME (12 * 3600 * HR_SECOND)
#define PAUSE_FOR_OTHER (10 * HR_MILLISECOND)

typedef enum {
    USE,
    RENEW, /* but what there is would still do */
    FETCH,
    WAIT,
} step;

static hr_status copy(const hr_credentials *from, hr_credentials *to) {
    return hr_credentials_set(to, hr_string_or_empty(from->key_id),
                              hr_string_or_empty(from->secret), hr_string_or_empty(from->token));
}

/* For USE and RENEW, it sets *out. */
static hr_status decide(hr_token_cache *cache, hr_string source, hr_credentials *out, step *next) {
    HR_LOCK(&cache->mutex);
    int64_t now = hr_now();
    bool is_good = now < cache->expires_at &&
                   hr_string_equal(source, (hr_string){cache->source.data, cache->source.size});
    if (is_good)
        HR_TRY(copy(&cache->credentials, out));
    if (cache->is_fetching)
        *next = is_good ? USE : WAIT;
    else
        *next = !is_good ? FETCH : now < cache->renew_at ? USE : RENEW;
    cache->is_fetching |= *next == FETCH || *next == RENEW;
    return HR_OK;
}

/* Consumes the status of the fetch, and returns it. */
static hr_status keep(hr_token_cache *cache, hr_status fetched, hr_string source,
                      const hr_credentials *credentials, int64_t lifetime) {
    HR_LOCK(&cache->mutex);
    int64_t now = hr_now();
    cache->is_fetching = false;
    cache->renew_at = now + (cache->expires_at - now) / 2;
    HR_TRY(fetched);
    HR_TRY(copy(credentials, &cache->credentials));
    hr_text_clear(&cache->source);
    hr_text_append(&cache->source, source.data, source.size);
    lifetime = HR_CLAMP(lifetime, HR_SECOND, LONGEST_LIFETIME);
    cache->fetched_at = now;
    cache->expires_at = now + lifetime;
    cache->renew_at = cache->expires_at - HR_MIN(MARGIN, lifetime / 2);
    return HR_OK;
}

hr_status hr_token_cache_get(hr_token_cache *cache, const hr_resource *user, hr_string source,
                             hr_token_fetcher *fetch, hr_credentials *out) {
    step next;
    HR_TRY(decide(cache, source, out, &next));
    while (next == WAIT) {
        HR_TRY(hr_pause(&user->terms, PAUSE_FOR_OTHER));
        HR_TRY(decide(cache, source, out, &next));
    }
    if (next == USE)
        return HR_OK;
    int64_t lifetime = 0;
    hr_status status = fetch(user, source, out, &lifetime);
    status = keep(cache, status, source, out, lifetime);
    if (next == FETCH || hr_status_code(status) == HR_CANCELLED)
        return status;
    hr_log_failure(status, "going on with the old token");
    return HR_OK;
}

void hr_token_cache_distrust(hr_token_cache *cache, int64_t time) {
    HR_LOCK(&cache->mutex);
    if (cache->fetched_at <= time)
        cache->expires_at = 0;
}

void hr_token_cache_clear(hr_token_cache *cache) {
    hr_text_clear(&cache->source);
    hr_credentials_clear(&cache->credentials);
    pthread_mutex_destroy(&cache->mutex);
}
