/* DecodeRaw and DecodePaddedRaw: the bytes of strings, as numbers. */
#include "common/base/macros.h"
#include "device/op.h"

typedef struct {
    hr_dtype dtype;
    size_t unit; /* the size of an element, or of half a complex one */
    bool swapped;
} raw_state;

static hr_status prepare_raw(hr_op_setup *setup) {
    raw_state *raw = setup->state;
    raw->dtype = hr_attr_dtype(setup->node, "out_type", HR_INVALID_DTYPE);
    if (raw->dtype == HR_INVALID_DTYPE || hr_dtype_is_reference(raw->dtype))
        return hr_unsupported_dtype("out_type", raw->dtype);
    raw->unit = hr_dtype_size(raw->dtype) / (hr_dtypes[raw->dtype].kind == HR_KIND_COMPLEX ? 2 : 1);
    raw->swapped = raw->unit > 1 && !hr_attr_bool(setup->node, "little_endian", true);
    return HR_OK;
}

static void swap_bytes(void *data, size_t size, size_t unit) {
    if (unit == sizeof(uint16_t)) {
        for (uint16_t *at = data, *end = at + size / unit; at < end; at++)
            *at = __builtin_bswap16(*at);
    } else if (unit == sizeof(uint32_t)) {
        for (uint32_t *at = data, *end = at + size / unit; at < end; at++)
            *at = __builtin_bswap32(*at);
    } else {
        for (uint64_t *at = data, *end = at + size / unit; at < end; at++)
            *at = __builtin_bswap64(*at);
    }
}

/* Each string is cut, or padded with zeroes, to `width` bytes. */
static hr_status decode_rows(hr_op_call *call, size_t width) {
    const raw_state *raw = call->state;
    const hr_tensor *input = call->inputs[0];
    const hr_string *strings = hr_tensor_data(input);
    size_t size = hr_dtype_size(raw->dtype);
    HR_REQUIRE(width % size == 0, "a length of %zu is not a multiple of %zu, the size of %s", width,
               size, hr_dtype_name(raw->dtype));
    hr_shape shape = input->shape;
    HR_TRY(hr_shape_append(&shape, (int64_t)(width / size)));
    if (input->count == 1 && !raw->swapped && raw->dtype != HR_BOOL && strings[0].size >= width &&
        ((uintptr_t)strings[0].data & (raw->unit - 1)) == 0)
        return hr_tensor_wrap(raw->dtype, &shape, strings[0].data, input->owner, &call->outputs[0]);

    HR_TRY(hr_op_allocate(call, 0, raw->dtype, &shape));
    uint8_t *bytes = hr_tensor_mutable(&call->outputs[0]);
    size_t total = hr_tensor_bytes(&call->outputs[0]);
    for (int64_t i = 0; i < input->count; i++) {
        size_t present = HR_MIN(strings[i].size, width);
        memset(hr_copy_bytes(bytes + (size_t)i * width, strings[i].data, present), 0,
               width - present);
    }
    if (raw->swapped)
        swap_bytes(bytes, total, raw->unit);
    if (raw->dtype == HR_BOOL)
        for (size_t i = 0; i < total; i++)
            bytes[i] = bytes[i] != 0;
    return HR_OK;
}

static hr_status run_raw(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", HR_STRING, HR_UNKNOWN_SIZE));
    const hr_string *strings = hr_tensor_data(input);
    for (int64_t i = 1; i < input->count; i++)
        HR_REQUIRE(strings[i].size == strings[0].size,
                   "the strings must have one length, but element %jd has %zu bytes and the first "
                   "has %zu",
                   i, strings[i].size, strings[0].size);
    return decode_rows(call, input->count > 0 ? strings[0].size : 0);
}

static hr_status run_padded_raw(hr_op_call *call) {
    HR_TRY(hr_tensor_expect(call->inputs[0], "the input", HR_STRING, HR_UNKNOWN_SIZE));
    int64_t width;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "fixed_length", &width));
    HR_REQUIRE(width > 0, "fixed_length must be positive, but is %jd", width);
    return decode_rows(call, (size_t)width);
}

const hr_op_def hr_parse_raw_ops[] = {
    {.name = "DecodeRaw",
     .inputs = 1,
     .state_size = sizeof(raw_state),
     .prepare = prepare_raw,
     .run = run_raw},
    {.name = "DecodePaddedRaw",
     .inputs = 2,
     .state_size = sizeof(raw_state),
     .prepare = prepare_raw,
     .run = run_padded_raw},
    {0},
};
