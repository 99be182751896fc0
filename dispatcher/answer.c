#include "dispatcher/answer.h"

struct hr_packed_response {
    hr_object object;
    size_t size;
    char bytes[];
};

static void destroy_response(hr_object *object) {
    free(object);
}

static const hr_object_type response_type = {.name = "response", .destroy = destroy_response};

hr_answer hr_answer_make(hr_rpc_call *call, hr_status status, const void *response) {
    if (status)
        return (hr_answer){call, .failure = status};
    struct hr_packed_response *packed =
        malloc(sizeof *packed + protobuf_c_message_get_packed_size(response));
    if (!packed)
        return (hr_answer){call, .failure = hr_recode(hr_out_of_memory(), HR_UNAVAILABLE)};
    hr_object_init(&packed->object, &response_type);
    packed->size = protobuf_c_message_pack(response, (uint8_t *)packed->bytes);
    return (hr_answer){call, .response = packed};
}

void hr_answer_overrule(hr_answer *answer, hr_status failure) {
    hr_status_free(answer->failure);
    answer->failure = answer->call ? hr_status_copy(failure) : HR_OK;
}

void hr_answer_send(hr_answer *answer) {
    struct hr_packed_response *packed = answer->response;
    if (answer->failure) {
        hr_rpc_fail(answer->call, answer->failure);
    } else if (packed) {
        hr_rope rope = {.size = packed->size,
                        .piece_count = packed->size > 0,
                        .few = {{packed->bytes, packed->size, &packed->object}}};
        hr_rpc_reply_rope(answer->call, &rope);
    }
    hr_object_unref((hr_object *)packed);
    *answer = (hr_answer){0};
}
