/* Ops that fill a tensor of a given shape with samples of one distribution. */
#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

enum {
    ALGORITHM_PHILOX = 1,
    ALGORITHM_THREEFRY = 2,
    ALGORITHM_AUTOMATIC = 3,
};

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
    hr_dtype dtype;
    hr_random_source source; /* of a stateful op */
} draw_state;

static hr_status prepare_draw(hr_op_setup *setup) {
    const distribution *kind = setup->op->data;
    draw_state *state = setup->state;
    hr_dtype fallback = kind->integers ? HR_UINT64 : HR_FLOAT32;
    state->dtype =
        hr_attr_dtype(setup->node, hr_attr(setup->node, "Tout") ? "Tout" : "dtype", fallback);
    bool fits = kind->integers
                    ? hr_dtype_is_integer(state->dtype) && hr_dtype_size(state->dtype) >= 4
                    : hr_dtypes[state->dtype].kind == HR_KIND_FLOAT;
    if (!fits)
        return hr_unsupported_dtype("the samples", state->dtype);
    if (setup->flags & HR_OP_STATEFUL)
        hr_random_source_init(&state->source, setup);
    return HR_OK;
}

static hr_status allocate_samples(hr_op_call *call) {
    const draw_state *state = call->state;
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(call->inputs[0], "shape", &shape));
    return hr_op_allocate(call, 0, state->dtype, &shape);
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

/* Draws from `given`, or else from the node's stream, which a refused run leaves where it was. */
static hr_status draw(hr_op_call *call, const hr_philox *given) {
    const distribution *kind = call->op->data;
    draw_state *state = call->state;
    hr_tensor *out = &call->outputs[0];
    uint64_t low = 0, range = 1;
    HR_TRY(allocate_samples(call));
    if (!kind->fill)
        HR_TRY(read_bounds(call, &low, &range));
    uint64_t groups = (uint64_t)out->count * HR_RANDOM_RESERVE_PER_SAMPLE;
    hr_philox philox = given ? *given : hr_random_source_reserve(&state->source, groups);
    if (kind->fill)
        kind->fill(philox, out);
    else
        hr_fill_range(philox, low, range, out);
    return HR_OK;
}

static hr_status run_stateful(hr_op_call *call) {
    return draw(call, NULL);
}

static hr_status run_stateless(hr_op_call *call) {
    const hr_tensor *key = call->inputs[1], *counter = call->inputs[2];
    int64_t algorithm;
    HR_TRY(hr_tensor_get_int(call->inputs[3], "alg", &algorithm));
    if (algorithm == ALGORITHM_THREEFRY)
        return hr_error(HR_UNIMPLEMENTED, "the ThreeFry algorithm is not supported; use Philox");
    HR_REQUIRE(algorithm == ALGORITHM_PHILOX || algorithm == ALGORITHM_AUTOMATIC,
               "Unsupported algorithm id: %jd", algorithm);
    HR_TRY(hr_tensor_expect(key, "key", HR_UINT64, 1));
    HR_TRY(hr_tensor_expect(counter, "counter", HR_UINT64, 1));
    HR_REQUIRE(key->count == 1, "key must have 1 element, not %jd", key->count);
    HR_REQUIRE(counter->count >= 2, "counter must have 2 elements or more, not %jd",
               counter->count);
    hr_philox philox;
    memcpy(philox.key, hr_tensor_data(key), sizeof philox.key);
    memcpy(philox.counter, hr_tensor_data(counter), sizeof philox.counter);
    return draw(call, &philox);
}

static hr_status run_get_key_counter(hr_op_call *call) {
    hr_philox philox;
    HR_TRY(hr_philox_from_seed_tensor(call->inputs[0], &philox));
    HR_TRY(hr_op_allocate(call, 0, HR_UINT64, HR_SHAPE(1)));
    HR_TRY(hr_op_allocate(call, 1, HR_UINT64, HR_SHAPE(2)));
    memcpy(hr_tensor_mutable(&call->outputs[0]), philox.key, sizeof philox.key);
    memcpy(hr_tensor_mutable(&call->outputs[1]), philox.counter, sizeof philox.counter);
    return HR_OK;
}

static hr_status run_get_algorithm(hr_op_call *call) {
    call->outputs[0] = hr_tensor_scalar(HR_INT32, &(int32_t){ALGORITHM_PHILOX});
    return HR_OK;
}

#define DRAWS(kind) .state_size = sizeof(draw_state), .prepare = prepare_draw, .data = &(kind)
#define STATEFUL(kind) DRAWS(kind), .flags = HR_OP_STATEFUL, .run = run_stateful
#define STATELESS(kind) DRAWS(kind), .run = run_stateless

const hr_op_def hr_random_draw_ops[] = {
    {.name = "RandomUniform", .inputs = 1, STATEFUL(uniform)},
    {.name = "RandomUniformInt", .inputs = 3, STATEFUL(bounded_integers)},
    {.name = "RandomStandardNormal", .inputs = 1, STATEFUL(normal)},
    {.name = "TruncatedNormal", .inputs = 1, STATEFUL(truncated_normal)},
    {.name = "StatelessRandomUniformV2", .inputs = 4, STATELESS(uniform)},
    {.name = "StatelessRandomUniformIntV2", .inputs = 6, STATELESS(bounded_integers)},
    {.name = "StatelessRandomUniformFullIntV2", .inputs = 4, STATELESS(full_integers)},
    {.name = "StatelessRandomNormalV2", .inputs = 4, STATELESS(normal)},
    {.name = "StatelessTruncatedNormalV2", .inputs = 4, STATELESS(truncated_normal)},
    {.name = "StatelessRandomGetKeyCounter",
     .inputs = 1,
     .outputs = "key counter",
     .run = run_get_key_counter},
    {.name = "StatelessRandomGetAlg", .run = run_get_algorithm},
    {0},
};
