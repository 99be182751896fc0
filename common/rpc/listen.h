/* Binding a server's port. Private to this folder. */
#pragma once

#include "common/rpc/core.h"

/* Listens on every address of `host` that this machine has, all on one port. */
HR_MUST_USE hr_status hr_rpc_listen(grpc_server *server, const char *host, int port, int *bound);
