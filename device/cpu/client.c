#include "device/cpu/client.h"

#include "device/cpu/executable.h"
#include "device/cpu/kernels/families.h"
#include "device/cpu/passes.h"

typedef struct {
    hr_client base;
    hr_map ops; /* by name */
} cpu_client;

static void destroy(hr_object *object) {
    cpu_client *client = (cpu_client *)object;
    hr_map_clear(&client->ops);
    free(client);
}

static bool supports_op(const hr_client *base, const char *op) {
    const cpu_client *client = (const cpu_client *)base;
    return hr_builtin_op(op) || hr_map_get(&client->ops, hr_string_of(op));
}

static hr_status compile(hr_client *base, const hr_function *function,
                         const hr_compile_options *options, hr_executable **out) {
    const cpu_client *client = (const cpu_client *)base;
    const hr_compiler compiler = {.client = base,
                                  .ops = {&client->ops, options->host_ops, options->fallback},
                                  .options = options};
    HR_SCOPED(hr_program) program = {0};
    HR_TRY(hr_survey(&compiler, function));
    HR_TRY(hr_lower(&compiler, function, &program));
    HR_TRY(hr_prune(&program));
    HR_TRY(hr_prepare_and_fold(&compiler, &program));
    HR_TRY(hr_prune(&program));
    HR_TRY(hr_fuse(&program));
    HR_TRY(hr_prune(&program));
    HR_TRY(hr_list_steps(&compiler, function, &program));
    return hr_cpu_executable_new(base, function, &program, out);
}

static const hr_object_type client_type = {.name = "client", .destroy = destroy};
static const hr_client_vtable vtable = {"cpu", supports_op, compile};

hr_status hr_cpu_client_new(hr_client **out) {
    cpu_client *client;
    HR_TRY(HR_NEW(client));
    HR_AUTO(hr_client) *base = &client->base;
    hr_object_init(&base->object, &client_type);
    base->vtable = &vtable;
    for (const hr_op_def *const *family = hr_cpu_op_families; *family; family++)
        for (const hr_op_def *op = *family; op->name; op++)
            HR_TRY(hr_map_put(&client->ops, hr_string_of(op->name), (void *)op));
    *out = HR_MOVE(base);
    return HR_OK;
}
