/* Ops that report. Whichever stream or file they name, they write to the worker's log. */
#include "common/base/macros.h"
#include "common/log/log.h"
#include "common/system/clock.h"
#include "device/cpu/kernels/control/summary.h"
#include "device/op.h"

/* The text is built outside the pool. */
#define LONGEST_FORMATTED (64 * HR_MIB)

typedef struct {
    hr_string message;
    int64_t summarize, most_runs; /* negative for no limit */
    _Atomic int64_t runs;
} print_state;

static hr_status prepare_print(hr_op_setup *setup) {
    print_state *print = setup->state;
    print->message = hr_attr_string(setup->node, "message", "");
    print->summarize = hr_attr_int(setup->node, "summarize", 3);
    print->most_runs = hr_attr_int(setup->node, "first_n", -1);
    return HR_OK;
}

static hr_status run_print(hr_op_call *call) {
    print_state *print = call->state;
    call->outputs[0] = hr_tensor_share(call->inputs[0]);
    if (print->most_runs >= 0 && print->runs++ >= print->most_runs)
        return HR_OK;
    HR_SCOPED(hr_text) data = {0};
    hr_summarize_heads(&data, call->inputs + 1, call->input_count - 1, print->summarize);
    hr_log(HR_LOG_INFO, "Print: %.*s%s", HR_STRING_ARGS(print->message), hr_text_chars(&data));
    return HR_OK;
}

static hr_status prepare_print_line(hr_op_setup *setup) {
    static const char file[] = "file://";
    hr_string stream = hr_attr_string(setup->node, "output_stream", "stderr");
    hr_log_level *level = setup->state;
    *level = hr_string_is(stream, "log(error)")     ? HR_LOG_ERROR
             : hr_string_is(stream, "log(warning)") ? HR_LOG_WARNING
                                                    : HR_LOG_INFO;
    HR_REQUIRE(*level != HR_LOG_INFO || hr_string_is(stream, "log(info)") ||
                   hr_string_is(stream, "stdout") || hr_string_is(stream, "stderr") ||
                   hr_string_is((hr_string){stream.data, HR_MIN(stream.size, strlen(file))}, file),
               "output_stream cannot be '%.*s'", HR_STRING_ARGS(stream));
    return HR_OK;
}

static hr_status run_print_line(hr_op_call *call) {
    hr_string line;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "the input", &line));
    hr_log(*(const hr_log_level *)call->state, "Print: %.*s", (int)HR_MIN(line.size, INT32_MAX),
           line.size > 0 ? line.data : "");
    return HR_OK;
}

typedef struct {
    hr_string template, placeholder;
    int64_t summarize;
} template_state;

/* Takes what comes before the next placeholder, and that too. False if there is none. */
static bool take_piece(hr_string *rest, hr_string placeholder, hr_string *piece) {
    if (rest->size < HR_MAX(placeholder.size, 2 * (placeholder.size == 0)))
        return false;
    /* An empty placeholder lies between any two bytes. */
    const char *found = placeholder.size == 0
                            ? rest->data + 1
                            : memmem(rest->data, rest->size, placeholder.data, placeholder.size);
    if (!found)
        return false;
    *piece = (hr_string){rest->data, (size_t)(found - rest->data)};
    *rest = (hr_string){found + placeholder.size, rest->size - piece->size - placeholder.size};
    return true;
}

static hr_status prepare_template(hr_op_setup *setup) {
    template_state *state = setup->state;
    *state = (template_state){hr_attr_string(setup->node, "template", "%s"),
                              hr_attr_string(setup->node, "placeholder", "%s"),
                              hr_attr_int(setup->node, "summarize", 3)};
    size_t count = 0;
    for (hr_string rest = state->template, piece; take_piece(&rest, state->placeholder, &piece);)
        count++;
    HR_REQUIRE(count == setup->input_count, "the template has %zu placeholders for %zu inputs",
               count, setup->input_count);
    return HR_OK;
}

static hr_status run_template(hr_op_call *call) {
    const template_state *state = call->state;
    HR_SCOPED(hr_text) text = {0};
    hr_string rest = state->template, piece;
    for (size_t i = 0; take_piece(&rest, state->placeholder, &piece); i++) {
        hr_text_append(&text, piece.data, piece.size);
        hr_summarize_ends(&text, call->inputs[i], state->summarize, LONGEST_FORMATTED);
    }
    hr_text_append(&text, rest.data, rest.size);
    HR_TRY(hr_text_status(&text));
    if (text.size >= LONGEST_FORMATTED)
        return hr_error(HR_RESOURCE_EXHAUSTED, "the text reaches the limit of %zu bytes",
                        LONGEST_FORMATTED);
    return hr_tensor_copy_string(call->context->memory, (hr_string){text.data, text.size},
                                 &call->outputs[0]);
}

static hr_status run_timestamp(hr_op_call *call) {
    double seconds = (double)hr_wall_time() / (double)HR_SECOND;
    call->outputs[0] = hr_tensor_scalar(HR_FLOAT64, &seconds);
    return HR_OK;
}

const hr_op_def hr_print_ops[] = {
    {.name = "Print",
     .inputs = 1,
     .flags = HR_OP_STATEFUL | HR_OP_VARIADIC,
     .state_size = sizeof(print_state),
     .prepare = prepare_print,
     .run = run_print},
    {.name = "PrintV2",
     .inputs = 1,
     .outputs = "",
     .flags = HR_OP_STATEFUL,
     .state_size = sizeof(hr_log_level),
     .prepare = prepare_print_line,
     .run = run_print_line},
    {.name = "StringFormat",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(template_state),
     .prepare = prepare_template,
     .run = run_template},
    {.name = "Timestamp", .flags = HR_OP_STATEFUL, .run = run_timestamp},
    {0},
};
