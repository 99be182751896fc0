#include "device/tensorflow/child/host_call.h"

#include "common/base/macros.h"
#include "common/tensor/dtype.h"
#include "device/tensorflow/child/values.h"

void hr_attend(hr_attendance *attendance) {
    hr_child_session *session = attendance->session;
    if (attendance->host == 0)
        return;
    HR_LOCK(&session->mutex);
    attendance->next = session->attendances;
    session->attendances = attendance;
    pthread_cond_broadcast(&session->changed);
}

void hr_stop_attending(hr_attendance *attendance) {
    hr_child_session *session = attendance->session;
    if (attendance->host == 0)
        return;
    HR_LOCK(&session->mutex);
    /* It leaves first, or a thread that reads ahead could keep the reply back for ever. */
    attendance->leaving = true;
    while (attendance->in_use)
        pthread_cond_wait(&session->changed, &session->mutex);
    hr_attendance **link = &session->attendances;
    while (*link != attendance)
        link = &(*link)->next;
    *link = attendance->next;
}

static hr_status borrow(hr_child_session *session, const hr_tf_address *address,
                        hr_attendance **out) {
    HR_LOCK(&session->mutex);
    for (; !session->ended; pthread_cond_wait(&session->changed, &session->mutex)) {
        hr_attendance *open = NULL;
        bool host_is_busy = false;
        for (hr_attendance *each = session->attendances; each; each = each->next)
            if (each->host == address->host) {
                host_is_busy |= each->in_use;
                open = each->leaving ? open : each;
            }
        if (open && !host_is_busy) {
            open->in_use = true;
            *out = open;
            return HR_OK;
        }
        if (!open && !address->patient)
            return hr_error(HR_UNIMPLEMENTED, "TensorFlow can read one of Headrace's datasets only "
                                              "in the op or the iterator that it was given to");
    }
    return hr_error(HR_CANCELLED, "the job has ended");
}

static void give_back(hr_attendance *attendance) {
    HR_LOCK(&attendance->session->mutex);
    attendance->in_use = false;
    pthread_cond_broadcast(&attendance->session->changed);
}

static hr_status set_output(const hr_attendance *attendance, TF_OpKernelContext *kernel,
                            int index) {
    HR_AUTO(TFE_TensorHandle) *value = NULL;
    HR_TRY(hr_child_get_value(attendance->session, attendance->channel, &value));
    int dtype = tf.TFE_TensorHandleDataType(value);
    int expected = tf.TF_ExpectedOutputDataType(kernel, index);
    HR_REQUIRE(dtype == expected, "component %d is %s, but the graph says %s", index,
               hr_dtype_name(hr_dtype_from_number(dtype)),
               hr_dtype_name(hr_dtype_from_number(expected)));
    HR_AUTO(TF_Tensor) *tensor = NULL;
    HR_TRY(HR_TF_CALL(tensor = tf.TFE_TensorHandleResolve, value));
    return HR_TF_CALL(tf.TF_SetOutput, kernel, index, tensor);
}

static hr_status converse(const hr_attendance *attendance, int64_t subject, int64_t action,
                          TF_OpKernelContext *kernel) {
    hr_tf_channel *channel = attendance->channel;
    hr_tf_begin(channel, HR_TF_HOST_CALL);
    hr_tf_put(channel, (uint64_t)subject);
    hr_tf_put(channel, (uint64_t)action);
    HR_TRY(hr_tf_send(channel));
    HR_TRY(hr_tf_receive(channel, NULL));
    if (hr_tf_get(channel) != HR_TF_DONE)
        return hr_tf_get_failure(channel);
    size_t count = hr_tf_get_count(channel);
    int expected = tf.TF_NumOutputs(kernel);
    HR_REQUIRE(count == (size_t)expected, "there are %zu components, but the graph says %d", count,
               expected);
    for (int i = 0; i < expected; i++)
        HR_TRY(set_output(attendance, kernel, i));
    return HR_OK;
}

static hr_status read_input(TF_OpKernelContext *kernel, int index, void *out, size_t size) {
    HR_AUTO(TF_Tensor) *tensor = NULL;
    HR_TRY(HR_TF_CALL(tf.TF_GetInput, kernel, index, &tensor));
    HR_REQUIRE((size_t)tf.TF_TensorElementCount(tensor) == size / sizeof(int64_t),
               "input %d has the wrong size", index);
    memcpy(out, tf.TF_TensorData(tensor), size);
    return HR_OK;
}

static hr_status call_host(TF_OpKernelContext *kernel) {
    int64_t subject, action;
    hr_tf_address address;
    HR_TRY(read_input(kernel, 0, &subject, sizeof subject));
    HR_TRY(read_input(kernel, 1, &action, sizeof action));
    HR_TRY(read_input(kernel, 2, &address, sizeof address));
    hr_child_session *session = hr_child_session_find((hr_tf_session_id)address.session);
    if (!session)
        return hr_error(HR_CANCELLED, "the job has ended");
    hr_attendance *attendance;
    HR_TRY(borrow(session, &address, &attendance));
    hr_status status = converse(attendance, subject, action, kernel);
    give_back(attendance);
    return status;
}

static void compute(HR_UNUSED void *state, TF_OpKernelContext *kernel) {
    hr_status failure = call_host(kernel);
    if (!failure)
        return;
    TF_Status *status = hr_tf_status();
    tf.TF_SetStatus(status, (int)hr_status_code(failure), hr_status_message(failure));
    tf.TF_OpKernelContext_Failure(kernel, status);
    hr_status_free(failure);
}

hr_status hr_register_host_call(void) {
    TF_OpDefinitionBuilder *op = tf.TF_NewOpDefinitionBuilder(HR_TF_HOST_CALL_OP);
    tf.TF_OpDefinitionBuilderAddInput(op, "subject: int64");
    tf.TF_OpDefinitionBuilderAddInput(op, "action: int64");
    tf.TF_OpDefinitionBuilderAddInput(op, "address: int64");
    tf.TF_OpDefinitionBuilderAddOutput(op, "results: Tout");
    tf.TF_OpDefinitionBuilderAddAttr(op, "Tout: list(type)");
    tf.TF_OpDefinitionBuilderSetIsStateful(op, true);
    tf.TF_OpDefinitionBuilderSetShapeInferenceFunction(op,
                                                       tf.TF_ShapeInferenceContextSetUnknownShape);
    HR_TRY(HR_TF_CALL(tf.TF_RegisterOpDefinition, op));
    return HR_TF_CALL(tf.TF_RegisterKernelBuilder, HR_TF_HOST_CALL_OP,
                      tf.TF_NewKernelBuilder(HR_TF_HOST_CALL_OP, "CPU", NULL, compute, NULL));
}
