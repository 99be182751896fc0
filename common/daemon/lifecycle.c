#include "common/daemon/lifecycle.h"

#include "common/base/cleanup.h"

void hr_lifecycle_init(hr_lifecycle *lifecycle, const hr_lifecycle_hooks *hooks, void *server) {
    *lifecycle = (hr_lifecycle){.hooks = hooks, .server = server};
    pthread_mutex_init(&lifecycle->mutex, NULL);
    pthread_cond_init(&lifecycle->changed, NULL);
}

void hr_lifecycle_clear(hr_lifecycle *lifecycle) {
    hr_lifecycle_stop(lifecycle);
    pthread_cond_destroy(&lifecycle->changed);
    pthread_mutex_destroy(&lifecycle->mutex);
}

static void wait_until_settled(hr_lifecycle *lifecycle) {
    while (lifecycle->phase == HR_STARTING || lifecycle->phase == HR_STOPPING)
        pthread_cond_wait(&lifecycle->changed, &lifecycle->mutex);
}

hr_status hr_lifecycle_start(hr_lifecycle *lifecycle) {
    HR_LOCK(&lifecycle->mutex);
    wait_until_settled(lifecycle);
    if (lifecycle->stop_wanted)
        return hr_error(HR_FAILED_PRECONDITION,
                        "Server cannot be started after it has been stopped");
    if (lifecycle->phase == HR_RUNNING)
        return HR_OK;

    lifecycle->phase = HR_STARTING;
    pthread_mutex_unlock(&lifecycle->mutex);
    int port = 0;
    hr_status status = lifecycle->hooks->start(lifecycle->server, &port);
    pthread_mutex_lock(&lifecycle->mutex);
    lifecycle->phase = status ? HR_IDLE : HR_RUNNING;
    lifecycle->port = status ? 0 : port;
    pthread_cond_broadcast(&lifecycle->changed);
    return status;
}

static void call_unlocked(hr_lifecycle *lifecycle, void (*hook)(void *server)) {
    pthread_mutex_unlock(&lifecycle->mutex);
    hook(lifecycle->server);
    pthread_mutex_lock(&lifecycle->mutex);
}

void hr_lifecycle_stop(hr_lifecycle *lifecycle) {
    HR_LOCK(&lifecycle->mutex);
    lifecycle->stop_wanted = true;
    if (lifecycle->phase == HR_STARTING && lifecycle->hooks->interrupt)
        call_unlocked(lifecycle, lifecycle->hooks->interrupt);
    wait_until_settled(lifecycle);
    if (lifecycle->phase == HR_RUNNING) {
        lifecycle->phase = HR_STOPPING;
        call_unlocked(lifecycle, lifecycle->hooks->stop);
    }
    lifecycle->phase = HR_STOPPED;
    pthread_cond_broadcast(&lifecycle->changed);
}

void hr_lifecycle_join(hr_lifecycle *lifecycle) {
    HR_LOCK(&lifecycle->mutex);
    while (lifecycle->phase != HR_STOPPED)
        pthread_cond_wait(&lifecycle->changed, &lifecycle->mutex);
}

int hr_lifecycle_port(hr_lifecycle *lifecycle) {
    HR_LOCK(&lifecycle->mutex);
    return lifecycle->port;
}
