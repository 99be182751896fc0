#include "device/cpu/executable.h"

#include "common/base/macros.h"
#include "device/cpu/schedule.h"

/* A frame of up to this many slots, and inputs to one step, lies on the stack. */
#define SMALL_FRAME 64

typedef struct {
    hr_executable base;
    hr_schedule schedule;
    hr_program program;
} cpu_executable;

typedef struct {
    hr_tensor *slots;
    const hr_tensor **inputs; /* of the current step */
} frame;

static const hr_tensor *locate(const hr_operand *operand, const hr_tensor *slots) {
    return operand->constant ? operand->constant : &slots[operand->slot];
}

static hr_status run_steps(const cpu_executable *self, const hr_run_context *context, frame run,
                           const hr_tensor *places) {
    const hr_schedule *schedule = &self->schedule;
    const hr_operand *input = schedule->inputs.items;
    const uint32_t *release = schedule->releases.items;
    for (size_t step = 0, count = schedule->instructions.count; step < count; step++) {
        const hr_instruction *next = &schedule->instructions.items[step];
        for (size_t i = 0; i < next->input_count; i++)
            run.inputs[i] = locate(input++, run.slots);
        bool placed = next->place != HR_NO_PLACE && places[next->place].dtype != HR_INVALID_DTYPE;
        hr_op_call call = {.op = next->op,
                           .state = next->state,
                           .context = context,
                           .inputs = run.inputs,
                           .input_count = next->input_count,
                           .outputs = &run.slots[next->first_output],
                           .output_count = next->output_count,
                           .place = placed ? &places[next->place] : NULL,
                           .last_uses = next->last_uses};
        hr_status status = next->run(&call);
        if (HR_UNLIKELY(status))
            return hr_blame_node(status, self->program.steps.items[step].node);
        for (uint32_t left = next->release_count; left > 0; left--)
            hr_tensor_clear(&run.slots[*release++]);
    }
    return HR_OK;
}

static hr_status run_in_frame(const cpu_executable *self, const hr_run_context *context, frame run,
                              const hr_tensor *const *arguments, hr_tensor *results) {
    const hr_schedule *schedule = &self->schedule;
    size_t borrowed = self->program.argument_count;
    for (size_t i = 0; i < borrowed; i++)
        run.slots[i] = *arguments[i];
    for (size_t i = borrowed; i < schedule->slot_count; i++) {
        run.slots[i].owner = NULL;
        run.slots[i].dtype = HR_INVALID_DTYPE;
    }
    hr_status status = run_steps(self, context, run, results);
    if (HR_UNLIKELY(status)) {
        hr_tensors_clear(run.slots + borrowed, schedule->slot_count - borrowed);
        return status;
    }
    /* Only results are left in the slots, so moving them out empties the frame. */
    for (size_t i = 0; i < schedule->results.count; i++) {
        const hr_operand *result = &schedule->results.items[i];
        hr_object_unref(results[i].owner);
        results[i] = *locate(result, run.slots);
        if (!result->last)
            hr_object_ref(results[i].owner);
    }
    return HR_OK;
}

static hr_status execute_small(const hr_executable *base, const hr_run_context *context,
                               const hr_tensor *const *arguments, hr_tensor *results) {
    hr_tensor slots[SMALL_FRAME];
    const hr_tensor *inputs[SMALL_FRAME];
    return run_in_frame((const cpu_executable *)base, context, (frame){slots, inputs}, arguments,
                        results);
}

static hr_status execute_large(const hr_executable *base, const hr_run_context *context,
                               const hr_tensor *const *arguments, hr_tensor *results) {
    const cpu_executable *self = (const cpu_executable *)base;
    size_t slot_count = self->schedule.slot_count;
    size_t size = slot_count * sizeof(hr_tensor) + self->schedule.most_inputs * sizeof(hr_tensor *);
    void *space;
    HR_TRY(hr_memory_take(context->memory, size, &space));
    hr_tensor *slots = space;
    frame run = {slots, (const hr_tensor **)(slots + slot_count)};
    hr_status status = run_in_frame(self, context, run, arguments, results);
    hr_memory_give(context->memory, space, size);
    return status;
}

static void destroy(hr_object *object) {
    cpu_executable *self = (cpu_executable *)object;
    hr_schedule_clear(&self->schedule);
    hr_program_clear(&self->program);
    hr_graph_unref(self->base.function->graph);
    hr_client_unref(self->base.client);
    free(self);
}

static const hr_object_type executable_type = {"executable", destroy};
static const hr_executable_vtable small_vtable = {execute_small}, large_vtable = {execute_large};

hr_status hr_cpu_executable_new(hr_client *client, const hr_function *function, hr_program *program,
                                hr_executable **out) {
    HR_SCOPED(hr_schedule) schedule = {0};
    HR_TRY(hr_schedule_program(program, &schedule));
    bool small = HR_MAX(schedule.slot_count, schedule.most_inputs) <= SMALL_FRAME;
    unsigned flags = 0;
    HR_FOR_EACH (step, &program->steps)
        flags |= step->flags;

    cpu_executable *self;
    HR_TRY(HR_NEW(self));
    self->base = (hr_executable){.vtable = small ? &small_vtable : &large_vtable,
                                 .client = client,
                                 .function = function,
                                 .order_sensitive = flags & HR_OP_ORDER_SENSITIVE,
                                 .stateful = flags & (HR_OP_STATEFUL | HR_OP_ORDER_SENSITIVE)};
    hr_object_init(&self->base.object, &executable_type);
    hr_object_ref(&client->object);
    hr_graph_ref(function->graph);
    self->schedule = HR_MOVE(schedule);
    self->program = HR_MOVE(*program);
    *out = &self->base;
    return HR_OK;
}
