/* Base64 in its alphabet for URLs, with or without padding. */
#include "device/cpu/kernels/strings/output.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

enum {
    DIGIT_BITS = 6,
    GROUP_BYTES = 3,
    GROUP_DIGITS = 4,
};

static hr_status prepare_encode(hr_op_setup *setup) {
    *(bool *)setup->state = hr_attr_bool(setup->node, "pad", false);
    return HR_OK;
}

static inline void encode_group(const uint8_t *bytes, char *digits) {
    uint32_t bits = (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
    for (int i = GROUP_DIGITS; i-- > 0; bits >>= DIGIT_BITS)
        digits[i] = alphabet[bits & 0x3f];
}

static hr_status encode(hr_op_call *call, int64_t index, hr_string text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t groups = text.size / GROUP_BYTES, rest = text.size % GROUP_BYTES;
    size_t last_size = rest == 0 ? 0 : *(const bool *)call->state ? GROUP_DIGITS : rest + 1;
    char *out;
    HR_TRY(hr_tensor_new_string(&call->outputs[0], index, groups * GROUP_DIGITS + last_size, &out));
    for (; groups > 0; groups--, bytes += GROUP_BYTES, out += GROUP_DIGITS)
        encode_group(bytes, out);
    uint8_t last[GROUP_BYTES] = {0};
    char digits[GROUP_DIGITS];
    hr_copy_bytes(last, bytes, rest);
    encode_group(last, digits);
    for (size_t i = 0; i < last_size; i++)
        out[i] = (char)(i <= rest ? digits[i] : '=');
    return HR_OK;
}

typedef struct {
    uint32_t values[0x100]; /* all ones for what is no digit */
} decode_state;

static hr_status prepare_decode(hr_op_setup *setup) {
    decode_state *state = setup->state;
    memset(state->values, 0xff, sizeof state->values);
    for (uint32_t i = 0; alphabet[i]; i++)
        state->values[(uint8_t)alphabet[i]] = i;
    return HR_OK;
}

static inline bool decode_group(const decode_state *state, const char *digits, char *bytes) {
    uint32_t bits = 0;
    for (int i = 0; i < GROUP_DIGITS; i++)
        bits = bits << DIGIT_BITS | state->values[(uint8_t)digits[i]];
    for (int i = GROUP_BYTES; i-- > 0; bits >>= 8)
        bytes[i] = (char)bits;
    return bits == 0;
}

static hr_status decode(hr_op_call *call, int64_t index, hr_string text) {
    if (text.size > 0 && text.size % GROUP_DIGITS == 0 && text.data[text.size - 1] == '=')
        text.size -= 1 + (text.data[text.size - 2] == '=');
    const char *digits = text.data;
    size_t groups = text.size / GROUP_DIGITS, rest = text.size % GROUP_DIGITS;
    size_t last_size = rest == 0 ? 0 : rest - 1;
    char *out;
    HR_TRY(hr_tensor_new_string(&call->outputs[0], index, groups * GROUP_BYTES + last_size, &out));
    bool is_valid = rest != 1;
    for (; groups > 0; groups--, digits += GROUP_DIGITS, out += GROUP_BYTES)
        is_valid &= decode_group(call->state, digits, out);
    char last[] = "AAAA", bytes[GROUP_BYTES];
    hr_copy_bytes(last, digits, rest);
    HR_REQUIRE(is_valid && decode_group(call->state, last, bytes),
               "string %jd is not base64 with '-' and '_' as its last digits", index);
    hr_copy_bytes(out, bytes, last_size);
    return HR_OK;
}

static hr_status run_encode(hr_op_call *call) {
    return hr_map_strings(call, encode);
}

static hr_status run_decode(hr_op_call *call) {
    return hr_map_strings(call, decode);
}

const hr_op_def hr_string_base64_ops[] = {
    {.name = "EncodeBase64",
     .inputs = 1,
     .state_size = sizeof(bool),
     .prepare = prepare_encode,
     .run = run_encode},
    {.name = "DecodeBase64",
     .inputs = 1,
     .state_size = sizeof(decode_state),
     .prepare = prepare_decode,
     .run = run_decode},
    {0},
};
