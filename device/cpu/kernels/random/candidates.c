/* Drawing negative examples from the classes [0, range), evenly or by Zipf's law. */
#include <math.h>

#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"
#include "device/cpu/kernels/state/entries.h"

#define GROUPS_PER_SAMPLE 512

typedef struct {
    int64_t true_count, count, range;
    bool unique, logarithmic;
    double log_range;
    hr_random_source source;
} sampler;

static hr_status prepare_sampler(hr_op_setup *setup) {
    sampler *self = setup->state;
    self->true_count = hr_attr_int(setup->node, "num_true", 0);
    self->count = hr_attr_int(setup->node, "num_sampled", 0);
    self->range = hr_attr_int(setup->node, "range_max", 0);
    self->unique = hr_attr_bool(setup->node, "unique", false);
    self->logarithmic = *(const bool *)setup->op->data;
    self->log_range = log1p((double)self->range);
    HR_REQUIRE(self->range > 0, "range_max cannot be %jd", self->range);
    HR_REQUIRE(!self->unique || self->count <= self->range,
               "%jd classes are too few for %jd unique samples", self->range, self->count);
    hr_random_source_init(&self->source, setup);
    return HR_OK;
}

static int64_t draw_class(const sampler *self, hr_random_stream *stream) {
    uint64_t range = (uint64_t)self->range;
    if (self->logarithmic)
        return (int64_t)(((uint64_t)exp(hr_random_double(stream) * self->log_range) - 1) % range);
    /* Below this, the values would favour the low remainders. */
    uint64_t least = -range % range, value;
    do {
        value = hr_random_next(stream);
        value |= (uint64_t)hr_random_next(stream) << 32;
    } while (value < least);
    return (int64_t)(value % range);
}

static hr_status draw_classes(hr_op_call *call, int64_t *attempts) {
    sampler *self = call->state;
    int64_t *out = hr_tensor_mutable(&call->outputs[0]);
    hr_random_stream stream = {.philox = hr_random_source_reserve(
                                   &self->source, (uint64_t)self->count * GROUPS_PER_SAMPLE)};
    HR_SCOPED(hr_entries) seen = {0};
    hr_entries_init(&seen, call->context->memory, HR_INT64, 1, HR_INT64, 0);
    HR_TRY(hr_entries_reserve(&seen, self->unique ? (size_t)self->count : 0));
    *attempts = 0;
    for (int64_t drawn = 0; drawn < self->count; ++*attempts) {
        HR_TRY(hr_run_check(call->context));
        out[drawn] = draw_class(self, &stream);
        if (self->unique)
            hr_entries_put(&seen, &out[drawn], &out[drawn], NULL);
        drawn = self->unique ? (int64_t)seen.count : drawn + 1;
    }
    return HR_OK;
}

/* How often each of the classes could be expected among the samples. */
static hr_status output_expectations(hr_op_call *call, size_t output, const hr_tensor *classes,
                                     int64_t attempts) {
    const sampler *self = call->state;
    HR_TRY(hr_op_allocate(call, output, HR_FLOAT32, &classes->shape));
    float *out = hr_tensor_mutable(&call->outputs[output]);
    for (int64_t i = 0; i < classes->count; i++) {
        double class = (double)((const int64_t *)hr_tensor_data(classes))[i];
        HR_REQUIRE(class >= 0 && class < (double)self->range, "the class %.0f is not in [0, %jd)",
                   class, self->range);
        float chance = (float)(self->logarithmic ? log((class + 2) / (class + 1)) / self->log_range
                                                 : 1 / (double)self->range);
        out[i] = attempts == self->count ? chance * (float)attempts
                                         : -expm1f((float)attempts * log1pf(-chance));
    }
    return HR_OK;
}

static hr_status run_sampler(hr_op_call *call) {
    const sampler *self = call->state;
    const hr_tensor *classes = call->inputs[0];
    HR_TRY(hr_tensor_expect(classes, "true_classes", HR_INT64, 2));
    HR_REQUIRE(classes->shape.dims[1] == self->true_count,
               "true_classes must have %jd columns, not %jd", self->true_count,
               classes->shape.dims[1]);
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(self->count)));
    int64_t attempts;
    HR_TRY(draw_classes(call, &attempts));
    HR_TRY(output_expectations(call, 1, classes, attempts));
    return output_expectations(call, 2, &call->outputs[0], attempts);
}

#define SAMPLER(op, logarithmic)                                                                   \
    {                                                                                              \
        .name = (op), .inputs = 1,                                                                 \
        .outputs = "sampled_candidates true_expected_count sampled_expected_count",                \
        .flags = HR_OP_STATEFUL, .state_size = sizeof(sampler), .prepare = prepare_sampler,        \
        .run = run_sampler, .data = &(const bool){logarithmic},                                    \
    }

const hr_op_def hr_random_candidate_ops[] = {
    SAMPLER("UniformCandidateSampler", false),
    SAMPLER("LogUniformCandidateSampler", true),
    {0},
};
