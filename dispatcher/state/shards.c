/* Static sharding: which entry of worker_addresses is whose. */
#include "dispatcher/state/model.h"

#define TIME_TO_REGISTER (10 * HR_SECOND)

static bool is_number(const char *text) {
    return *text && text[strspn(text, "0123456789")] == '\0';
}

/* "%port%", or "%port_name%". */
static bool is_placeholder(const char *text) {
    return hr_streq(text, "%port%") ||
           (hr_starts_with(text, "%port_") && text[strlen(text) - 1] == '%');
}

/* NULL if the address has none. */
static const char *port_of(const char *address) {
    const char *colon = strrchr(address, ':');
    return colon && (is_number(colon + 1) || is_placeholder(colon + 1)) ? colon + 1 : NULL;
}

static hr_string host_of(const char *address) {
    const char *port = port_of(address);
    return port ? (hr_string){address, (size_t)(port - 1 - address)} : hr_string_of(address);
}

static bool stands_for_any_port(const char *entry, const char *address) {
    const char *port = port_of(entry);
    return (!port || is_placeholder(port)) && port_of(address) &&
           hr_string_equal(host_of(entry), host_of(address));
}

static int64_t first_free(const hr_state *state, const char *address,
                          bool (*matches)(const char *entry, const char *address)) {
    for (size_t i = 0; i < state->config->n_worker_addresses; i++)
        if (!state->shards[i] && matches(state->config->worker_addresses[i], address))
            return (int64_t)i;
    return -1;
}

hr_status hr_shard_find(const hr_state *state, const char *address, int64_t *out) {
    int64_t shard = first_free(state, address, hr_streq);
    if (shard < 0)
        shard = first_free(state, address, stands_for_any_port);
    if (shard < 0 && state->config->n_worker_addresses > 0)
        return hr_error(HR_FAILED_PRECONDITION,
                        "worker %s has no place in the dispatcher's worker_addresses. The worker's "
                        "address is not configured, or other workers are already running at the "
                        "configured host. A worker that restarts must keep its port",
                        address);
    *out = shard;
    return HR_OK;
}

/* TensorFlow ends an epoch without the workers that have never registered, and programs rely on
 * that. But a cluster that is only starting should not lose shards to a race. */
size_t hr_shards_awaited(const hr_state *state) {
    size_t count = 0;
    for (size_t i = 0; i < state->config->n_worker_addresses; i++)
        count += state->shards[i] || state->now - state->started < TIME_TO_REGISTER;
    return count;
}
