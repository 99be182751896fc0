/* Ops that fill a tensor of a given shape with samples of one distribution. */
#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

typedef struct {
    /* NULL for integers between the op's last two inputs. */
    void (*fill)(hr_philox philox, hr_tensor *out);
    bool integers;
} distribution;

static const distribution uniform = {.fill = hr_fill_uniform};
static const distribution normal = {.fill = hr_fill_normal};
static const distribution truncated_normal = {.fill = hr_fill_truncated_normal};
static const distribution full_integers = {.fill = hr_fill_bits, .integers = true};
static const distribution bounded_integers = {.integers = true};

typedef struct {
    const distribution *kind;
    hr_seeding seeding;
} draw_def;

typedef struct {
    hr_dtype dtype;
    hr_random_source source; /* of a stateful op */
} draw_state;

static hr_status prepare_draw(hr_op_setup *setup) {
    const draw_def *def = setup->op->data;
    const distribution *kind = def->kind;
    draw_state *state = setup->state;
    hr_dtype fallback = kind->integers ? HR_UINT64 : HR_FLOAT32;
    state->dtype =
        hr_attr_dtype(setup->node, hr_attr(setup->node, "Tout") ? "Tout" : "dtype", fallback);
    bool fits = kind->integers
                    ? hr_dtype_is_integer(state->dtype) && hr_dtype_size(state->dtype) >= 4
                    : hr_dtypes[state->dtype].kind == HR_KIND_FLOAT;
    if (!fits)
        return hr_unsupported_dtype("the samples", state->dtype);
    if (def->seeding == HR_FROM_NODE)
        hr_random_source_init(&state->source, setup);
    return HR_OK;
}

/* Reads `minval` and `maxval`, which need no order if nothing is drawn. */
static hr_status read_bounds(const hr_op_call *call, uint64_t *low, uint64_t *range) {
    const hr_tensor *out = &call->outputs[0];
    const hr_tensor *const *bounds = call->inputs + call->input_count - 2;
    HR_TRY(hr_tensor_expect(bounds[0], "minval", out->dtype, 0));
    HR_TRY(hr_tensor_expect(bounds[1], "maxval", out->dtype, 0));
    int64_t min = hr_tensor_int_at(bounds[0], 0), max = hr_tensor_int_at(bounds[1], 0);
    bool ordered = out->dtype == HR_UINT64 ? (uint64_t)min < (uint64_t)max : min < max;
    HR_REQUIRE(ordered || out->count == 0, "Need minval < maxval, got %jd >= %jd", min, max);
    *low = (uint64_t)min;
    *range = (uint64_t)max - (uint64_t)min;
    return HR_OK;
}

/* A refused run leaves the stream where it was. */
static hr_status run_draw(hr_op_call *call) {
    const draw_def *def = call->op->data;
    draw_state *state = call->state;
    hr_tensor *out = &call->outputs[0];
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(hr_random_subject(call, def->seeding), "shape", &shape));
    HR_TRY(hr_op_allocate(call, 0, state->dtype, &shape));
    uint64_t low = 0, range = 1, groups = (uint64_t)out->count * HR_RANDOM_RESERVE_PER_SAMPLE;
    if (!def->kind->fill)
        HR_TRY(read_bounds(call, &low, &range));
    hr_philox philox;
    HR_TRY(hr_random_begin(call, def->seeding, &state->source, groups, &philox));
    if (def->kind->fill)
        def->kind->fill(philox, out);
    else
        hr_fill_range(philox, low, range, out);
    return HR_OK;
}

static hr_tensor algorithm(void) {
    return hr_tensor_scalar(HR_INT32, &(int32_t){HR_ALGORITHM_PHILOX});
}

static hr_status run_get_key_counter(hr_op_call *call) {
    hr_philox philox;
    HR_TRY(hr_philox_from_seed_tensor(call->inputs[0], &philox));
    HR_TRY(hr_op_allocate(call, 0, HR_UINT64, HR_SHAPE(1)));
    HR_TRY(hr_op_allocate(call, 1, HR_UINT64, HR_SHAPE(2)));
    memcpy(hr_tensor_mutable(&call->outputs[0]), philox.key, sizeof philox.key);
    memcpy(hr_tensor_mutable(&call->outputs[1]), philox.counter, sizeof philox.counter);
    if (call->output_count > 2)
        call->outputs[2] = algorithm();
    return HR_OK;
}

static hr_status run_get_algorithm(hr_op_call *call) {
    call->outputs[0] = algorithm();
    return HR_OK;
}

/* Moves a generator's variable on by some samples, and may give the state that it had. */
static hr_status run_skip(hr_op_call *call) {
    int64_t samples;
    HR_TRY(hr_tensor_get_int(call->inputs[2], "delta", &samples));
    hr_philox philox;
    HR_TRY(hr_random_begin(call, HR_FROM_VARIABLE, NULL,
                           (uint64_t)samples * HR_RANDOM_RESERVE_PER_SAMPLE, &philox));
    if (call->output_count == 0)
        return HR_OK;
    HR_TRY(hr_op_allocate(call, 0, HR_INT64, HR_SHAPE(sizeof philox / sizeof(int64_t))));
    memcpy(hr_tensor_mutable(&call->outputs[0]), &philox, sizeof philox);
    return HR_OK;
}

#define DRAW(op, seeding, kind, bounds)                                                            \
    {                                                                                              \
        .name = (op), .inputs = HR_SEEDING_INPUTS(seeding) + (bounds),                             \
        .flags = HR_SEEDING_FLAGS(seeding), .state_size = sizeof(draw_state),                      \
        .prepare = prepare_draw, .run = run_draw, .data = &(const draw_def){&(kind), seeding},     \
    }

const hr_op_def hr_random_draw_ops[] = {
    DRAW("RandomUniform", HR_FROM_NODE, uniform, 0),
    DRAW("RandomUniformInt", HR_FROM_NODE, bounded_integers, 2),
    DRAW("RandomStandardNormal", HR_FROM_NODE, normal, 0),
    DRAW("TruncatedNormal", HR_FROM_NODE, truncated_normal, 0),
    DRAW("StatelessRandomUniform", HR_FROM_SEED, uniform, 0),
    DRAW("StatelessRandomUniformInt", HR_FROM_SEED, bounded_integers, 2),
    DRAW("StatelessRandomUniformFullInt", HR_FROM_SEED, full_integers, 0),
    DRAW("StatelessRandomNormal", HR_FROM_SEED, normal, 0),
    DRAW("StatelessTruncatedNormal", HR_FROM_SEED, truncated_normal, 0),
    DRAW("StatelessRandomUniformV2", HR_FROM_KEY, uniform, 0),
    DRAW("StatelessRandomUniformIntV2", HR_FROM_KEY, bounded_integers, 2),
    DRAW("StatelessRandomUniformFullIntV2", HR_FROM_KEY, full_integers, 0),
    DRAW("StatelessRandomNormalV2", HR_FROM_KEY, normal, 0),
    DRAW("StatelessTruncatedNormalV2", HR_FROM_KEY, truncated_normal, 0),
    DRAW("StatefulUniform", HR_FROM_VARIABLE, uniform, 0),
    DRAW("StatefulUniformInt", HR_FROM_VARIABLE, bounded_integers, 2),
    DRAW("StatefulUniformFullInt", HR_FROM_VARIABLE, full_integers, 0),
    DRAW("StatefulStandardNormalV2", HR_FROM_VARIABLE, normal, 0),
    DRAW("StatefulTruncatedNormal", HR_FROM_VARIABLE, truncated_normal, 0),
    {.name = "StatelessRandomGetKeyCounter",
     .inputs = 1,
     .outputs = "key counter",
     .run = run_get_key_counter},
    {.name = "StatelessRandomGetKeyCounterAlg",
     .inputs = 1,
     .outputs = "key counter alg",
     .run = run_get_key_counter},
    {.name = "StatelessRandomGetAlg", .run = run_get_algorithm},
    {.name = "RngReadAndSkip",
     .inputs = 3,
     .flags = HR_SEEDING_FLAGS(HR_FROM_VARIABLE),
     .run = run_skip},
    {.name = "RngSkip",
     .inputs = 3,
     .outputs = "",
     .flags = HR_SEEDING_FLAGS(HR_FROM_VARIABLE),
     .run = run_skip},
    {0},
};
