#include "device/tensorflow/child/session.h"

#include <limits.h>
#include <malloc.h>

#include "common/base/alloc.h"
#include "common/base/map.h"

/* Its number is its address, which only the worker that it was given to can name. */
struct hr_kept_value {
    TFE_TensorHandle *value;
    hr_kept_value *next, **link;
};

static pthread_mutex_t sessions_mutex = PTHREAD_MUTEX_INITIALIZER;
static hr_map sessions; /* by id; holds a reference to each */

static hr_string key_of(const hr_tf_session_id *id) {
    return (hr_string){(const char *)id, sizeof *id};
}

static void destroy(hr_object *object) {
    hr_child_session *session = (hr_child_session *)object;
    while (session->kept)
        hr_child_release(session, (uintptr_t)session->kept);
    if (session->context) {
        tf.TFE_DeleteContext(session->context);
        tf.TFE_DeleteCancellationManager(session->cancellation);
    }
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->mutex);
    free(session);
    malloc_trim(0);
}

static const hr_object_type session_type = {.name = "session", .destroy = destroy};

hr_status hr_child_session_open(hr_tf_session_id id, hr_child_session **out) {
    HR_LOCK(&sessions_mutex);
    hr_child_session *session = hr_map_get(&sessions, key_of(&id));
    if (!session) {
        HR_TRY(hr_map_reserve(&sessions, 1));
        HR_TRY(HR_NEW(session));
        hr_object_init(&session->object, &session_type);
        session->id = id;
        pthread_mutex_init(&session->mutex, NULL);
        pthread_cond_init(&session->changed, NULL);
        HR_TRY(hr_map_put(&sessions, key_of(&session->id), session));
    }
    *out = (hr_child_session *)hr_object_ref(&session->object);
    return HR_OK;
}

hr_child_session *hr_child_session_find(hr_tf_session_id id) {
    HR_LOCK(&sessions_mutex);
    return hr_map_get(&sessions, key_of(&id));
}

hr_child_session *hr_child_session_remove(hr_tf_session_id id) {
    HR_LOCK(&sessions_mutex);
    return hr_map_remove(&sessions, key_of(&id));
}

hr_status hr_child_session_begin(hr_child_session *session) {
    /* A ConfigProto: no GPUs, and one thread for each op, since the worker decides on threads. */
    static const char config[] = "\x0a\x07\x0a\x03GPU\x10\x00\x10\x01";
    HR_AUTO(TFE_ContextOptions) *options = tf.TFE_NewContextOptions();
    HR_TRY(HR_TF_CALL(tf.TFE_ContextOptionsSetConfig, options, config, sizeof config - 1));
    HR_LOCK(&session->mutex);
    HR_TRY(HR_TF_CALL(session->context = tf.TFE_NewContext, options));
    session->cancellation = tf.TFE_NewCancellationManager();
    return HR_OK;
}

void hr_child_session_cancel(hr_child_session *session) {
    pthread_mutex_lock(&session->mutex);
    session->ended = true;
    pthread_cond_broadcast(&session->changed);
    TFE_CancellationManager *cancellation = session->cancellation;
    pthread_mutex_unlock(&session->mutex);
    if (cancellation)
        tf.TFE_CancellationManagerStartCancel(cancellation);
}

hr_status hr_child_keep(hr_child_session *session, TFE_TensorHandle *value, uint64_t *number) {
    HR_AUTO_FREE hr_kept_value *kept = NULL;
    HR_TRY(HR_NEW(kept));
    HR_TRY(HR_TF_CALL(kept->value = tf.TFE_TensorHandleCopySharingTensor, value));
    HR_LOCK(&session->mutex);
    kept->link = &session->kept;
    if ((kept->next = session->kept))
        kept->next->link = &kept->next;
    session->kept = kept;
    *number = (uintptr_t)HR_MOVE(kept);
    return HR_OK;
}

static hr_kept_value *kept_under(uint64_t number) {
    return (hr_kept_value *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

hr_status hr_child_fetch(uint64_t number, TFE_TensorHandle **out) {
    return HR_TF_CALL(*out = tf.TFE_TensorHandleCopySharingTensor, kept_under(number)->value);
}

void hr_child_release(hr_child_session *session, uint64_t number) {
    hr_kept_value *kept = kept_under(number);
    pthread_mutex_lock(&session->mutex);
    if ((*kept->link = kept->next))
        kept->next->link = kept->link;
    pthread_mutex_unlock(&session->mutex);
    tf.TFE_DeleteTensorHandle(kept->value); /* An iterator's end calls its host. */
    free(kept);
}

hr_status hr_child_execute(hr_child_session *session, TFE_Op *op, TFE_TensorHandle **outputs,
                           size_t count) {
    HR_REQUIRE(count <= INT_MAX, "an op cannot have %zu outputs", count);
    int given = (int)count;
    HR_TRY(HR_TF_CALL(tf.TFE_OpSetCancellationManager, op, session->cancellation));
    HR_TRY(HR_TF_CALL(tf.TFE_Execute, op, outputs, &given));
    HR_REQUIRE(given == (int)count, "the op has %d outputs, not %zu", given, count);
    return HR_OK;
}
