#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/macros.h"
#include "common/system/limits.h"
#include "tests/testing.h"

typedef struct {
    const char *path, *content;
} file;

static void create(const char *root, const file *entry) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, entry->path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *stream = fopen(path, "w");
    ck_assert_ptr_nonnull(stream);
    fputs(entry->content, stream);
    fclose(stream);
}

static int remove_entry(const char *path, HR_UNUSED const struct stat *info, HR_UNUSED int kind,
                        HR_UNUSED struct FTW *place) {
    return remove(path);
}

static void assert_limits(const file *files, int64_t cpus, int64_t memory) {
    char root[] = P_tmpdir "/headrace-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    for (; files->path; files++)
        create(root, files);
    hr_limits limits = hr_cgroup_limits(root);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    ck_assert_int_eq(limits.cpus, cpus);
    ck_assert_int_eq(limits.memory, memory);
}

START_TEST(version_2_takes_the_tightest_ancestor) {
    static const file files[] = {
        {"proc/self/cgroup", "0::/pods/one\n"},
        {"sys/fs/cgroup/pods/cpu.max", "250000 100000\n"},
        {"sys/fs/cgroup/pods/memory.max", "9000\n"},
        {"sys/fs/cgroup/pods/one/cpu.max", "max 100000\n"},
        {"sys/fs/cgroup/pods/one/memory.max", "5000\n"},
        {"sys/fs/cgroup/pods/one/memory.high", "max\n"},
        {"sys/fs/cgroup/pods/two/memory.max", "1\n"},
        {0},
    };
    assert_limits(files, 3, 5000);
}
END_TEST

START_TEST(version_1_in_a_container_that_sees_its_group_at_the_top) {
    static const file files[] = {
        {"proc/self/cgroup", "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n1:name=systemd:/\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "10000\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n"},
        {0},
    };
    assert_limits(files, 1, HR_GIB);
}
END_TEST

START_TEST(what_is_absent_or_garbled_is_no_limit) {
    static const file files[] = {
        {"proc/self/cgroup", "nonsense\n\n1:cpu:/\n0::/"},
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
        {"sys/fs/cgroup/cpu.max", "5 0\n"},
        {"sys/fs/cgroup/memory.max", ""},
        {0},
    };
    assert_limits(files, INT64_MAX, INT64_MAX);
    assert_limits(&(file){0}, INT64_MAX, INT64_MAX);
}
END_TEST

START_TEST(affinity_counts) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    hr_limits limits = hr_process_limits();
    ck_assert_int_eq(limits.cpus, 1);
    ck_assert(limits.memory > 0 && limits.memory < INT64_MAX);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, version_2_takes_the_tightest_ancestor);
    tcase_add_test(tests, version_1_in_a_container_that_sees_its_group_at_the_top);
    tcase_add_test(tests, what_is_absent_or_garbled_is_no_limit);
    tcase_add_test(tests, affinity_counts);
}
