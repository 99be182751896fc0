/* Splitting strings, into a sparse tensor of views. */
#include "common/base/macros.h"
#include "device/cpu/kernels/strings/ascii.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    hr_string rest;
    hr_string separator; /* empty for any run of white space */
    int64_t splits_left; /* negative for no limit */
    bool finished;
    /* StringSplit cuts at each byte of the separator, or between all bytes if it is empty. */
    bool by_bytes, skips_empty;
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

static bool next_between_bytes(tokenizer *tokens, hr_string *out) {
    hr_string *rest = &tokens->rest, separators = tokens->separator;
    while (!tokens->finished) {
        size_t size = separators.size == 0;
        while (separators.size > 0 && size < rest->size &&
               !memchr(separators.data, rest->data[size], separators.size))
            size++;
        *out = cut_front(rest, size);
        tokens->finished = rest->size == 0;
        if (!tokens->finished && separators.size > 0)
            cut_front(rest, 1);
        if (size > 0 || !tokens->skips_empty)
            return true;
    }
    return false;
}

static tokenizer tokenize(const tokenizer *fresh, hr_string text) {
    tokenizer tokens = *fresh;
    tokens.rest = text;
    tokens.finished = tokens.by_bytes && text.size == 0;
    return tokens;
}

static bool next_token(tokenizer *tokens, hr_string *out) {
    if (tokens->by_bytes)
        return next_between_bytes(tokens, out);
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
    *(tokenizer *)setup->state =
        (tokenizer){.splits_left = hr_attr_int(setup->node, "maxsplit", -1)};
    return HR_OK;
}

static hr_status prepare_split_by_bytes(hr_op_setup *setup) {
    *(tokenizer *)setup->state =
        (tokenizer){.by_bytes = true, .skips_empty = hr_attr_bool(setup->node, "skip_empty", true)};
    return HR_OK;
}

static hr_status run_split(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "the input", HR_STRING, 1));
    const hr_string *strings = hr_tensor_data(input);
    tokenizer fresh = *(const tokenizer *)call->state;
    HR_TRY(hr_tensor_get_string(call->inputs[1], "sep", &fresh.separator));

    hr_string token, *values;
    int64_t total = 0, longest = 0;
    for (int64_t row = 0; row < input->count; row++)
        for (tokenizer tokens = tokenize(&fresh, strings[row]); next_token(&tokens, &token);)
            total++;
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(total, 2)));
    HR_TRY(hr_allocate_views(call, 1, HR_SHAPE(total), &values));
    HR_TRY(hr_op_allocate(call, 2, HR_INT64, HR_SHAPE(2)));

    int64_t *index = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t row = 0; row < input->count; row++) {
        int64_t column = 0;
        for (tokenizer tokens = tokenize(&fresh, strings[row]); next_token(&tokens, &token);) {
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
     .state_size = sizeof(tokenizer),
     .prepare = prepare_split,
     .run = run_split},
    {.name = "StringSplit",
     .inputs = 2,
     .outputs = "indices values shape",
     .state_size = sizeof(tokenizer),
     .prepare = prepare_split_by_bytes,
     .run = run_split},
    {0},
};
