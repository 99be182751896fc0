/* A worker's standing with its dispatcher: it says what it holds, and hears what it should. */
#pragma once

#include "worker/service.h"

typedef struct hr_heartbeat hr_heartbeat;

/* Copies `transfer_address`. Sends nothing yet. */
HR_MUST_USE hr_status hr_heartbeat_new(const hr_worker_service *service,
                                       const char *transfer_address, hr_heartbeat **out);

/* One beat, on the caller's thread. The first that is answered registers the worker. */
HR_MUST_USE hr_status hr_heartbeat_send(hr_heartbeat *heartbeat);

/* Goes on beating on a thread of its own, whether or not the dispatcher answers. */
HR_MUST_USE hr_status hr_heartbeat_start(hr_heartbeat *heartbeat);

/* Any thread. Brings the next beat forward. */
void hr_heartbeat_hurry(hr_heartbeat *heartbeat);

/* Once the channel to the dispatcher is cancelled. Stops beating and, if it was started, briefly
 * tries to say that the worker has gone. Accepts NULL. */
void hr_heartbeat_free(hr_heartbeat *heartbeat);
