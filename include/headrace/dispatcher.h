/* A dispatcher inside your own process. Any number of servers can share one.
 *
 * Every function but hr_dispatcher_free may be called from any thread, at any time. */
#ifndef HEADRACE_DISPATCHER_H
#define HEADRACE_DISPATCHER_H

#include <stddef.h>

#include <headrace/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hr_dispatcher hr_dispatcher;

/* `config` is a serialised DispatcherConfig, which is checked and copied. Nothing is bound yet. */
HR_PUBLIC HR_MUST_USE hr_status hr_dispatcher_new(const void *config, size_t config_size,
                                                  hr_dispatcher **out);

/* Returns once it serves. Does nothing if it does already, and may be tried again after a failure.
 * As in TensorFlow, a server that was stopped cannot start again: FAILED_PRECONDITION. */
HR_PUBLIC HR_MUST_USE hr_status hr_dispatcher_start(hr_dispatcher *dispatcher);

/* Returns once it has stopped and its port is free. Does nothing if it has stopped already. */
HR_PUBLIC void hr_dispatcher_stop(hr_dispatcher *dispatcher);

/* Blocks until it has been stopped. */
HR_PUBLIC void hr_dispatcher_join(hr_dispatcher *dispatcher);

/* 0 until it has started. */
HR_PUBLIC int hr_dispatcher_bound_port(hr_dispatcher *dispatcher);

/* The workers that have registered and are not known to be gone. */
HR_PUBLIC size_t hr_dispatcher_num_workers(hr_dispatcher *dispatcher);

/* Stops it first. Accepts NULL. */
HR_PUBLIC void hr_dispatcher_free(hr_dispatcher *dispatcher);

#ifdef __cplusplus
}
#endif

#endif
