#include "common/system/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/macros.h"
#include "common/base/string.h"

HR_DEFINE_AUTO(FILE, fclose)

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number at `position` in a file of one line. 0 for "max", or if there is none. */
static int64_t read_number(const char *folder, const char *name, int position) {
    HR_AUTO(FILE) *file = open_in(folder, name);
    char line[64], *at = line;
    if (!file || !fgets(line, sizeof line, file))
        return 0;
    int64_t number = 0;
    for (int i = 0; i <= position; i++)
        number = strtoll(at, &at, 10);
    return number;
}

static void narrow(int64_t *limit, int64_t amount, int64_t unit) {
    if (amount > 0 && unit > 0)
        *limit = HR_MIN(*limit, (amount - 1) / unit + 1);
}

static void narrow_by_group(const char *folder, hr_limits *limits) {
    narrow(&limits->cpus, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    narrow(&limits->cpus, read_number(folder, "cpu.cfs_quota_us", 0),
           read_number(folder, "cpu.cfs_period_us", 0));
    narrow(&limits->memory, read_number(folder, "memory.max", 0), 1);
    narrow(&limits->memory, read_number(folder, "memory.high", 0), 1);
    narrow(&limits->memory, read_number(folder, "memory.limit_in_bytes", 0), 1);
}

/* A container may be told its group's path on the host, yet have that group mounted at the top.
 * Walking up through folders that need not exist covers that too. */
static void narrow_by_hierarchy(const char *root, const char *controllers, char *group,
                                hr_limits *limits) {
    for (char *cut = strchr(group, '\0'); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group) <
            (int)sizeof folder)
            narrow_by_group(folder, limits);
    }
}

hr_limits hr_cgroup_limits(const char *root) {
    hr_limits limits = {INT64_MAX, INT64_MAX};
    HR_AUTO(FILE) *groups = open_in(root, "proc/self/cgroup");
    char line[PATH_MAX];
    /* Each is "id:controllers:path". Version 2 names no controllers. */
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group)
            narrow_by_hierarchy(root, controllers, group, &limits);
    }
    return limits;
}

hr_limits hr_process_limits(void) {
    hr_limits limits = hr_cgroup_limits("");
    narrow(&limits.cpus, HR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), 1);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        narrow(&limits.cpus, CPU_COUNT(&allowed), 1);
    narrow(&limits.memory, (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), 1);
    return limits;
}
