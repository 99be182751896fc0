/* How many commits a database has had, in a file beside it.
 *
 * SQLite takes a damaged, cut or missing log for the work of a crash, and drops its commits without
 * a word. The tally is written after a commit is durable, so a database that is behind it has lost
 * some. It is never synced: one that lags after a power cut only vouches for less. */
#pragma once

#include <stdint.h>

#include "common/status/status.h"

/* Fails with DATA_LOSS if the file counts more than `commits`. One that is missing counts none. */
HR_MUST_USE hr_status hr_tally_check(const char *path, uint64_t commits);

/* Makes the file if it is missing. The caller closes the descriptor. */
HR_MUST_USE hr_status hr_tally_open(const char *path, int *file);
HR_MUST_USE hr_status hr_tally_write(int file, uint64_t commits);
