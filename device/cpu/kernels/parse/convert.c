/* Whole files, numbers and tensors, from strings and into them. */
#include "common/fs/fs.h"
#include "common/tensor/decode.h"
#include "common/tensor/encode.h"
#include "device/cpu/kernels/parse/number.h"
#include "device/op.h"

enum {
    TENSOR_STRING_VAL = 8
};

static hr_status run_read_file(hr_op_call *call) {
    hr_string path;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "the file's name", &path));
    HR_AUTO(hr_block) *contents = NULL;
    HR_TRY(hr_fs_read_all(call->context->fs, call->context->memory, path, &contents));
    call->outputs[0] =
        hr_tensor_of_string((hr_string){contents->data, contents->size}, &contents->object);
    return HR_OK;
}

static hr_status prepare_to_number(hr_op_setup *setup) {
    hr_dtype dtype = hr_attr_dtype(setup->node, "out_type", HR_FLOAT32);
    if (!hr_can_parse_number(dtype))
        return hr_unsupported_dtype("out_type", dtype);
    *(hr_dtype *)setup->state = dtype;
    return HR_OK;
}

static hr_status run_to_number(hr_op_call *call) {
    hr_dtype dtype = *(const hr_dtype *)call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", HR_STRING, HR_UNKNOWN_SIZE));
    HR_TRY(hr_op_allocate(call, 0, dtype, &input->shape));
    const hr_string *strings = hr_tensor_data(input);
    char *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0; i < input->count; i++, out += hr_dtype_size(dtype))
        HR_TRY(hr_parse_number(strings[i], dtype, out));
    return HR_OK;
}

static hr_status prepare_parse_tensor(hr_op_setup *setup) {
    *(hr_dtype *)setup->state = hr_attr_dtype(setup->node, "out_type", HR_INVALID_DTYPE);
    return HR_OK;
}

static hr_status run_parse_tensor(hr_op_call *call) {
    hr_string bytes;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "the serialised tensor", &bytes));
    hr_status status = hr_tensor_parse(call->context->memory, bytes, &call->outputs[0]);
    /* A dtype that is unknown is not the one that was asked for. */
    if (status)
        return hr_status_code(status) == HR_UNIMPLEMENTED ? hr_recode(status, HR_INVALID_ARGUMENT)
                                                          : status;
    return hr_tensor_expect(&call->outputs[0], "the serialised tensor",
                            *(const hr_dtype *)call->state, HR_UNKNOWN_SIZE);
}

/* Here TensorFlow writes strings as a repeated field, unlike in its replies. */
static void encode_strings(const hr_tensor *tensor, hr_rope *rope) {
    const hr_string *strings = hr_tensor_data(tensor);
    hr_tensor_encode_header(tensor, rope);
    for (int64_t i = 0; i < tensor->count; i++) {
        hr_rope_begin_field(rope, TENSOR_STRING_VAL, strings[i].size);
        hr_rope_refer(rope, strings[i].data, strings[i].size, tensor->owner);
    }
}

static hr_status run_serialize_tensor(hr_op_call *call) {
    const hr_tensor *tensor = call->inputs[0];
    HR_TRY(hr_tensor_check_encodable(tensor));
    HR_SCOPED(hr_rope) rope = {.memory = call->context->memory};
    if (tensor->dtype == HR_STRING)
        encode_strings(tensor, &rope);
    else
        hr_tensor_encode(tensor, &rope);
    HR_TRY(hr_rope_finish(&rope));
    HR_AUTO(hr_block) *bytes = NULL;
    HR_TRY(hr_block_new(call->context->memory, rope.size, &bytes));
    hr_rope_flatten(&rope, bytes->data);
    call->outputs[0] = hr_tensor_of_string((hr_string){bytes->data, rope.size}, &bytes->object);
    return HR_OK;
}

const hr_op_def hr_parse_convert_ops[] = {
    {.name = "ReadFile", .inputs = 1, .flags = HR_OP_STATEFUL, .run = run_read_file},
    {.name = "StringToNumber",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_to_number,
     .run = run_to_number},
    {.name = "ParseTensor",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_parse_tensor,
     .run = run_parse_tensor},
    {.name = "SerializeTensor", .inputs = 1, .run = run_serialize_tensor},
    {0},
};
