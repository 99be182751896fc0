/* One life of the child process. Any thread may use it. */
#pragma once

#include "common/base/object.h"
#include "device/tensorflow/channel.h"
#include "device/tensorflow/protocol.h"

typedef struct hr_tf_process hr_tf_process;

/* Does not wait for TensorFlow to load. The process is killed with the last reference. */
HR_MUST_USE hr_status hr_tf_process_start(char *const *command, hr_tf_process **out);

static inline hr_tf_process *hr_tf_process_ref(hr_tf_process *process) {
    return (hr_tf_process *)hr_object_ref((hr_object *)process);
}

static inline void hr_tf_process_unref(hr_tf_process *process) {
    hr_object_unref((hr_object *)process);
}
HR_DEFINE_AUTO(hr_tf_process, hr_tf_process_unref)

/* UNAVAILABLE if the process takes no more channels. */
HR_MUST_USE hr_status hr_tf_process_connect(hr_tf_process *process, hr_tf_session_id session,
                                            hr_tf_channel **out);

/* Has it cancel what the session runs, and free what it holds. Does not wait. */
void hr_tf_process_end_session(hr_tf_process *process, hr_tf_session_id session);

/* Fails, saying how, if the process has ended or does so within `patience_ms`. */
HR_MUST_USE hr_status hr_tf_process_check(hr_tf_process *process, int patience_ms);
