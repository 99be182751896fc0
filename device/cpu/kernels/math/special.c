/* The rarer elementwise functions. Each is written once, for doubles, and never fused. */
#include <complex.h>
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/numeric.h"

#define TILE (HR_TILE_BYTES / sizeof(double complex))

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double softsign(double x) {
    return x / (fabs(x) + 1);
}

static double elu(double x) {
    return x < 0 ? expm1(x) : x;
}

static double selu(double x) {
    return x < 0 ? 1.7580993408473768 * expm1(x) : 1.0507009873554805 * x;
}

static double leaky_relu(double x, double alpha) {
    return x > 0 ? x : x * alpha;
}

static double xlogy(double x, double y) {
    return x == 0 ? 0 : x * log(y);
}

static double xlog1py(double x, double y) {
    return x == 0 ? 0 : x * log1p(y);
}

static double xdivy(double x, double y) {
    return x == 0 ? 0 : x / y;
}

/* lgamma itself writes a global. */
static double log_gamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

/* Reflects, steps up to where the asymptotic series is exact, and sums that. */
static double digamma(double x) {
    if (x == 0)
        return -INFINITY;
    if (x < 0)
        return x == floor(x) ? NAN : digamma(1 - x) - M_PI / tan(M_PI * (x - round(x)));
    double steps = 0;
    while (x < 20)
        steps += 1 / x++;
    double z = 1 / (x * x);
    double series = z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z / 132))));
    return log(x) - 0.5 / x - series - steps;
}

/* The x >= 0 whose erf is `near` and whose erfc is `far`, which add up to 1. The lesser is exact.
 * Winitzki's estimate is refined by Halley's method. */
static double invert_erf(double near, double far) {
    if (far <= 0)
        return far == 0 ? INFINITY : NAN;
    const double shape = 0.147;
    double w = log(far * (1 + near)), t = 2 / (M_PI * shape) + w / 2;
    double x = near < 0.01 ? near / M_2_SQRTPI : sqrt(sqrt(t * t - w / shape) - t);
    for (int step = 0; step < 3; step++) {
        double excess = near < far ? erf(x) - near : far - erfc(x);
        x -= excess / (M_2_SQRTPI * exp(-x * x) + x * excess);
    }
    return x;
}

static double erfinv(double x) {
    return copysign(invert_erf(fabs(x), 1 - fabs(x)), x);
}

static double ndtri(double p) {
    return copysign(M_SQRT2 * invert_erf(fabs(2 * p - 1), 2 * (p < 0.5 ? p : 1 - p)), p - 0.5);
}

/* exp(-|x|) I(x) of order 0 or 1: the power series, or for large x the asymptotic one. */
static double scaled_bessel(double x, int order) {
    double size = fabs(x), term = 1, sum = 1;
    bool large = size > 25;
    for (int k = 1; fabs(term) > sum * 0x1p-54; k++) {
        term *= large ? ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size)
                      : size * size / (4 * k * (k + order));
        sum += term;
    }
    if (large)
        return copysign(sum / sqrt(2 * M_PI * size), order ? x : 1);
    return sum * exp(-size) * (order ? x / 2 : 1);
}

static double bessel_i0e(double x) {
    return scaled_bessel(x, 0);
}

static double bessel_i1e(double x) {
    return scaled_bessel(x, 1);
}

static double bessel_i0(double x) {
    return exp(fabs(x)) * bessel_i0e(x);
}

static double bessel_i1(double x) {
    return exp(fabs(x)) * bessel_i1e(x);
}

typedef struct {
    double (*unary)(double);
    double complex (*of_complex)(double complex); /* optional, beside `unary` */
    double (*binary)(double, double);
} function;

/* The values of a tile, widened. */
typedef union {
    double reals[TILE];
    double complex complexes[TILE];
} wide_tile;

static void evaluate(const function *f, hr_dtype wide, wide_tile *operands, size_t count) {
    double *x = operands[0].reals;
    for (size_t i = 0; i < count; i++) {
        if (wide == HR_COMPLEX128)
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the dtype was checked */
            operands->complexes[i] = f->of_complex(operands->complexes[i]);
        else
            x[i] = f->unary ? f->unary(x[i]) : f->binary(x[i], operands[1].reals[i]);
    }
}

static hr_status run_function(hr_op_call *call) {
    const function *f = call->op->data;
    hr_dtype dtype = call->inputs[0]->dtype, wide = hr_widest_dtype(dtype);
    unsigned kinds = f->of_complex ? HR_INEXACT : HR_FLOATS;
    size_t arity = f->unary ? 1 : 2;
    for (size_t k = 0; k < arity; k++)
        HR_TRY(hr_expect_among(call->inputs[k], "an operand", kinds));
    hr_shape shape;
    HR_TRY(hr_elementwise_shape(call, &shape));
    HR_TRY(hr_op_allocate(call, 0, dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    const hr_loops *loops = hr_best_loops();
    hr_broadcast readers[2];
    wide_tile operands[2];
    for (size_t k = 0; k < arity && output->count > 0; k++)
        hr_broadcast_open(&readers[k], call->inputs[k], output, TILE);
    for (size_t first = 0; first < (size_t)output->count; first += TILE) {
        size_t count = HR_MIN(TILE, (size_t)output->count - first);
        for (size_t k = 0; k < arity; k++)
            hr_loops_cast(loops, call->inputs[k]->dtype,
                          hr_broadcast_read(&readers[k], first, count), wide, &operands[k], count);
        evaluate(f, wide, operands, count);
        hr_loops_cast(loops, wide, operands, dtype, hr_mutable_element_at(output, (int64_t)first),
                      count);
    }
    return HR_OK;
}

static hr_status prepare_leaky_relu(hr_op_setup *setup) {
    *(float *)setup->state = hr_attr_float(setup->node, "alpha", 0.2F);
    return HR_OK;
}

static hr_status run_leaky_relu(hr_op_call *call) {
    hr_tensor alpha = hr_tensor_scalar(HR_FLOAT32, call->state);
    hr_op_call binary = *call;
    binary.inputs = (const hr_tensor *[]){call->inputs[0], &alpha};
    binary.input_count = 2;
    return run_function(&binary);
}

static hr_status run_population_count(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_expect_among(input, "the input", HR_INTEGERS));
    HR_TRY(hr_op_allocate(call, 0, HR_UINT8, &input->shape));
    uint64_t mask = UINT64_MAX >> (64 - 8 * hr_dtype_size(input->dtype));
    uint8_t *counts = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t i = 0; i < input->count; i++)
        counts[i] = (uint8_t)__builtin_popcountll((uint64_t)hr_index_at(input, i) & mask);
    return HR_OK;
}

static hr_status prepare_approximate_equal(hr_op_setup *setup) {
    *(float *)setup->state = hr_attr_float(setup->node, "tolerance", 1e-5F);
    return HR_OK;
}

static hr_status run_approximate_equal(hr_op_call *call) {
    const hr_tensor *x = call->inputs[0], *y = call->inputs[1];
    HR_TRY(hr_expect_among(x, "x", HR_FLOATS));
    HR_TRY(hr_tensor_expect(y, "y", x->dtype, HR_UNKNOWN_SIZE));
    HR_REQUIRE(hr_shape_equal(&x->shape, &y->shape), "x has shape %s, but y has %s",
               hr_shape_text(&x->shape).chars, hr_shape_text(&y->shape).chars);
    hr_tensor given = hr_tensor_scalar(HR_FLOAT32, call->state);
    HR_SCOPED(hr_tensor) tolerance = {0};
    HR_TRY(hr_tensor_cast(call, &given, x->dtype, &tolerance));
    HR_TRY(hr_op_allocate(call, 0, HR_BOOL, &x->shape));
    const hr_stage stages[] = {
        {HR_MATH_SUB, x->dtype, x->dtype, 2, {0, 1}},
        {HR_MATH_ABS, x->dtype, x->dtype, 1, {HR_CHAIN_PREVIOUS}},
        {HR_MATH_LESS_EQUAL, x->dtype, HR_BOOL, 2, {HR_CHAIN_PREVIOUS, 2}},
    };
    const hr_tensor *inputs[] = {x, y, &tolerance};
    hr_chain chain = {hr_best_loops(), stages, HR_COUNT_OF(stages), inputs, HR_COUNT_OF(inputs)};
    hr_chain_run(&chain, &call->outputs[0]);
    return HR_OK;
}

#define FUNCTION(op_name, arity, ...)                                                              \
    {                                                                                              \
        .name = (op_name), .inputs = (arity), .run = run_function,                                 \
        .data = &(const function){__VA_ARGS__},                                                    \
    }

const hr_op_def hr_math_special_ops[] = {
    FUNCTION("Acos", 1, .unary = acos, .of_complex = cacos),
    FUNCTION("Acosh", 1, .unary = acosh, .of_complex = cacosh),
    FUNCTION("Asin", 1, .unary = asin, .of_complex = casin),
    FUNCTION("Asinh", 1, .unary = asinh, .of_complex = casinh),
    FUNCTION("Atan", 1, .unary = atan, .of_complex = catan),
    FUNCTION("Atanh", 1, .unary = atanh, .of_complex = catanh),
    FUNCTION("Cosh", 1, .unary = cosh, .of_complex = ccosh),
    FUNCTION("Sinh", 1, .unary = sinh, .of_complex = csinh),
    FUNCTION("Atan2", 2, .binary = atan2),

    FUNCTION("BesselI0", 1, .unary = bessel_i0),
    FUNCTION("BesselI0e", 1, .unary = bessel_i0e),
    FUNCTION("BesselI1", 1, .unary = bessel_i1),
    FUNCTION("BesselI1e", 1, .unary = bessel_i1e),
    FUNCTION("Digamma", 1, .unary = digamma),
    FUNCTION("Erf", 1, .unary = erf),
    FUNCTION("Erfc", 1, .unary = erfc),
    FUNCTION("Erfinv", 1, .unary = erfinv),
    FUNCTION("Lgamma", 1, .unary = log_gamma),
    FUNCTION("Ndtri", 1, .unary = ndtri),
    FUNCTION("Xdivy", 2, .binary = xdivy),
    FUNCTION("Xlog1py", 2, .binary = xlog1py),
    FUNCTION("Xlogy", 2, .binary = xlogy),

    FUNCTION("Elu", 1, .unary = elu),
    FUNCTION("Selu", 1, .unary = selu),
    FUNCTION("Softplus", 1, .unary = softplus),
    FUNCTION("Softsign", 1, .unary = softsign),
    {.name = "LeakyRelu",
     .inputs = 1,
     .state_size = sizeof(float),
     .prepare = prepare_leaky_relu,
     .run = run_leaky_relu,
     .data = &(const function){.binary = leaky_relu}},

    {.name = "ApproximateEqual",
     .inputs = 2,
     .state_size = sizeof(float),
     .prepare = prepare_approximate_equal,
     .run = run_approximate_equal},
    {.name = "PopulationCount", .inputs = 1, .run = run_population_count},
    {0},
};
