#include "device/tensorflow/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/log/log.h"

struct hr_tf_process {
    hr_object object;
    int control;
    pid_t id;
    pthread_mutex_t mutex;
    char ending[64]; /* how it ended; empty until it has been waited for */
};

/* The signal does not change how a process ends that is doing so already. */
static void reap(hr_tf_process *process) {
    kill(process->id, SIGKILL);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(process->id, &status, 0)) < 0)
        snprintf(process->ending, sizeof process->ending, "has ended");
    else if (WIFSIGNALED(status))
        snprintf(process->ending, sizeof process->ending, "died of signal %d (%s)",
                 WTERMSIG(status), sigdescr_np(WTERMSIG(status)));
    else
        snprintf(process->ending, sizeof process->ending, "died with exit status %d",
                 WEXITSTATUS(status));
}

static void destroy(hr_object *object) {
    hr_tf_process *process = (hr_tf_process *)object;
    if (!*process->ending)
        reap(process);
    close(process->control);
    pthread_mutex_destroy(&process->mutex);
    free(process);
}

static const hr_object_type process_type = {.name = "process", .destroy = destroy};

/* Returns an errno. */
static int spawn(char *const *command, int control, pid_t *out) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, control, HR_TF_CONTROL_FD);
    if (error == 0)
        error = posix_spawn_file_actions_addclosefrom_np(&actions, HR_TF_CONTROL_FD + 1);
    if (error == 0)
        error = posix_spawn(out, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

hr_status hr_tf_process_start(char *const *command, hr_tf_process **out) {
    HR_AUTO_FREE hr_tf_process *process = NULL;
    HR_TRY(HR_NEW(process));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return hr_error_from_errno(errno, "cannot make a socket for %s", command[0]);
    int error = spawn(command, ends[1], &process->id);
    close(ends[1]);
    if (error != 0) {
        close(ends[0]);
        return hr_error_from_errno(error, "cannot start %s", command[0]);
    }
    hr_object_init(&process->object, &process_type);
    pthread_mutex_init(&process->mutex, NULL);
    process->control = ends[0];
    hr_log(HR_LOG_INFO, "started TensorFlow in process %d", process->id);
    *out = HR_MOVE(process);
    return HR_OK;
}

/* It never blocks, so that a frozen child holds up no thread beyond its job's end. */
static bool send_packet(const hr_tf_process *process, hr_tf_session_id session,
                        const hr_tf_descriptors *channel) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *channel)] = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){&session, sizeof session}, .msg_iovlen = 1};
    if (channel) {
        packet.msg_control = control;
        packet.msg_controllen = sizeof control;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
        *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof *channel),
                                   .cmsg_level = SOL_SOCKET,
                                   .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), channel, sizeof *channel);
    }
    return sendmsg(process->control, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

hr_status hr_tf_process_connect(hr_tf_process *process, hr_tf_session_id session,
                                hr_tf_channel **out) {
    HR_AUTO(hr_tf_channel) *channel = NULL;
    hr_tf_descriptors peer;
    HR_TRY(hr_tf_channel_new(&channel, &peer));
    hr_status status = HR_OK;
    if (send_packet(process, session, &peer))
        *out = HR_MOVE(channel);
    else
        status = hr_recode(hr_error_from_errno(errno, "it takes no channel"), HR_UNAVAILABLE);
    close(peer.socket);
    return status;
}

void hr_tf_process_end_session(hr_tf_process *process, hr_tf_session_id session) {
    send_packet(process, session, NULL);
}

hr_status hr_tf_process_check(hr_tf_process *process, int patience_ms) {
    /* The child writes nothing here, so any event is its end. */
    struct pollfd control = {.fd = process->control, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&control, 1, patience_ms)) <= 0)
        return HR_OK;
    HR_LOCK(&process->mutex);
    if (!*process->ending) {
        reap(process);
        hr_log(HR_LOG_WARNING, "TensorFlow's process %d %s", process->id, process->ending);
    }
    /* Clients would retry UNAVAILABLE or ABORTED without end. */
    return hr_error(HR_INTERNAL,
                    "the child process that runs TensorFlow for this job %s; the next job gets a "
                    "new one",
                    process->ending);
}
