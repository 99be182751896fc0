/* Damage to SQLite's write-ahead log.
 *
 * SQLite takes the first bad frame for the end of the log, as a crash would leave it, and silently
 * drops all that follows. Commits that were acknowledged would then be forgotten. */
#pragma once

#include "common/status/status.h"

/* DATA_LOSS if the log is bad anywhere before its last transaction. */
HR_MUST_USE hr_status hr_wal_verify(const char *path);
