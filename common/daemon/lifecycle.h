/* Start, stop and join for a server: each may be repeated, and called from any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/status/status.h"

/* They run without the lifecycle's lock. `start` and `stop` never run at once. */
typedef struct {
    /* Sets *port on success. Leaves nothing running after a failure. */
    hr_status (*start)(void *server, int *port);
    /* Optional. Makes a `start` that is under way, or about to be, return soon. */
    void (*interrupt)(void *server);
    /* Called once, and only if `start` succeeded. */
    void (*stop)(void *server);
} hr_lifecycle_hooks;

typedef struct {
    const hr_lifecycle_hooks *hooks;
    void *server;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    enum {
        HR_IDLE,
        HR_STARTING,
        HR_RUNNING,
        HR_STOPPING,
        HR_STOPPED
    } phase;
    bool stop_wanted;
    int port;
} hr_lifecycle;

void hr_lifecycle_init(hr_lifecycle *lifecycle, const hr_lifecycle_hooks *hooks, void *server);

/* Stops the server first. */
void hr_lifecycle_clear(hr_lifecycle *lifecycle);

HR_MUST_USE hr_status hr_lifecycle_start(hr_lifecycle *lifecycle);
void hr_lifecycle_stop(hr_lifecycle *lifecycle);
void hr_lifecycle_join(hr_lifecycle *lifecycle);
int hr_lifecycle_port(hr_lifecycle *lifecycle);
