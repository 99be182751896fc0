/* The dispatcher's RPCs, by who calls them. Each table ends in {0}, and is listed in dispatcher.c.
 * A handler's context is the hr_coordinator. */
#pragma once

#include "dispatcher/coordinator.h"
#include "dispatcher/snapshots/clerk.h"

#define HR_DISPATCHER_SERVICE "/tensorflow.data.DispatcherService/"

extern const hr_rpc_method hr_dataset_methods[];
extern const hr_rpc_method hr_client_methods[];
extern const hr_rpc_method hr_worker_methods[];
extern const hr_rpc_method hr_snapshot_methods[];

/* For a call that has to wait for a snapshot's folder. As for hr_clerk_submit. */
void hr_hand_to_clerk(hr_coordinator *coordinator, hr_chore *chore, hr_rpc_call *call,
                      const void *request);
