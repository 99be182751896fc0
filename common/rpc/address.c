#include "common/rpc/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/string.h"

enum {
    MAX_PORT = 65535,
    DISCARD_PORT = 9
};

static hr_status host_of(hr_string text, hr_host *host) {
    if (text.size >= 2 && text.data[0] == '[' && text.data[text.size - 1] == ']')
        text = (hr_string){text.data + 1, text.size - 2};
    HR_REQUIRE(text.size < sizeof host->text, "the host name '%.*s' is too long",
               HR_STRING_ARGS(text));
    *(char *)hr_copy_bytes(host->text, text.data, text.size) = '\0';
    return HR_OK;
}

hr_status hr_address_split(const char *address, hr_host *host, int *port) {
    const char *end = strchrnul(address, ':');
    if (address[0] == '[') {
        end = strchr(address, ']');
        HR_REQUIRE(end && (end[1] == ':' || !end[1]), "'%s' is not of the form [host]:port",
                   address);
        end++;
    } else if (*end && strchr(end + 1, ':')) {
        end = strchr(end, '\0'); /* a bare IPv6 address */
    }
    HR_TRY(host_of((hr_string){address, (size_t)(end - address)}, host));
    HR_REQUIRE(host->text[0], "the address '%s' has no host", address);

    const char *digits = *end ? end + 1 : end;
    bool numeric = *digits && !digits[strspn(digits, "0123456789")];
    long number = numeric ? strtol(digits, NULL, 10) : -1;
    HR_REQUIRE(number <= MAX_PORT, "the port of '%s' is above %d", address, MAX_PORT);
    *port = (int)number;
    return HR_OK;
}

hr_status hr_address_join(const char *host, const char *port, char **out) {
    if (strchr(host, ':') && host[0] != '[')
        return hr_format(out, "[%s]:%s", host, port);
    return hr_format(out, "%s:%s", host, port);
}

static hr_status resolve(const char *host, int flags, hr_resolved **out) {
    hr_host bare;
    HR_TRY(host_of(hr_string_of(host ? host : ""), &bare));
    /* Without a name, getaddrinfo gives the loopback address of each family. */
    const char *name = bare.text[0] && strcasecmp(bare.text, "localhost") != 0 ? bare.text : NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    int error = getaddrinfo(name, "0", &hints, out);
    if (error != 0)
        return hr_error(HR_UNAVAILABLE, "cannot resolve '%s': %s", bare.text, gai_strerror(error));
    return HR_OK;
}

hr_status hr_host_resolve(const char *host, hr_resolved **out) {
    return resolve(host, 0, out);
}

/* IPv4 addresses are mapped into IPv6, so that one test serves both. */
static struct in6_addr ip_of(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    ip.s6_addr32[3] = ((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr;
    return ip;
}

static bool is_loopback(const struct sockaddr *address) {
    struct in6_addr ip = ip_of(address);
    return IN6_IS_ADDR_V4MAPPED(&ip) ? ip.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&ip);
}

static bool is_wildcard(const struct sockaddr *address) {
    struct in6_addr ip = ip_of(address);
    return IN6_IS_ADDR_V4MAPPED(&ip) ? ip.s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(&ip);
}

static bool resolves_only_to(const char *host, int flags, bool (*test)(const struct sockaddr *)) {
    HR_AUTO(hr_resolved) *resolved = NULL;
    hr_status_free(resolve(host, flags, &resolved));
    for (const hr_resolved *entry = resolved; entry; entry = entry->ai_next)
        if (!test(entry->ai_addr))
            return false;
    return resolved != NULL;
}

bool hr_host_is_loopback(const char *host) {
    return resolves_only_to(host, 0, is_loopback);
}

bool hr_host_is_wildcard(const char *host) {
    return resolves_only_to(host, AI_NUMERICHOST, is_wildcard);
}

bool hr_hosts_overlap(const char *first, const char *second) {
    HR_AUTO(hr_resolved) *firsts = NULL;
    HR_AUTO(hr_resolved) *seconds = NULL;
    hr_status_free(hr_host_resolve(first, &firsts));
    hr_status_free(hr_host_resolve(second, &seconds));
    for (const hr_resolved *a = firsts; a; a = a->ai_next) {
        for (const hr_resolved *b = seconds; b; b = b->ai_next) {
            struct in6_addr one = ip_of(a->ai_addr), other = ip_of(b->ai_addr);
            if (IN6_ARE_ADDR_EQUAL(&one, &other))
                return true;
        }
    }
    return false;
}

static bool is_on_an_interface(const struct ifaddrs *interfaces, const struct sockaddr *address) {
    struct in6_addr wanted = ip_of(address);
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != address->sa_family)
            continue;
        struct in6_addr own = ip_of(at->ifa_addr);
        if (IN6_ARE_ADDR_EQUAL(&own, &wanted))
            return true;
    }
    return false;
}

hr_status hr_host_is_local(const char *host, bool *local) {
    HR_AUTO(hr_resolved) *resolved = NULL;
    HR_TRY(hr_host_resolve(host, &resolved));
    *local = true;
    for (const hr_resolved *entry = resolved; entry; entry = entry->ai_next)
        if (is_loopback(entry->ai_addr) || is_wildcard(entry->ai_addr))
            return HR_OK;

    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return hr_error_from_errno(errno, "cannot list the network interfaces");
    *local = false;
    for (const hr_resolved *entry = resolved; entry; entry = entry->ai_next)
        *local |= is_on_an_interface(interfaces, entry->ai_addr);
    freeifaddrs(interfaces);
    return HR_OK;
}

/* Connecting a datagram socket only looks up the route. Returns 0 or an errno. */
static int find_source(const hr_resolved *peer, hr_host *source) {
    int fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    hr_socket_address_set_port(peer->ai_addr, DISCARD_PORT);
    struct sockaddr_storage own = {0};
    socklen_t size = sizeof own;
    bool routed = connect(fd, peer->ai_addr, peer->ai_addrlen) == 0 &&
                  getsockname(fd, (struct sockaddr *)&own, &size) == 0;
    int error = routed ? 0 : errno;
    close(fd);
    if (routed)
        *source = hr_socket_address_host((struct sockaddr *)&own);
    return error;
}

hr_status hr_host_route_source(const char *host, hr_host *source) {
    HR_AUTO(hr_resolved) *resolved = NULL;
    HR_TRY(hr_host_resolve(host, &resolved));
    int error = ENETUNREACH;
    for (const hr_resolved *entry = resolved; entry && error != 0; entry = entry->ai_next)
        error = find_source(entry, source);
    if (error != 0)
        return hr_recode(hr_error_from_errno(error, "no route to '%s'", host ? host : ""),
                         HR_UNAVAILABLE);
    return HR_OK;
}

_Static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
               "the port lies at one offset in both families");

int hr_socket_address_port(const struct sockaddr *address) {
    return ntohs(((const struct sockaddr_in *)(const void *)address)->sin_port);
}

void hr_socket_address_set_port(struct sockaddr *address, int port) {
    ((struct sockaddr_in *)(void *)address)->sin_port = htons((uint16_t)port);
}

hr_host hr_socket_address_host(const struct sockaddr *address) {
    hr_host host = {{0}};
    socklen_t size =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    getnameinfo(address, size, host.text, sizeof host.text, NULL, 0, NI_NUMERICHOST);
    return host;
}
