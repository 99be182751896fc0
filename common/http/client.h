/* An HTTP client. Its own threads move the bytes, over connections that they keep open, so a caller
 * can have many exchanges under way and compute meanwhile. It tries each once and follows no
 * redirect. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/socket.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/base/string.h"

typedef struct hr_http_client hr_http_client;
typedef struct hr_exchange hr_exchange;

/* Costs next to nothing until its first exchange. */
HR_MUST_USE hr_status hr_http_client_new(hr_http_client **out);

/* After its exchanges. Accepts NULL. */
void hr_http_client_free(hr_http_client *client);

#define HR_SMALLEST_RING (16 * HR_KIB)

/* The body and the ring are used until the exchange is freed; the rest is copied. */
typedef struct {
    const char *method, *url;
    const char *headers; /* lines, each with a newline at its end */
    const char *login;   /* "user:password", or NULL */
    hr_string body;      /* for PUT and POST */
    /* If there is a ring, the body of a 2xx reply goes there: its byte `i` to `i % ring_size`. The
     * server is held up while the ring is full. */
    char *ring;
    size_t ring_size;
    const char *ca_file; /* NULL for the usual ones */
    bool trusts_anyone, keeps_dot_segments;
    int64_t stall_limit;
} hr_http_request;

/* Any thread. An exchange has one user at a time. */
HR_MUST_USE hr_status hr_exchange_begin(hr_http_client *client, const hr_http_request *request,
                                        hr_exchange **out);

/* Gives it up if it is under way, and does not wait. Accepts NULL. */
void hr_exchange_free(hr_exchange *exchange);

typedef struct {
    int code;         /* the reply's; 0 until its whole head has come */
    int64_t received; /* bytes that have gone to the ring */
    bool has_ended;
    bool was_awaited; /* the call had to wait */
} hr_progress;

/* Waits, without a turn in the pool, until the head and `bytes` have come, the ring is full or the
 * exchange has ended. Fails only once `cancelled`, which may be NULL, is set. */
HR_MUST_USE hr_status hr_exchange_await(hr_exchange *exchange, int64_t bytes,
                                        const atomic_bool *cancelled, hr_progress *out);

/* The first `bytes` of the body, which have come, may be written over. */
void hr_exchange_consume(hr_exchange *exchange, int64_t bytes);

/* Once the head has come. Empty if it has no such header. */
hr_string hr_exchange_header(const hr_exchange *exchange, const char *name);

/* These three are for an exchange that has ended. */

/* Whether the reply came whole, whatever its code. UNAVAILABLE if another try may do better. */
HR_MUST_USE hr_status hr_exchange_status(const hr_exchange *exchange);

/* The body, unless it went to the ring. */
hr_string hr_exchange_body(const hr_exchange *exchange);

/* The whole URL that a redirect leads to, or NULL. */
const char *hr_exchange_location(const hr_exchange *exchange);

/* Clouds hand out credentials at such addresses, so no exchange connects to one. */
bool hr_is_metadata_address(const struct sockaddr *address);
