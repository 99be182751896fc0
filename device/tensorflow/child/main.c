/* headrace-tensorflow: the child process of the tensorflow device. Only a worker starts it. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/log/log.h"
#include "device/tensorflow/child/host_call.h"
#include "device/tensorflow/child/requests.h"
#include "device/tensorflow/confinement.h"

/* Why TensorFlow cannot run, if it cannot. Jobs get this in place of a dead process. */
static hr_status refusal;

/* What a new thread owns. Without a channel, its task is to end the session. */
typedef struct {
    hr_child_session *session;
    hr_tf_channel *channel;
} errand;

static void errand_free(errand *self) {
    hr_tf_channel_free(self->channel);
    hr_child_session_unref(self->session);
    free(self);
}
HR_DEFINE_AUTO(errand, errand_free)

static void *run_errand(void *argument) {
    HR_AUTO(errand) *self = argument;
    if (self->channel)
        hr_serve_requests(self->session, self->channel, refusal);
    else if (self->session)
        hr_child_session_cancel(self->session);
    return NULL;
}

static hr_status handle_packet(hr_tf_session_id id, const struct cmsghdr *rights) {
    HR_AUTO(errand) *task = NULL;
    HR_TRY(HR_NEW(task));
    if (rights) {
        hr_tf_descriptors descriptors;
        memcpy(&descriptors, CMSG_DATA(rights), sizeof descriptors);
        HR_TRY(hr_tf_channel_adopt(descriptors, &task->channel));
        HR_TRY(hr_child_session_open(id, &task->session));
    } else {
        task->session = hr_child_session_remove(id);
    }
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_errand, task);
    if (error != 0)
        return hr_error_from_errno(error, "cannot start a thread");
    task = NULL;
    pthread_detach(thread);
    return HR_OK;
}

/* Returns once the worker has gone, or this process is of no more use to it. */
static hr_status serve(void) {
    for (;;) {
        hr_tf_session_id id;
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(hr_tf_descriptors))];
        struct msghdr packet = {.msg_iov = &(struct iovec){&id, sizeof id},
                                .msg_iovlen = 1,
                                .msg_control = control,
                                .msg_controllen = sizeof control};
        if (TEMP_FAILURE_RETRY(recvmsg(HR_TF_CONTROL_FD, &packet, MSG_CMSG_CLOEXEC)) != sizeof id)
            return HR_OK;
        if (packet.msg_flags & MSG_CTRUNC)
            return hr_error_from_errno(EMFILE, "cannot take a channel");
        HR_TRY(handle_packet(id, CMSG_FIRSTHDR(&packet)));
    }
}

static hr_status load(char *const *arguments, int count) {
    HR_AUTO_FREE const char **roots = NULL;
    size_t root_count = 0;
    HR_TRY(HR_NEW_ARRAY(roots, (size_t)count));
    HR_TRY_CTX(hr_tf_load(arguments[1]), "cannot load --tensorflow-lib");
    for (char *const *pair = arguments + 2; pair[0] && pair[1]; pair += 2) {
        if (hr_streq(pair[0], HR_TF_ROOT_FLAG))
            roots[root_count++] = pair[1];
        else
            HR_TRY_CTX(hr_tf_load_ops(pair[1]), "cannot load --tensorflow-op-libs %s", pair[1]);
    }
    /* Every thread that runs an op starts after this. */
    if (root_count > 0)
        HR_TRY(hr_confine(roots, root_count));
    return hr_register_host_call();
}

static void prepare_process(void) {
    /* A signal to the whole group makes the worker drain, and for that it needs this process. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    /* Otherwise TensorFlow's file system for gs:// would ask a metadata service for a token. */
    setenv("NO_GCE_CHECK", "true", true);
    setenv("TF_CPP_MIN_LOG_LEVEL", "2", false);
}

int main(int argc, char **argv) {
    struct stat control;
    if (argc < 3 || !hr_streq(argv[1], HR_TF_LIBRARY_FLAG) ||
        fstat(HR_TF_CONTROL_FD, &control) != 0 || !S_ISSOCK(control.st_mode)) {
        hr_log(HR_LOG_ERROR, "a worker with --tensorflow-lib starts this program by itself");
        return EXIT_FAILURE;
    }
    prepare_process();
    refusal = load(argv + 1, argc - 1);
    hr_status status = serve();
    int exit_status = status ? EXIT_FAILURE : EXIT_SUCCESS;
    hr_log_failure(status, HR_TF_CHILD_NAME);
    _exit(exit_status); /* TensorFlow's destructors would run under its threads. */
}
