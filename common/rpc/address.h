/* Hosts and ports. A host is a name or a numeric address; functions that take a name may block
 * while they resolve it. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "common/base/cleanup.h"
#include "common/status/status.h"

typedef struct {
    char text[256]; /* without brackets */
} hr_host;

/* "host:port" or "[v6]:port". *port is -1 if it is absent or is a name, such as "%port%". */
HR_MUST_USE hr_status hr_address_split(const char *address, hr_host *host, int *port);

/* "host:port", with brackets around an IPv6 address. The caller frees *out. */
HR_MUST_USE hr_status hr_address_join(const char *host, const char *port, char **out);

/* The functions below accept brackets, and take NULL or "" for loopback, as a bind value does. */

typedef struct addrinfo hr_resolved;
HR_DEFINE_AUTO(hr_resolved, freeaddrinfo)

/* The host's TCP addresses, with port 0. */
HR_MUST_USE hr_status hr_host_resolve(const char *host, hr_resolved **out);

/* Whether it resolves, and only to loopback addresses. */
bool hr_host_is_loopback(const char *host);

/* Whether it is 0.0.0.0 or ::. Does not block. */
bool hr_host_is_wildcard(const char *host);

/* Whether one of its addresses is this machine's. Fails if it does not resolve. */
HR_MUST_USE hr_status hr_host_is_local(const char *host, bool *local);

/* Whether both resolve, and have an address in common. */
bool hr_hosts_overlap(const char *first, const char *second);

/* The numeric address from which this machine would reach `host`. Sends no packet to it. */
HR_MUST_USE hr_status hr_host_route_source(const char *host, hr_host *source);

/* For IPv4 and IPv6 socket addresses. */
int hr_socket_address_port(const struct sockaddr *address);
void hr_socket_address_set_port(struct sockaddr *address, int port);
hr_host hr_socket_address_host(const struct sockaddr *address);
