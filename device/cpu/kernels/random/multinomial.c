/* Drawing classes by their logits.
 *
 * TensorFlow's samples for a large batch depend on how it splits the rows among its threads. Ours
 * are those that it gives on one thread. */
#include <math.h>

#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

typedef struct {
    hr_dtype dtype;
    hr_random_source source; /* of the stateful op */
} multinomial_state;

static hr_status prepare_multinomial(hr_op_setup *setup) {
    multinomial_state *state = setup->state;
    if (setup->flags & HR_OP_STATEFUL)
        hr_random_source_init(&state->source, setup);
    return hr_attr_index_dtype(setup->node, "output_dtype", HR_INT64, &state->dtype);
}

/* The running totals of a row's weights. A logit that is not finite has no weight. */
static void accumulate_weights(const hr_tensor *logits, int64_t row, double *totals) {
    int64_t classes = logits->shape.dims[1];
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < classes; i++) {
        totals[i] = hr_real_at(logits, row * classes + i);
        if (isfinite(totals[i]) && totals[i] > largest)
            largest = totals[i];
    }
    for (int64_t i = 0; i < classes; i++) {
        if (isfinite(totals[i]))
            total += exp(totals[i] - largest);
        totals[i] = total;
    }
}

/* The first class whose total is above a uniform draw; `classes` if none has any weight. */
static int64_t draw_class(hr_random_stream *stream, const double *totals, int64_t classes) {
    double target = hr_random_double(stream) * totals[classes - 1];
    int64_t low = 0, high = classes;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (target < totals[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static hr_status begin(const hr_op_call *call, hr_philox *out) {
    if (!(call->op->flags & HR_OP_STATEFUL))
        return hr_philox_from_seed_tensor(call->inputs[2], out);
    const int64_t *dims = call->outputs[0].shape.dims;
    uint64_t per_row = ((uint64_t)dims[1] + 3) / 4 * 4 * 2; /* a double takes two numbers */
    *out = hr_random_source_reserve(&((multinomial_state *)call->state)->source,
                                    (uint64_t)dims[0] * per_row * HR_RANDOM_RESERVE_PER_SAMPLE);
    return HR_OK;
}

static hr_status run_multinomial(hr_op_call *call) {
    const hr_tensor *logits = call->inputs[0];
    const multinomial_state *state = call->state;
    int64_t samples;
    HR_TRY(hr_tensor_get_int(call->inputs[1], "num_samples", &samples));
    HR_REQUIRE(samples >= 0, "num_samples cannot be %jd", samples);
    if (hr_dtypes[logits->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("logits", logits->dtype);
    HR_TRY(hr_tensor_expect(logits, "logits", logits->dtype, 2));
    int64_t rows = logits->shape.dims[0], classes = logits->shape.dims[1];
    HR_REQUIRE(classes > 0 && classes <= INT32_MAX, "logits cannot have %jd classes", classes);

    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT64, HR_SHAPE(classes), &scratch));
    HR_TRY(hr_op_allocate(call, 0, state->dtype, HR_SHAPE(rows, samples)));
    double *totals = hr_tensor_mutable(&scratch);
    hr_random_stream stream = {0};
    HR_TRY(begin(call, &stream.philox));
    for (int64_t row = 0; row < rows; row++) {
        accumulate_weights(logits, row, totals);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++)
            hr_set_index(&call->outputs[0], i, draw_class(&stream, totals, classes));
    }
    return HR_OK;
}

#define MULTINOMIAL                                                                                \
    .state_size = sizeof(multinomial_state), .prepare = prepare_multinomial, .run = run_multinomial

const hr_op_def hr_random_multinomial_ops[] = {
    {.name = "Multinomial", .inputs = 2, .flags = HR_OP_STATEFUL, MULTINOMIAL},
    {.name = "StatelessMultinomial", .inputs = 3, MULTINOMIAL},
    {0},
};
