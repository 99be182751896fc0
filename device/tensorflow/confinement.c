#include "device/tensorflow/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/macros.h"

/* The system's header may be older than the kernel. */
enum {
    RIGHTS_OF_VERSION_1 = (1 << 13) - 1,
    RIGHT_TO_MOVE = 1 << 13,     /* from version 2 */
    RIGHT_TO_TRUNCATE = 1 << 14, /* from version 3 */
};

/* What TensorFlow reads to seed its generators and to size its thread pools. */
static const char *const system_files[] = {"/dev/urandom", "/proc/cpuinfo",
                                           "/sys/devices/system/cpu"};

int hr_landlock_version(void) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version > 0 ? (int)version : 0;
}

/* A path that is not there stays out of reach. */
static hr_status allow(int ruleset, const char *path, uint64_t rights) {
    struct landlock_path_beneath_attr rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return HR_OK;
    hr_status status = HR_OK;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
        status = hr_error_from_errno(errno, "cannot allow '%s'", path);
    close(rule.parent_fd);
    return status;
}

static hr_status enforce(int ruleset, const char *const *roots, size_t count, uint64_t rights) {
    for (size_t i = 0; i < count; i++)
        HR_TRY(allow(ruleset, roots[i], rights & ~LANDLOCK_ACCESS_FS_EXECUTE));
    for (size_t i = 0; i < HR_COUNT_OF(system_files); i++)
        HR_TRY(allow(ruleset, system_files[i], LANDLOCK_ACCESS_FS_READ_FILE));
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
        return hr_error_from_errno(errno, "cannot enforce a Landlock ruleset");
    return HR_OK;
}

static hr_status confine_files(const char *const *roots, size_t count) {
    int version = hr_landlock_version();
    struct landlock_ruleset_attr rights = {
        .handled_access_fs = RIGHTS_OF_VERSION_1 | (version >= 2 ? RIGHT_TO_MOVE : 0) |
                             (version >= 3 ? RIGHT_TO_TRUNCATE : 0),
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0);
    if (ruleset < 0)
        return hr_error_from_errno(errno, "cannot make a Landlock ruleset");
    hr_status status = enforce(ruleset, roots, count, rights.handled_access_fs);
    close(ruleset);
    return status;
}

/* TensorFlow has its own code for buckets and URLs. Only recent kernels' Landlock covers that. */
static hr_status forbid_sockets(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {HR_COUNT_OF(rules), rules};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return hr_error_from_errno(errno, "cannot install a seccomp filter");
    return HR_OK;
}

hr_status hr_confine(const char *const *roots, size_t count) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return hr_error_from_errno(errno, "cannot give up new privileges");
    HR_TRY(confine_files(roots, count));
    return forbid_sockets();
}
