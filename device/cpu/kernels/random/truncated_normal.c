/* Normal distributions between any two bounds, by Robert's rejection samplers (1995).
 *
 * TensorFlow computes in the samples' dtype, so every step here is rounded to it. Its samples for a
 * large result depend on its threads; ours are those that it gives on one. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/random/parametric.h"

#define PARAMETERS 4
#define WIDE 1.3         /* deviations on one side of the mean, from which plain samples will do */
#define SHARED_BATCH 100 /* samples, when they all have the same parameters */

/* The bounds are in deviations, and turned so that the lower one is the nearer to the mean. */
typedef struct {
    hr_dtype dtype;
    int group; /* how many numbers of the dtype are drawn at once */
    double low, high;
    double rate; /* of the best exponential hat */
} interval;

#define ROUND(value) hr_round_to(self->dtype, value)

/* Each uses whole groups of the stream, and gives the candidates, with NaN for those it rejects. */
typedef int (*proposer)(const interval *self, hr_random_stream *stream, double *out);

static int propose_normal(const interval *self, hr_random_stream *stream, double *out) {
    for (int i = 0; i < self->group; i += 2)
        hr_random_normal_pair(self->dtype, stream, out + i);
    for (int i = 0; i < self->group; i++) {
        double z = ROUND(out[i]);
        out[i] = z >= self->low && z <= self->high ? z : NAN;
    }
    return self->group;
}

static int propose_uniform(const interval *self, hr_random_stream *stream, double *out) {
    double width = ROUND(self->high - self->low);
    double peak = self->low < 0 ? 0 : ROUND(self->low * self->low);
    for (int i = 0; i < self->group; i++)
        out[i] = ROUND(ROUND(hr_random_uniform(self->dtype, stream) * width) + self->low);
    for (int i = 0; i < self->group; i++) {
        double chance = ROUND(exp(ROUND(peak - ROUND(out[i] * out[i])) / 2));
        out[i] = hr_random_uniform(self->dtype, stream) <= chance ? out[i] : NAN;
    }
    return self->group;
}

static int propose_exponential(const interval *self, hr_random_stream *stream, double *out) {
    for (int i = 0; i < self->group / 2; i++) {
        double tail = ROUND(-log(hr_random_uniform(self->dtype, stream)));
        double z = ROUND(ROUND(tail / self->rate) + self->low);
        double gap = ROUND(self->low < self->rate ? self->rate - z : self->low - self->rate);
        double chance = ROUND(exp(ROUND(-gap * gap) / 2));
        out[i] = hr_random_uniform(self->dtype, stream) <= chance && z < self->high ? z : NAN;
    }
    return self->group / 2;
}

/* Also sets the rate. */
static proposer choose_proposer(interval *self) {
    double low = self->low, high = self->high, wide = ROUND(WIDE);
    if ((low < -wide && high >= 0) || (high > wide && low <= 0))
        return propose_normal;
    double root = ROUND(sqrt(ROUND(ROUND(low * low) + 4)));
    self->rate = ROUND(low + root) / 2;
    double exponent = ROUND(0.5 + ROUND(low * ROUND(low - root)) / 4);
    bool is_narrow = ROUND(high - low) < ROUND(ROUND(exp(exponent)) / self->rate);
    return is_narrow ? propose_uniform : propose_exponential;
}

static hr_status sample_between(hr_column *column) {
    double mean = column->parameters[0], deviation = column->parameters[1];
    double from = column->parameters[2], to = column->parameters[3];
    if (hr_dtypes[column->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("the samples", column->dtype);
    HR_REQUIRE(deviation > 0 && from < to && (isfinite(from) || isfinite(to)),
               "Invalid parameters: a deviation of %g between %g and %g", deviation, from, to);
    bool turned = isinf(from) || to < mean;
    deviation = turned ? -deviation : deviation;
    interval *self = &(interval){column->dtype, .group = column->dtype == HR_FLOAT64 ? 2 : 4};
    self->low = ROUND(ROUND((turned ? to : from) - mean) / deviation);
    self->high = ROUND(ROUND((turned ? from : to) - mean) / deviation);

    proposer propose = choose_proposer(self);
    for (int64_t row = 0, rejected = 0; row < column->count;) {
        double candidates[4];
        int count = propose(self, &column->stream, candidates);
        for (int i = 0; i < count && row < column->count; i++) {
            rejected = isnan(candidates[i]) ? rejected + 1 : 0;
            if (rejected == 0)
                column->out[row++] = ROUND(ROUND(candidates[i] * deviation) + mean);
        }
        if (rejected >= HR_MAX_ATTEMPTS)
            return hr_error(HR_INTERNAL, "found no sample between %g and %g for a mean of %g", from,
                            to, mean);
    }
    return HR_OK;
}

/* The stateful op has a set of parameters for each row of its result, or one for all of it. */
static hr_status measure_batches(const hr_op_call *call, int64_t *batches, int64_t *size) {
    const hr_tensor *out = &call->outputs[0];
    bool shared = call->inputs[3]->shape.rank == 0 && call->inputs[4]->shape.rank == 0;
    for (size_t i = 1; i <= PARAMETERS; i++) {
        const hr_tensor *parameter = call->inputs[i];
        HR_REQUIRE(parameter->dtype == out->dtype && parameter->shape.rank <= 1 &&
                       (parameter->count == 1 || parameter->count == out->shape.dims[0]),
                   "each parameter must be one %s, or a vector of %jd", hr_dtype_name(out->dtype),
                   out->shape.dims[0]);
        shared &= parameter->count == 1;
    }
    *size = shared ? SHARED_BATCH : hr_shape_product(&out->shape, 1, out->shape.rank);
    *batches = shared ? (out->count + SHARED_BATCH - 1) / SHARED_BATCH : out->shape.dims[0];
    return HR_OK;
}

static hr_status run_by_rows(hr_op_call *call) {
    hr_tensor *out = &call->outputs[0];
    hr_column column = {.dtype = call->inputs[1]->dtype};
    if (hr_dtypes[column.dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("the parameters", column.dtype);
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(call->inputs[0], "shape", &shape));
    HR_REQUIRE(shape.rank > 0, "the shape must not be empty");
    HR_TRY(hr_op_allocate(call, 0, column.dtype, &shape));
    int64_t batches, size;
    HR_TRY(measure_batches(call, &batches, &size));
    column.stream.philox = hr_random_source_reserve(
        call->state, (uint64_t)batches * (2 * HR_MAX_ATTEMPTS / 4) * ((uint64_t)size + 3));
    HR_SCOPED(hr_tensor) samples = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT64, HR_SHAPE(size), &samples));
    column.out = hr_tensor_mutable(&samples);
    for (int64_t batch = 0; column.first < out->count; batch++, column.first += size) {
        HR_TRY(hr_run_check(call->context));
        for (size_t i = 0; i < PARAMETERS; i++)
            column.parameters[i] =
                hr_real_at(call->inputs[i + 1], call->inputs[i + 1]->count > 1 ? batch : 0);
        column.count = HR_MIN(size, out->count - column.first);
        HR_TRY(sample_between(&column));
        for (int64_t i = 0; i < column.count; i++)
            hr_store_real(out->dtype, hr_tensor_mutable(out), column.first + i, column.out[i]);
    }
    return HR_OK;
}

const hr_op_def hr_random_truncated_normal_ops[] = {
    {.name = "ParameterizedTruncatedNormal",
     .inputs = 1 + PARAMETERS,
     .flags = HR_OP_STATEFUL,
     .state_size = sizeof(hr_random_source),
     .prepare = hr_random_source_prepare,
     .run = run_by_rows},
    HR_PARAMETRIC_OP("StatelessParameterizedTruncatedNormal", HR_FROM_SEED, PARAMETERS,
                     .sample = sample_between),
    {0},
};
