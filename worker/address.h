/* The addresses that a worker advertises. Clients retry an unreachable worker for ever, so a
 * mistake here must be caught before it registers. */
#pragma once

#include "common/status/status.h"
#include "proto/config.pb-c.h"

/* Sets *address, by which the dispatcher knows and calls the worker, and *transfer_address, which
 * clients dial. The caller frees both. May block. UNAVAILABLE while the dispatcher's name does not
 * resolve. */
HR_MUST_USE hr_status hr_choose_addresses(const Tf__WorkerConfig *config, int port,
                                          int transfer_port, char **address,
                                          char **transfer_address);
