/* HR_TF_HOST_CALL_OP. Its kernel may run on any of TensorFlow's threads, at any time. It borrows
 * the channel of a request that is under way, so the worker's thread that waits there does the
 * work. */
#pragma once

#include "device/tensorflow/channel.h"
#include "device/tensorflow/child/session.h"

HR_MUST_USE hr_status hr_register_host_call(void);

/* A channel that is lent to the calls for one host. */
struct hr_attendance {
    hr_child_session *session;
    hr_tf_channel *channel;
    int64_t host; /* 0 for none */
    bool in_use, leaving;
    hr_attendance *next;
};

/* Between these two, the caller does not touch the channel. */
void hr_attend(hr_attendance *attendance);
void hr_stop_attending(hr_attendance *attendance);
