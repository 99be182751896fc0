/* How much of the machine this process may use. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t cpus;   /* rounded up, and at least 1 */
    int64_t memory; /* bytes */
} hr_limits;

/* The machine's, narrowed by the process's affinity and its control groups. */
hr_limits hr_process_limits(void);

/* What the process's control groups and those above them allow, in version 1 or 2; INT64_MAX where
 * they set no limit. /proc and /sys are looked for under `root`. */
hr_limits hr_cgroup_limits(const char *root);
