/* For LD_PRELOAD: no file is synced while the one that STALL_FILE names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fdatasync(int fildes) {
    for (const char *path = getenv("STALL_FILE"); path && access(path, F_OK) == 0;)
        usleep(10000);
    return (int)syscall(SYS_fdatasync, fildes);
}
