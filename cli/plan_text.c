#include "cli/plan.h"

enum {
    INDENT = 4
};

typedef struct {
    FILE *out;
    const json_t *functions;
    hr_map printed; /* the functions whose steps have been shown */
} printer;

static void printer_clear(printer *self) {
    hr_map_clear(&self->printed);
}

static hr_status print_steps(printer *self, const json_t *steps, int indent);

static hr_status print_function(printer *self, const char *name, int indent) {
    bool is_repeat = hr_map_get(&self->printed, hr_string_of(name));
    fprintf(self->out, "%*s%s%s\n", indent, "", name, is_repeat ? ", as above" : ":");
    if (is_repeat)
        return HR_OK;
    HR_TRY(hr_map_put(&self->printed, hr_string_of(name), self));
    return print_steps(self, json_object_get(self->functions, name), indent + 2);
}

/* The rest of a stage's or a step's line, and then its functions. */
static hr_status print_part(printer *self, const json_t *part, int indent) {
    const json_t *ops = json_object_get(part, "ops"), *item;
    size_t i;
    fprintf(self->out, "%-12s", json_string_value(json_object_get(part, "device")));
    json_array_foreach(ops, i, item) {
        fprintf(self->out, "%s%s", i > 0 ? " + " : "", json_string_value(item));
    }
    if (json_array_size(ops) != 1)
        fputs(json_array_size(ops) > 1 ? " (fused)" : "the dataset that the setup gives",
              self->out);
    json_array_foreach(json_object_get(part, "inputs"), i, item) {
        fprintf(self->out, "%s%" JSON_INTEGER_FORMAT, i > 0 ? ", " : " <- ",
                json_integer_value(item));
    }
    fputc('\n', self->out);
    json_array_foreach(json_object_get(part, "functions"), i, item) {
        HR_TRY(print_function(self, json_string_value(item), indent + INDENT));
    }
    return HR_OK;
}

static hr_status print_steps(printer *self, const json_t *steps, int indent) {
    for (size_t i = 0; i < json_array_size(steps); i++) {
        fprintf(self->out, "%*s", indent, "");
        HR_TRY(print_part(self, json_array_get(steps, i), indent));
    }
    return HR_OK;
}

hr_status hr_plan_print(const json_t *plan, FILE *out) {
    HR_SCOPED(printer) self = {.out = out, .functions = json_object_get(plan, "functions")};
    const json_t *setup = json_object_get(plan, "setup"), *stages = json_object_get(plan, "stages");
    if (json_array_size(setup) > 0)
        fputs("Setup, once for each task:\n", out);
    HR_TRY(print_steps(&self, setup, INDENT));
    fputs("Stages:\n", out);
    for (size_t i = 0; i < json_array_size(stages); i++) {
        fprintf(out, "%*zu ", INDENT - 1, i + 1);
        HR_TRY(print_part(&self, json_array_get(stages, i), INDENT));
    }
    return HR_OK;
}
