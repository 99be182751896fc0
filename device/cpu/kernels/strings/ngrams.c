/* StringNGrams: every run of n neighbours in a padded row of tokens, joined. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/ragged/splits.h"
#include "device/cpu/kernels/strings/output.h"

typedef struct {
    hr_string separator, left_pad, right_pad;
    const Tf__AttrValue__ListValue *widths;
    int64_t padding; /* negative for as much as each width can use */
    bool keeps_short_rows;
} ngram_state;

typedef struct {
    const hr_string *tokens;
    int64_t length;
} token_row;

static hr_status prepare_ngrams(hr_op_setup *setup) {
    const hr_node *node = setup->node;
    ngram_state *state = setup->state;
    *state = (ngram_state){
        .separator = hr_attr_string(node, "separator", ""),
        .left_pad = hr_attr_string(node, "left_pad", ""),
        .right_pad = hr_attr_string(node, "right_pad", ""),
        .widths = hr_attr_list(node, "ngram_widths"),
        .padding = hr_attr_int(node, "pad_width", 0),
        .keeps_short_rows = hr_attr_bool(node, "preserve_short_sequences", false),
    };
    HR_REQUIRE(state->padding <= INT32_MAX, "pad_width cannot be %jd", state->padding);
    for (size_t i = 0; i < state->widths->n_i; i++)
        HR_REQUIRE(state->widths->i[i] > 0 && state->widths->i[i] <= INT32_MAX,
                   "an n-gram cannot have a width of %jd", state->widths->i[i]);
    return HR_OK;
}

static int64_t padding_for(const ngram_state *state, int64_t width) {
    return state->padding < 0 ? width - 1 : HR_MIN(state->padding, width - 1);
}

static int64_t count_of_width(const ngram_state *state, token_row row, int64_t width) {
    int64_t count = row.length + 2 * padding_for(state, width) - width + 1;
    return HR_MAX(count, 0);
}

static token_row row_at(const hr_op_call *call, int64_t index) {
    int64_t first = hr_index_at(call->inputs[1], index);
    return (token_row){(const hr_string *)hr_tensor_data(call->inputs[0]) + first,
                       hr_index_at(call->inputs[1], index + 1) - first};
}

static hr_string token_at(const ngram_state *state, token_row row, int64_t index) {
    return index < 0 ? state->left_pad : index < row.length ? row.tokens[index] : state->right_pad;
}

/* Joins the tokens [begin, end), which may reach into the padding. A lone one stays a view. */
static hr_status join(hr_op_call *call, int64_t index, token_row row, int64_t begin, int64_t end) {
    const ngram_state *state = call->state;
    if (end - begin == 1) {
        ((hr_string *)hr_tensor_mutable(&call->outputs[0]))[index] = row.tokens[begin];
        return HR_OK;
    }
    HR_TRY(hr_run_check(call->context));
    int64_t size = -(int64_t)state->separator.size;
    for (int64_t i = begin; i < end; i++)
        HR_TRY(hr_checked_add(size, (int64_t)(token_at(state, row, i).size + state->separator.size),
                              &size));
    char *out;
    HR_TRY(hr_tensor_new_string(&call->outputs[0], index, (size_t)size, &out));
    for (int64_t i = begin; i < end; i++) {
        hr_string token = token_at(state, row, i);
        out = hr_copy_bytes(out, state->separator.data, i > begin ? state->separator.size : 0);
        out = hr_copy_bytes(out, token.data, token.size);
    }
    return HR_OK;
}

static hr_status write_row(hr_op_call *call, int64_t index) {
    const ngram_state *state = call->state;
    token_row row = row_at(call, index);
    int64_t at = hr_index_at(&call->outputs[1], index);
    for (size_t k = 0; k < state->widths->n_i; k++) {
        int64_t width = state->widths->i[k], begin = -padding_for(state, width);
        for (int64_t left = count_of_width(state, row, width); left > 0; left--, begin++)
            HR_TRY(join(call, at++, row, begin, begin + width));
    }
    if (at == hr_index_at(&call->outputs[1], index + 1))
        return HR_OK;
    HR_REQUIRE(state->padding >= 0, "without any width, pad_width cannot be negative");
    return join(call, at, row, -state->padding, row.length + state->padding);
}

static hr_status write_splits(hr_op_call *call, int64_t *total) {
    const ngram_state *state = call->state;
    hr_tensor *splits = &call->outputs[1];
    hr_set_index(splits, 0, 0);
    for (int64_t i = 0; i + 1 < splits->count; i++) {
        token_row row = row_at(call, i);
        int64_t before = *total;
        for (size_t k = 0; k < state->widths->n_i; k++)
            HR_TRY(hr_checked_add(*total, count_of_width(state, row, state->widths->i[k]), total));
        *total += *total == before && row.length > 0 && state->keeps_short_rows;
        hr_set_index(splits, i + 1, *total);
    }
    return hr_check_index_fits(splits->dtype, *total);
}

static hr_status run_ngrams(hr_op_call *call) {
    const hr_tensor *data = call->inputs[0], *splits = call->inputs[1];
    HR_TRY(hr_tensor_expect(data, "the data", HR_STRING, 1));
    int64_t end, total = 0;
    HR_TRY(hr_splits_check(splits, &end));
    HR_REQUIRE(end == data->count, "the splits end at %jd, but there are %jd tokens", end,
               data->count);
    /* Without any token, TensorFlow makes no n-grams of padding either. */
    if (data->count == 0) {
        call->outputs[1] = hr_tensor_share(splits);
        return hr_op_reshape(call, &data->shape);
    }
    HR_TRY(hr_op_allocate(call, 1, splits->dtype, &splits->shape));
    HR_TRY(write_splits(call, &total));
    hr_string *ngrams;
    HR_TRY(hr_allocate_views(call, 0, HR_SHAPE(total), &ngrams));
    for (int64_t i = 0; i + 1 < splits->count; i++)
        HR_TRY(write_row(call, i));
    return HR_OK;
}

const hr_op_def hr_string_ngram_ops[] = {
    {.name = "StringNGrams",
     .inputs = 2,
     .outputs = "ngrams ngrams_splits",
     .state_size = sizeof(ngram_state),
     .prepare = prepare_ngrams,
     .run = run_ngrams},
    {0},
};
