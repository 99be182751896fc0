/* Drawing classes by their logits.
 *
 * TensorFlow's samples for a large batch depend on how it splits the rows among its threads. Ours
 * are those that it gives on one thread. */
#include <math.h>

#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

static hr_status prepare_multinomial(hr_op_setup *setup) {
    hr_dtype *dtype = setup->state;
    *dtype = hr_attr_dtype(setup->node, "output_dtype", HR_INT64);
    if (*dtype != HR_INT32 && *dtype != HR_INT64)
        return hr_unsupported_dtype("output_dtype", *dtype);
    return HR_OK;
}

static double logit_at(const hr_tensor *logits, int64_t index) {
    const void *data = hr_tensor_data(logits);
    if (logits->dtype == HR_FLOAT32)
        return ((const float *)data)[index];
    if (logits->dtype == HR_FLOAT64)
        return ((const double *)data)[index];
    uint16_t bits = ((const uint16_t *)data)[index];
    return logits->dtype == HR_FLOAT16 ? hr_float16_to_float(bits) : hr_bfloat16_to_float(bits);
}

/* The running totals of a row's weights. A logit that is not finite has no weight. */
static void accumulate_weights(const hr_tensor *logits, int64_t row, double *totals) {
    int64_t classes = logits->shape.dims[1];
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < classes; i++) {
        totals[i] = logit_at(logits, row * classes + i);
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

static hr_status run_stateless_multinomial(hr_op_call *call) {
    const hr_tensor *logits = call->inputs[0];
    const hr_dtype *dtype = call->state;
    hr_random_stream stream = {0};
    int64_t samples;
    HR_TRY(hr_philox_from_seed_tensor(call->inputs[2], &stream.philox));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "num_samples", &samples));
    HR_REQUIRE(samples >= 0, "num_samples cannot be %jd", samples);
    if (hr_dtypes[logits->dtype].kind != HR_KIND_FLOAT)
        return hr_unsupported_dtype("logits", logits->dtype);
    HR_TRY(hr_tensor_expect(logits, "logits", logits->dtype, 2));
    int64_t rows = logits->shape.dims[0], classes = logits->shape.dims[1];
    HR_REQUIRE(classes > 0 && classes <= INT32_MAX, "logits cannot have %jd classes", classes);

    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT64, HR_SHAPE(classes), &scratch));
    HR_TRY(hr_op_allocate(call, 0, *dtype, HR_SHAPE(rows, samples)));
    double *totals = hr_tensor_mutable(&scratch);
    void *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t row = 0; row < rows; row++) {
        accumulate_weights(logits, row, totals);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
            int64_t drawn = draw_class(&stream, totals, classes);
            if (*dtype == HR_INT32)
                ((int32_t *)out)[i] = (int32_t)drawn;
            else
                ((int64_t *)out)[i] = drawn;
        }
    }
    return HR_OK;
}

const hr_op_def hr_random_multinomial_ops[] = {
    {.name = "StatelessMultinomial",
     .inputs = 3,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_multinomial,
     .run = run_stateless_multinomial},
    {0},
};
