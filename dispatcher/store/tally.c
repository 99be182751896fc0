#include "dispatcher/store/tally.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

hr_status hr_tally_check(const char *path, uint64_t commits) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? HR_OK : hr_error_from_errno(errno, "cannot open %s", path);
    uint64_t stored = 0;
    int error = read(file, &stored, sizeof stored) < 0 ? errno : 0;
    close(file);
    if (error)
        return hr_error_from_errno(error, "cannot read %s", path);
    if (le64toh(stored) > commits)
        return hr_error(HR_DATA_LOSS, "it and its log hold %ju commits, but %s counts %ju", commits,
                        path, le64toh(stored));
    return HR_OK;
}

hr_status hr_tally_open(const char *path, int *file) {
    *file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return *file < 0 ? hr_error_from_errno(errno, "cannot open %s", path) : HR_OK;
}

hr_status hr_tally_write(int file, uint64_t commits) {
    uint64_t stored = htole64(commits);
    return pwrite(file, &stored, sizeof stored, 0) < 0 ? hr_error_from_errno(errno, "its tally")
                                                       : HR_OK;
}
