#include "worker/address.h"

#include <ifaddrs.h>
#include <net/if.h>

#include "common/base/alloc.h"
#include "common/base/string.h"
#include "common/rpc/address.h"

/* What TensorFlow's Python API puts into every config that does not say. */
#define UNSET_TRANSFER_ADDRESS "localhost:%dts_port%"

static const struct ifaddrs *first_interface(const struct ifaddrs *list, unsigned flag) {
    while (list && !(list->ifa_addr && list->ifa_addr->sa_family == AF_INET &&
                     (list->ifa_flags & (flag | IFF_LOOPBACK)) == flag))
        list = list->ifa_next;
    return list;
}

static bool find_interface_address(hr_host *out) {
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    const struct ifaddrs *found = first_interface(interfaces, IFF_RUNNING);
    if (!found) /* a new link takes up to a second to count as running */
        found = first_interface(interfaces, IFF_UP);
    if (found)
        *out = hr_socket_address_host(found->ifa_addr);
    freeifaddrs(interfaces);
    return found != NULL;
}

/* For a worker on all interfaces: the one that faces the dispatcher, unless that is loopback. */
static hr_status routable_host(const char *dispatcher, hr_host *out) {
    hr_status status = hr_host_route_source(dispatcher, out);
    if (status)
        return hr_recode(status, HR_UNAVAILABLE);
    if (hr_host_is_loopback(out->text) && !find_interface_address(out))
        *out = (hr_host){"localhost"};
    return HR_OK;
}

static hr_status default_address(const Tf__WorkerConfig *config, const char *dispatcher,
                                 char **out) {
    if (!hr_host_is_wildcard(config->bind))
        return hr_address_join(*config->bind ? config->bind : "localhost", "%port%", out);
    hr_host host;
    HR_TRY(routable_host(dispatcher, &host));
    return hr_address_join(host.text, "%port%", out);
}

static hr_status check_reachable(const Tf__WorkerConfig *config, const char *dispatcher) {
    if (!hr_host_is_loopback(config->bind))
        return HR_OK;
    bool is_local;
    hr_status status = hr_host_is_local(dispatcher, &is_local);
    if (status)
        return hr_recode(status, HR_UNAVAILABLE);
    if (!is_local)
        return hr_error(HR_FAILED_PRECONDITION,
                        "the dispatcher at %s is on another host, from which this worker cannot be "
                        "reached on loopback; give it --bind 0.0.0.0, or one of its addresses",
                        config->dispatcher_address);
    return HR_OK;
}

static hr_status fill_in_ports(const char *pattern, int port, int transfer_port, char **out) {
    HR_SCOPED(hr_text) text = {0};
    while (*pattern) {
        bool is_port = hr_starts_with(pattern, "%port%");
        if (is_port || hr_starts_with(pattern, "%dts_port%")) {
            hr_text_printf(&text, "%d", is_port ? port : transfer_port);
            pattern = strchr(pattern + 1, '%') + 1;
        } else {
            hr_text_append(&text, pattern++, 1);
        }
    }
    HR_TRY(hr_text_status(&text));
    return hr_strdup(hr_text_chars(&text), out);
}

static hr_status transfer_pattern(const Tf__WorkerConfig *config, const char *address, char **out) {
    const char *given = config->data_transfer_address;
    if (*given && !hr_streq(given, UNSET_TRANSFER_ADDRESS))
        return hr_strdup(given, out);
    if (config->data_transfer_port == 0)
        return hr_strdup(address, out);
    hr_host host;
    int port;
    HR_TRY(hr_address_split(address, &host, &port));
    return hr_address_join(host.text, "%dts_port%", out);
}

/* Another port or host may be a proxy's. But TensorFlow's workers listen on all interfaces, so
 * their configs name the machine and say nothing of binding. */
static hr_status check_listening(const char *bind, const char *advertised, int own_port) {
    hr_host host;
    int port;
    HR_TRY(hr_address_split(advertised, &host, &port));
    if (port != own_port || hr_host_is_wildcard(bind) || hr_host_is_wildcard(host.text))
        return HR_OK;
    bool is_local = false;
    hr_status_free(hr_host_is_local(host.text, &is_local));
    if (!is_local || hr_hosts_overlap(bind, host.text))
        return HR_OK;
    return hr_error(HR_FAILED_PRECONDITION,
                    "clients would dial %s, but this worker listens only on %s; give it --bind "
                    "0.0.0.0, or --bind %s",
                    advertised, *bind ? bind : "localhost", host.text);
}

hr_status hr_choose_addresses(const Tf__WorkerConfig *config, int port, int transfer_port,
                              char **address, char **transfer_address) {
    hr_host dispatcher;
    int dispatcher_port;
    HR_TRY(hr_address_split(config->dispatcher_address, &dispatcher, &dispatcher_port));
    HR_TRY(check_reachable(config, dispatcher.text));

    HR_AUTO_FREE char *pattern = NULL;
    HR_AUTO_FREE char *own = NULL;
    HR_AUTO_FREE char *transfer = NULL;
    HR_TRY(*config->worker_address ? hr_strdup(config->worker_address, &pattern)
                                   : default_address(config, dispatcher.text, &pattern));
    HR_TRY(fill_in_ports(pattern, port, transfer_port, &own));
    HR_TRY(transfer_pattern(config, own, &transfer));
    HR_AUTO_FREE char *advertised = NULL;
    HR_TRY(fill_in_ports(transfer, port, transfer_port, &advertised));
    HR_TRY(check_listening(config->bind, advertised, transfer_port));
    *address = HR_MOVE(own);
    *transfer_address = HR_MOVE(advertised);
    return HR_OK;
}
