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

/* For work that has to wait for a snapshot's folder. */
hr_clerk *hr_clerk_of(const hr_coordinator *coordinator);
