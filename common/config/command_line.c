#include "common/config/command_line.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/macros.h"
#include "common/config/value.h"
#include "common/wire/field.h"

#define MAX_CONFIG_SIZE (16 * HR_MIB)

HR_DEFINE_AUTO(FILE, fclose)

/* A value for a setting, and the flag or variable that gave it. */
typedef struct {
    const hr_setting *setting;
    const char *value;
    hr_spelling source;
} assignment;

typedef HR_VECTOR(assignment) assignments;

static void assignments_clear(assignments *given) {
    free(given->items);
}

/* The one that counts, for a setting that is not a list. */
static const assignment *last_of(const assignments *given, const char *name, hr_roles role) {
    const assignment *last = NULL;
    HR_FOR_EACH (each, given)
        if (each->setting->roles & role && hr_streq(each->setting->name, name))
            last = each;
    return last;
}

static bool has_type(const hr_setting *setting, ProtobufCType type) {
    const ProtobufCFieldDescriptor *field = hr_setting_any_field(setting);
    return field && field->type == type;
}

/* Underscores pass for dashes. */
static const hr_setting *find_flag(hr_roles program, hr_string flag) {
    char typed[sizeof(hr_spelling)];
    snprintf(typed, sizeof typed, "%.*s", HR_STRING_ARGS(flag));
    for (const hr_setting *setting = hr_settings; setting->name; setting++) {
        const char *name = hr_setting_name(setting, program);
        if (name && hr_streq(hr_flag_of(name).text, hr_flag_of(typed).text))
            return setting;
    }
    return NULL;
}

/* Moves *cursor past the flag and its value. */
static hr_status read_flag(hr_roles program, char *const **cursor, assignment *out) {
    const char *argument = *(*cursor)++, *next = **cursor;
    HR_REQUIRE(hr_starts_with(argument, "--"), "'%s' is not a flag; see --help", argument);
    const char *equals = strchrnul(argument, '=');
    hr_string flag = {argument + 2, (size_t)(equals - argument) - 2};
    out->setting = find_flag(program, flag);
    HR_REQUIRE(out->setting, "unknown flag --%.*s; see --help", HR_STRING_ARGS(flag));
    out->source = hr_flag_of(hr_setting_name(out->setting, program));

    bool truth;
    if (*equals) {
        out->value = equals + 1;
    } else if (has_type(out->setting, PROTOBUF_C_TYPE_BOOL) &&
               !(next && hr_value_parse_bool(next, &truth))) {
        out->value = "true";
    } else {
        HR_REQUIRE(next && !hr_starts_with(next, "--"), "%s needs a value", out->source.text);
        out->value = *(*cursor)++;
    }
    return HR_OK;
}

/* For a service named headrace, Kubernetes sets HEADRACE_PORT=tcp://10.0.0.1:5050 in every pod. */
static bool is_service_link(const char *value) {
    return hr_starts_with(value, "tcp://") || hr_starts_with(value, "udp://") ||
           hr_starts_with(value, "sctp://");
}

static hr_status read_variables(hr_roles program, assignments *given) {
    for (const hr_setting *setting = hr_settings; setting->name; setting++) {
        const char *name = hr_setting_name(setting, program);
        if (!name || last_of(given, setting->name, setting->roles))
            continue;
        hr_spelling variable = hr_variable_of(name);
        const char *value = getenv(variable.text);
        if (value && *value &&
            !(has_type(setting, PROTOBUF_C_TYPE_INT64) && is_service_link(value)))
            HR_TRY(HR_VECTOR_PUSH(given, (assignment){setting, value, variable}));
    }
    return HR_OK;
}

static hr_status add_flag_defaults(hr_roles program, assignments *given) {
    for (const hr_setting *setting = hr_settings; setting->name; setting++) {
        const char *value = hr_setting_flag_default(setting, program);
        if (value && !last_of(given, "config", setting->roles) &&
            !last_of(given, setting->name, setting->roles))
            HR_TRY(HR_VECTOR_PUSH(given, (assignment){setting, value, hr_flag_of(setting->name)}));
    }
    return HR_OK;
}

/* Reads to the end, so that a pipe will do. */
static hr_status read_file(const char *path, hr_text *content) {
    HR_AUTO(FILE) *file = fopen(path, "re");
    char piece[4096];
    for (size_t size; file && (size = fread(piece, 1, sizeof piece, file)) > 0;) {
        hr_text_append(content, piece, size);
        HR_TRY(hr_text_status(content));
        HR_REQUIRE(content->size <= MAX_CONFIG_SIZE, "it is too large to be one");
    }
    if (!file || ferror(file))
        return hr_recode(hr_error_from_errno(errno, "cannot read it"), HR_INVALID_ARGUMENT);
    return HR_OK;
}

/* Parsing would join a list in the file with the one that is meant to replace it. */
static hr_status append_unless_replaced(const ProtobufCMessage *from_file, hr_roles role,
                                        const assignments *given, hr_text *wire) {
    const ProtobufCMessageDescriptor *type = from_file->descriptor;
    HR_AUTO_FREE void *view = NULL;
    HR_TRY(hr_memdup(from_file, type->sizeof_message, &view));
    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].label == PROTOBUF_C_LABEL_REPEATED &&
            last_of(given, type->fields[i].name, role))
            memset((char *)view + type->fields[i].quantifier_offset, 0, sizeof(size_t));
    return hr_field_put_all(wire, view);
}

static hr_status append_file(const char *path, hr_roles role, const assignments *given,
                             hr_text *wire) {
    HR_SCOPED(hr_text) content = {0};
    HR_TRY(read_file(path, &content));
    HR_AUTO_MESSAGE ProtobufCMessage *config = NULL;
    HR_TRY(hr_config_parse(role, (hr_string){content.data, content.size}, &config));
    return append_unless_replaced(config, role, given, wire);
}

static hr_status build_config(hr_roles role, const assignments *given, void *out) {
    HR_SCOPED(hr_text) wire = {0};
    const assignment *file = last_of(given, "config", role);
    if (file)
        HR_TRY_CTX(append_file(file->value, role, given, &wire), "config '%s'", file->value);
    HR_FOR_EACH (each, given) {
        const ProtobufCFieldDescriptor *field = hr_setting_field(each->setting, role);
        if (each->setting->roles & role && field)
            HR_TRY_CTX(hr_value_encode(each->setting, field, each->value, &wire), "%s",
                       each->source.text);
    }
    return hr_message_parse(hr_role_config_type(role), (hr_string){wire.data, wire.size}, out);
}

static void read_action(char *const *arguments, hr_command_line *line) {
    for (; *arguments && line->action == HR_RUN; arguments++) {
        if (hr_streq(*arguments, "--help") || hr_streq(*arguments, "-h"))
            line->action = HR_SHOW_HELP;
        else if (hr_streq(*arguments, "--help=markdown"))
            line->action = HR_SHOW_MARKDOWN;
        else if (hr_streq(*arguments, "--version"))
            line->action = HR_SHOW_VERSION;
    }
}

hr_status hr_command_line_parse(hr_roles program, char *const *arguments, hr_command_line *out) {
    *out = (hr_command_line){.action = HR_RUN};
    read_action(arguments, out);
    if (out->action != HR_RUN)
        return HR_OK;

    HR_SCOPED(assignments) given = {0};
    while (*arguments) {
        assignment flag;
        HR_TRY(read_flag(program, &arguments, &flag));
        HR_TRY(HR_VECTOR_PUSH(&given, flag));
    }
    HR_TRY(read_variables(program, &given));
    HR_TRY(add_flag_defaults(program, &given));
    if (program & HR_DISPATCHER_ROLE)
        HR_TRY(build_config(HR_DISPATCHER_ROLE, &given, &out->dispatcher));
    if (program & HR_WORKER_ROLE)
        HR_TRY(build_config(HR_WORKER_ROLE, &given, &out->worker));
    return HR_OK;
}

void hr_command_line_clear(hr_command_line *line) {
    hr_message_free(HR_MOVE(line->dispatcher));
    hr_message_free(HR_MOVE(line->worker));
}
