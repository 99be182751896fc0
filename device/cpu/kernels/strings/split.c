/* StringSplitV2: a sparse tensor of views. */
#include "common/base/macros.h"
#include "device/cpu/kernels/strings/ascii.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    hr_string rest;
    hr_string separator; /* empty for any run of white space */
    int64_t splits_left; /* negative for no limit */
    bool finished;
} tokenizer;

static hr_string cut_front(hr_string *text, size_t size) {
    hr_string front = {text->data, size};
    *text = (hr_string){text->data + size, text->size - size};
    return front;
}

static bool next_word(tokenizer *tokens, hr_string *out) {
    hr_string rest = hr_ascii_strip_front(tokens->rest);
    size_t size = 0;
    while (size < rest.size && !hr_ascii_is_space(rest.data[size]))
        size++;
    if (size == 0)
        return false;
    *out = cut_front(&rest, size);
    tokens->rest = hr_ascii_strip_front(rest);
    return true;
}

static bool next_token(tokenizer *tokens, hr_string *out) {
    if (tokens->finished)
        return false;
    hr_string *rest = &tokens->rest, separator = tokens->separator;
    bool may_split = tokens->splits_left != 0;
    tokens->splits_left -= tokens->splits_left > 0;
    if (may_split && separator.size == 0)
        return next_word(tokens, out);
    const char *found = may_split && rest->size > 0
                            ? memmem(rest->data, rest->size, separator.data, separator.size)
                            : NULL;
    if (found) {
        *out = cut_front(rest, (size_t)(found - rest->data));
        cut_front(rest, separator.size);
    } else {
        *out = *rest;
        tokens->finished = true;
    }
    return true;
}

static hr_status prepare_split(hr_op_setup *setup) {
    *(int64_t *)setup->state = hr_attr_int(setup->node, "maxsplit", -1);
    return HR_OK;
}

static hr_status run_split(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", HR_STRING, 1));
    const hr_string *strings = hr_tensor_data(input);
    tokenizer fresh = {.splits_left = *(const int64_t *)call->state};
    HR_TRY(hr_tensor_get_string(call->inputs[1], "sep", &fresh.separator));

    hr_string token, *values;
    int64_t total = 0, longest = 0;
    for (int64_t row = 0; row < input->count; row++) {
        fresh.rest = strings[row];
        for (tokenizer tokens = fresh; next_token(&tokens, &token);)
            total++;
    }
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(total, 2)));
    HR_TRY(hr_allocate_views(call, 1, HR_SHAPE(total), &values));
    HR_TRY(hr_op_allocate(call, 2, HR_INT64, HR_SHAPE(2)));

    int64_t *index = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t row = 0; row < input->count; row++) {
        int64_t column = 0;
        fresh.rest = strings[row];
        for (tokenizer tokens = fresh; next_token(&tokens, &token);) {
            *values++ = token;
            *index++ = row;
            *index++ = column++;
        }
        longest = HR_MAX(longest, column);
    }
    int64_t *dims = hr_tensor_mutable(&call->outputs[2]);
    dims[0] = input->count;
    dims[1] = longest;
    return HR_OK;
}

const hr_op_def hr_string_split_ops[] = {
    {.name = "StringSplitV2",
     .inputs = 2,
     .outputs = "indices values shape",
     .state_size = sizeof(int64_t),
     .prepare = prepare_split,
     .run = run_split},
    {0},
};
