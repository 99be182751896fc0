#include "device/tensorflow/child/requests.h"

#include "common/base/alloc.h"
#include "device/tensorflow/child/host_call.h"
#include "device/tensorflow/child/values.h"

/* Each verb reads all of its request, and then begins its reply. */

static hr_status begin(hr_attendance *request) {
    hr_tf_begin(request->channel, HR_TF_DONE);
    return hr_child_session_begin(request->session);
}

static hr_status describe(hr_attendance *request) {
    const char *op = hr_tf_get_bytes(request->channel).data;
    HR_AUTO(TF_Buffer) *kernels = NULL;
    HR_TRY(HR_TF_CALL(kernels = tf.TF_GetRegisteredKernelsForOp, op));
    HR_AUTO(TF_Buffer) *definition = tf.TF_NewBuffer();
    HR_AUTO(TF_Graph) *graph = tf.TF_NewGraph();
    if (kernels->length > 0 && !hr_streq(op, HR_TF_HOST_CALL_OP))
        hr_status_free(HR_TF_CALL(tf.TF_GraphGetOpDef, graph, op, definition));
    hr_tf_begin(request->channel, HR_TF_DONE);
    hr_tf_put_bytes(request->channel, (hr_string){definition->data, definition->length});
    return HR_OK;
}

static hr_status define(hr_attendance *request) {
    TFE_Context *context = request->session->context;
    const char *name = hr_tf_get_bytes(request->channel).data;
    hr_string function = hr_tf_get_bytes(request->channel);
    if (!tf.TFE_ContextHasFunction(context, name))
        HR_TRY(HR_TF_CALL(tf.TFE_ContextAddFunctionDef, context, function.data, function.size));
    hr_tf_begin(request->channel, HR_TF_DONE);
    return HR_OK;
}

/* See attrs.h. */
static hr_status set_attrs(TFE_Op *op, hr_string attrs) {
    for (const char *name = attrs.data; name < attrs.data + attrs.size;) {
        size_t size;
        const char *header = name + strlen(name) + 1, *value = header + sizeof size;
        memcpy(&size, header, sizeof size);
        HR_TRY_CTX(HR_TF_CALL(tf.TFE_OpSetAttrValueProto, op, name, value, size), "attribute '%s'",
                   name);
        name = value + size;
    }
    return HR_OK;
}

static hr_status read_op(const hr_attendance *request, TFE_Op **out) {
    hr_tf_channel *channel = request->channel;
    HR_TRY(
        HR_TF_CALL(*out = tf.TFE_NewOp, request->session->context, hr_tf_get_bytes(channel).data));
    HR_TRY(set_attrs(*out, hr_tf_get_bytes(channel)));
    for (size_t count = hr_tf_get_count(channel); count > 0; count--) {
        HR_AUTO(TFE_TensorHandle) *input = NULL;
        HR_TRY(hr_child_get_value(request->session, channel, &input));
        HR_TRY(HR_TF_CALL(tf.TFE_OpAddInput, *out, input));
    }
    return hr_tf_channel_status(channel);
}

static hr_status run(hr_attendance *request) {
    HR_AUTO(TFE_Op) *op = NULL;
    HR_TRY(read_op(request, &op));
    size_t count = hr_tf_get(request->channel);
    HR_AUTO_FREE TFE_TensorHandle **outputs = NULL;
    HR_TRY(HR_NEW_ARRAY(outputs, count));

    hr_attend(request);
    hr_status status = hr_child_execute(request->session, op, outputs, count);
    hr_stop_attending(request);

    hr_tf_begin(request->channel, HR_TF_DONE);
    for (size_t i = 0; i < count; i++) {
        HR_AUTO(TFE_TensorHandle) *output = outputs[i];
        if (!status)
            status = hr_child_put_value(request->session, request->channel, output);
    }
    return status;
}

static hr_status release(hr_attendance *request) {
    uint64_t number = hr_tf_get(request->channel);
    hr_attend(request);
    hr_child_release(request->session, number);
    hr_stop_attending(request);
    hr_tf_begin(request->channel, HR_TF_DONE);
    return HR_OK;
}

static hr_status answer(hr_child_session *session, hr_tf_channel *channel) {
    static hr_status (*const verbs[])(hr_attendance * request) = {
        [HR_TF_BEGIN] = begin, [HR_TF_DESCRIBE] = describe, [HR_TF_DEFINE] = define,
        [HR_TF_RUN] = run,     [HR_TF_RELEASE] = release,
    };
    uint64_t verb = hr_tf_get(channel);
    hr_attendance request = {session, channel, .host = (int64_t)hr_tf_get(channel)};
    HR_REQUIRE(verb <= HR_TF_RELEASE, "there is no verb %ju", verb);
    /* A session that was ended while this channel was on its way here. */
    if (verb != HR_TF_BEGIN && !session->context)
        return hr_error(HR_CANCELLED, "the job has ended");
    for (size_t count = hr_tf_get_count(channel); count > 0; count--)
        hr_child_release(session, hr_tf_get(channel));
    return verbs[verb](&request);
}

static hr_status serve_one(hr_child_session *session, hr_tf_channel *channel, hr_status refusal) {
    HR_TRY(hr_tf_receive(channel, NULL));
    hr_tf_settle_reply(channel, refusal ? hr_status_copy(refusal) : answer(session, channel));
    return hr_tf_send(channel);
}

void hr_serve_requests(hr_child_session *session, hr_tf_channel *channel, hr_status refusal) {
    hr_status status;
    while (!(status = serve_one(session, channel, refusal)))
        continue;
    hr_status_free(status);
}
