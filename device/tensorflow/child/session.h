/* One job's state, on the child's side. It has an eager context of its own, so its kernels,
 * functions and resources meet no other job's, and go when it does. */
#pragma once

#include "common/base/object.h"
#include "device/tensorflow/child/library.h"
#include "device/tensorflow/protocol.h"

typedef struct hr_attendance hr_attendance;
typedef struct hr_kept_value hr_kept_value;

typedef struct {
    hr_object object;
    hr_tf_session_id id;
    TFE_Context *context; /* from its first request on */
    TFE_CancellationManager *cancellation;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool ended;
    hr_attendance *attendances;
    hr_kept_value *kept;
} hr_child_session;

/* Gives a new reference, and makes the session if it is new. */
HR_MUST_USE hr_status hr_child_session_open(hr_tf_session_id id, hr_child_session **out);

/* NULL if there is none. It is only borrowed, which is enough for a kernel of that session: the
 * last reference goes on a thread that waits for all its kernels. */
hr_child_session *hr_child_session_find(hr_tf_session_id id);

/* Gives a reference, or NULL. The session is not found again. */
hr_child_session *hr_child_session_remove(hr_tf_session_id id);

static inline void hr_child_session_unref(hr_child_session *session) {
    hr_object_unref((hr_object *)session);
}
HR_DEFINE_AUTO(hr_child_session, hr_child_session_unref)

HR_MUST_USE hr_status hr_child_session_begin(hr_child_session *session);

/* Stops what it runs. May wait. */
void hr_child_session_cancel(hr_child_session *session);

/* Keeps a value under a number, until that is released or the session goes. */
HR_MUST_USE hr_status hr_child_keep(hr_child_session *session, TFE_TensorHandle *value,
                                    uint64_t *number);

/* The caller deletes *out. */
HR_MUST_USE hr_status hr_child_fetch(uint64_t number, TFE_TensorHandle **out);
void hr_child_release(hr_child_session *session, uint64_t number);

/* Sets all `count` outputs, which are NULL on entry, or fails. The caller deletes those set. */
HR_MUST_USE hr_status hr_child_execute(hr_child_session *session, TFE_Op *op,
                                       TFE_TensorHandle **outputs, size_t count);
