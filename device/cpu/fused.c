#include "device/cpu/fused.h"

#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/elementwise.h"
#include "device/cpu/refusal.h"

/* So few elements need no allocation, which leaves tiles nothing to save. */
#define FEW_ELEMENTS 4

typedef struct {
    size_t count;
    hr_step steps[HR_FUSED_MAX_STEPS];
    hr_stage stages[HR_FUSED_MAX_STEPS]; /* without dtypes, which only a run can vouch for */
} fused;

/* The steps from one of them to the last, as a chain for this run's dtypes and shapes. */
typedef struct {
    hr_stage stages[HR_FUSED_MAX_STEPS];
    const hr_tensor *inputs[HR_CHAIN_MAX_INPUTS];
    size_t stage_count, input_count;
    uint32_t last_uses;
    hr_dtype result;
    hr_shape shape;
} plan;

static void release_fused(void *state) {
    fused *self = state;
    for (size_t s = 0; s < self->count; s++)
        hr_step_clear(&self->steps[s]);
}

static const hr_elementwise *elementwise_of(const fused *self, size_t index) {
    return self->steps[index].state;
}

/* False if the step would fail on its dtypes, or does more than run its loop. */
static inline bool settle_dtypes(const hr_math_def *def, const hr_dtype *dtypes, hr_stage *stage) {
    stage->dtype = dtypes[stage->operand_count - 1];
    stage->result = hr_math_result(def, stage->dtype);
    return hr_math_accepts(def, dtypes, stage->operand_count) &&
           !hr_dtype_is_reference(stage->result) &&
           (stage->op != HR_MATH_CAST || stage->dtype != stage->result);
}

static bool fits_within(const hr_shape *operand, const hr_shape *result) {
    hr_shape both = *result;
    return hr_broadcast_shape(&both, operand) && hr_shape_equal(&both, result);
}

/* Begins with the step that `head` calls. False also if a later step widens the shape, where tiles
 * would repeat the work of those before it. */
static bool make_plan(const fused *self, const hr_op_call *call, size_t first,
                      const hr_op_call *head, plan *out) {
    out->shape = *HR_SCALAR;
    for (size_t k = 0; k < head->input_count; k++)
        if (!hr_broadcast_shape(&out->shape, &head->inputs[k]->shape))
            return false;
    out->stage_count = self->count - first;
    out->input_count = 0;
    out->last_uses = head->last_uses;
    out->result = HR_INVALID_DTYPE;
    for (size_t s = 0; s < out->stage_count; s++) {
        hr_stage *stage = &out->stages[s];
        hr_dtype dtypes[HR_MAX_OPERANDS] = {0};
        *stage = self->stages[first + s];
        for (size_t k = 0; k < stage->operand_count; k++) {
            size_t operand = stage->operands[k];
            if (s > 0 && operand == HR_CHAIN_PREVIOUS) {
                dtypes[k] = out->result;
                continue;
            }
            const hr_tensor *input = s == 0 ? head->inputs[k] : call->inputs[operand];
            if (out->input_count == HR_CHAIN_MAX_INPUTS || !fits_within(&input->shape, &out->shape))
                return false;
            dtypes[k] = input->dtype;
            out->last_uses |= (call->last_uses >> operand & 1) << out->input_count;
            stage->operands[k] = (uint8_t)out->input_count;
            out->inputs[out->input_count++] = input;
        }
        if (!settle_dtypes(&elementwise_of(self, first + s)->def, dtypes, stage))
            return false;
        out->result = stage->result;
    }
    return true;
}

static hr_status run_plan(const fused *self, const hr_op_call *call, const plan *rest) {
    const hr_step *steps = self->steps + self->count - rest->stage_count;
    hr_op_call whole = *call;
    whole.inputs = rest->inputs;
    whole.input_count = rest->input_count;
    whole.last_uses = rest->last_uses;
    hr_status status = hr_op_allocate_in_place(&whole, 0, rest->result, &rest->shape);
    if (status)
        return hr_blame_node(status, steps[0].node);
    hr_chain chain = {elementwise_of(self, 0)->loops, rest->stages, rest->stage_count, rest->inputs,
                      rest->input_count};
    size_t failed = hr_chain_run(&chain, &call->outputs[0]);
    if (failed < rest->stage_count)
        return hr_blame_node(hr_stage_failure(rest->stages[failed].op), steps[failed].node);
    return HR_OK;
}

/* Steps run by their own kernels until the rest suit tiles. So it is the kernels that word the
 * errors about dtypes and shapes. */
static hr_status run_steps(const fused *self, hr_op_call *call) {
    hr_tensor between[2];
    static const hr_tensor no_tensor;
    const hr_tensor *previous = &no_tensor;
    const hr_tensor *inputs[HR_MAX_OPERANDS];
    hr_op_call part = {.context = call->context, .inputs = inputs, .output_count = 1};
    for (size_t s = 0;; s++) {
        const hr_step *step = &self->steps[s];
        const uint8_t *operands = self->stages[s].operands;
        uint32_t last_uses = call->last_uses | 1U << HR_CHAIN_PREVIOUS;
        bool many = false, last = s + 1 == self->count;
        part.input_count = self->stages[s].operand_count;
        part.last_uses = 0;
        for (size_t k = 0; k < part.input_count; k++) {
            inputs[k] = operands[k] == HR_CHAIN_PREVIOUS ? previous : call->inputs[operands[k]];
            part.last_uses |= (last_uses >> operands[k] & 1) << k;
            many |= inputs[k]->count > FEW_ELEMENTS;
        }
        plan rest;
        if (many && !last && make_plan(self, call, s, &part, &rest)) {
            hr_status status = run_plan(self, call, &rest);
            hr_object_unref(previous->owner);
            return status;
        }
        part.op = step->op;
        part.state = step->state;
        part.place = last ? call->place : NULL;
        part.outputs = last ? call->outputs : &between[s % 2];
        part.outputs->owner = NULL;
        part.outputs->dtype = HR_INVALID_DTYPE;
        hr_status status = step->op->run(&part);
        if (HR_UNLIKELY(status))
            status = hr_recover_step(status, step, &part);
        hr_object_unref(previous->owner);
        if (HR_UNLIKELY(status)) {
            hr_tensor_clear(part.outputs);
            return status;
        }
        if (last)
            return HR_OK;
        previous = part.outputs;
    }
}

/* Scalars need nothing but the loops. False, with no output set, for other shapes or a failure. */
static bool try_scalars(const fused *self, hr_op_call *call) {
    const void *values[HR_CHAIN_MAX_INPUTS + 1] = {0};
    hr_dtype value_dtypes[HR_CHAIN_MAX_INPUTS + 1] = {0};
    for (size_t i = 0; i < call->input_count; i++) {
        if (call->inputs[i]->shape.rank != 0)
            return false;
        values[i] = hr_tensor_data(call->inputs[i]);
        value_dtypes[i] = call->inputs[i]->dtype;
    }
    hr_tensor *result = &call->outputs[0];
    __typeof__(result->inside) between[2];
    hr_tile tile = {.count = 1};
    for (size_t s = 0; s < self->count; s++) {
        const hr_elementwise *state = elementwise_of(self, s);
        hr_stage stage = self->stages[s];
        hr_dtype dtypes[HR_MAX_OPERANDS] = {0};
        for (size_t k = 0; k < HR_MAX_OPERANDS; k++) {
            bool present = k < stage.operand_count;
            tile.in[k] = present ? values[stage.operands[k]] : NULL;
            dtypes[k] = present ? value_dtypes[stage.operands[k]] : HR_INVALID_DTYPE;
        }
        if (!settle_dtypes(&state->def, dtypes, &stage))
            return false;
        tile.op = stage.op;
        tile.dtype = stage.dtype;
        tile.result = value_dtypes[HR_CHAIN_PREVIOUS] = stage.result;
        tile.out = s + 1 == self->count ? &result->inside : &between[s % 2];
        if (!hr_loops_run(state->loops, &tile))
            return false;
        values[HR_CHAIN_PREVIOUS] = tile.out;
    }
    hr_become_scalar(result, tile.result);
    return true;
}

static hr_status run_fused(hr_op_call *call) {
    return try_scalars(call->state, call) ? HR_OK : run_steps(call->state, call);
}

static const hr_op_def fused_op = {.name = "Fused", .run = run_fused, .release = release_fused};

hr_status hr_fused_step_make(hr_step *steps, size_t count) {
    HR_AUTO_FREE fused *self = NULL;
    HR_TRY(HR_NEW(self));
    hr_step whole = {
        .op = &fused_op, .first_output = steps[count - 1].first_output, .output_count = 1};
    HR_TRY(HR_VECTOR_RESERVE(&whole.inputs, HR_CHAIN_MAX_INPUTS));
    for (size_t s = 0; s < count; s++) {
        const hr_step *step = &self->steps[s];
        hr_stage *stage = &self->stages[s];
        self->steps[s] = HR_MOVE(steps[s]);
        whole.pinned |= step->pinned;
        stage->op = elementwise_of(self, s)->def.op;
        HR_FOR_EACH (input, &step->inputs) {
            bool handed_on = s > 0 && *input == step[-1].first_output;
            stage->operands[stage->operand_count++] =
                handed_on ? HR_CHAIN_PREVIOUS : (uint8_t)whole.inputs.count;
            if (!handed_on)
                whole.inputs.items[whole.inputs.count++] = *input;
        }
    }
    self->count = count;
    whole.state = HR_MOVE(self);
    steps[0] = whole;
    return HR_OK;
}

const hr_step *hr_step_parts(const hr_step *step, size_t *count) {
    const fused *self = step->op == &fused_op ? step->state : NULL;
    *count = self ? self->count : 1;
    return self ? self->steps : step;
}
