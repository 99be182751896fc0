/* The Poisson and binomial distributions. Small means are counted out, and others are drawn by
 * Hörmann's transformed rejection (1993), with the names and constants of his two papers. */
#include <float.h>
#include <math.h>

#include "device/cpu/kernels/random/parametric.h"

#define SMALL_MEAN 10
#define SMALL_BINOMIAL_STRETCH 42 /* of the stream, for each sample */

/* The hat function's parameters. */
typedef struct {
    double a, b;
    double v_r; /* a draw below it, away from the hat's tails, needs no test */
} hat;

typedef struct {
    double v, u_s; /* the height of the draw, and its distance from the nearer end */
    double offset; /* from the middle of the distribution */
    bool is_safe;
} candidate;

static candidate propose(hr_variates *variates, const hat *h) {
    double u = hr_next_uniform(variates) - 0.5, v = hr_next_uniform(variates), u_s = 0.5 - fabs(u);
    return (candidate){v, u_s, (2 * h->a / u_s + h->b) * u, u_s >= 0.07 && v <= h->v_r};
}

static double log_height(const candidate *drawn, const hat *h, double scale) {
    return log(drawn->v * scale / (h->a / (drawn->u_s * drawn->u_s) + h->b));
}

static double largest_value(hr_dtype dtype) {
    switch (dtype) {
    case HR_FLOAT16:
        return 65504;
    case HR_FLOAT32:
        return FLT_MAX;
    case HR_INT32:
        return INT32_MAX;
    case HR_INT64:
        return 0x1p63;
    default:
        return DBL_MAX;
    }
}

static double count_arrivals(hr_variates *variates, double threshold) {
    double count = 0;
    for (double product = hr_next_uniform(variates); product > threshold; count++)
        product *= hr_next_uniform(variates);
    return count;
}

static hr_status reject_poisson(hr_variates *variates, double rate, double largest, double *out) {
    double b = 0.931 + 2.53 * sqrt(rate);
    hat h = {-0.059 + 0.02483 * b, b, 0.9277 - 3.6224 / (b - 2)};
    for (int attempt = 0; attempt < HR_MAX_ATTEMPTS; attempt++) {
        candidate drawn = propose(variates, &h);
        double k = *out = floor(drawn.offset + rate + 0.43);
        if (k > largest)
            continue;
        if (drawn.is_safe)
            return HR_OK;
        if (k < 0 || (drawn.u_s < 0.013 && drawn.v > drawn.u_s))
            continue;
        if (log_height(&drawn, &h, 1.1239 + 1.1328 / (b - 3.4)) <=
            -rate + k * log(rate) - lgamma_r(k + 1, &(int){0}))
            return HR_OK;
    }
    return hr_error(HR_INVALID_ARGUMENT, "no sample for a rate of %g fits the dtype", rate);
}

static hr_status sample_poisson(hr_column *column) {
    double rate = column->parameters[0], threshold = exp(-rate);
    for (int64_t row = 0; row < column->count; row++) {
        hr_variates variates = hr_variates_of(column, row, HR_RANDOM_RESERVE_PER_SAMPLE);
        if (rate < SMALL_MEAN)
            column->out[row] = count_arrivals(&variates, threshold);
        else if (isinf(rate))
            column->out[row] = hr_dtype_is_integer(column->dtype) ? 0 : rate;
        else
            HR_TRY(
                reject_poisson(&variates, rate, largest_value(column->dtype), &column->out[row]));
    }
    return HR_OK;
}

/* Adds up the geometric gaps between successes until the trials are used up. */
static double count_successes(hr_variates *variates, double trials, double p) {
    double successes = -1, log_failure = log1p(-p);
    for (double used = 0; used <= trials; successes++)
        used += ceil(log(hr_next_uniform(variates)) / log_failure);
    return successes;
}

/* What Stirling's formula lacks of log(k!). */
static double stirling_error(double k) {
    if (k <= 9) {
        double n = trunc(k) + 1;
        return lgamma_r(n, &(int){0}) - ((n - 0.5) * log(n) - n + 0.5 * log(2 * M_PI));
    }
    double square = (k + 1) * (k + 1);
    return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / square) / square) / (k + 1);
}

/* The logarithm of the chance of k successes, over that of the likeliest number. */
static double log_odds_against_mode(double n, double p, double k) {
    double r = p / (1 - p), m = floor((n + 1) * p);
    return (m + 0.5) * log((m + 1) / (r * (n - m + 1))) + (n + 1) * log((n - m + 1) / (n - k + 1)) +
           (k + 0.5) * log(r * (n - k + 1) / (k + 1)) + stirling_error(m) + stirling_error(n - m) -
           stirling_error(k) - stirling_error(n - k);
}

/* Most draws are safe, so it ends for any parameters. */
static double reject_binomial(hr_variates *variates, double n, double p) {
    double deviation = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * deviation;
    hat h = {-0.0873 + 0.0248 * b + 0.01 * p, b, 0.92 - 4.2 / b};
    for (;;) {
        candidate drawn = propose(variates, &h);
        double k = floor(drawn.offset + (n * p + 0.5));
        if (drawn.is_safe || (k >= 0 && k <= n &&
                              log_height(&drawn, &h, (2.83 + 5.1 / b) * deviation) <=
                                  log_odds_against_mode(n, p, k)))
            return k;
    }
}

static double draw_binomial(const hr_column *column, int64_t row) {
    double n = column->parameters[0], p = column->parameters[1];
    if (n <= 0 || p <= 0)
        return 0;
    if (p >= 1 || isnan(n + p))
        return p >= 1 ? n : NAN;
    double rarer = p <= 0.5 ? p : 1 - p;
    bool is_small = hr_round_to(column->parameter_dtype, n * rarer) < SMALL_MEAN;
    hr_variates variates = hr_variates_of(
        column, row, is_small ? SMALL_BINOMIAL_STRETCH : HR_RANDOM_RESERVE_PER_SAMPLE);
    double count = (is_small ? count_successes : reject_binomial)(&variates, n, rarer);
    return p <= 0.5 ? count : n - count;
}

static hr_status sample_binomial(hr_column *column) {
    for (int64_t row = 0; row < column->count; row++)
        column->out[row] = draw_binomial(column, row);
    return HR_OK;
}

static uint64_t binomial_groups(uint64_t columns, uint64_t rows) {
    return columns * 200 * (rows + 3) / 4 * HR_RANDOM_RESERVE_PER_SAMPLE;
}

const hr_op_def hr_random_count_ops[] = {
    HR_PARAMETRIC_OP("RandomPoissonV2", HR_FROM_NODE, 1, .sample = sample_poisson,
                     .dtype = HR_INT64),
    HR_PARAMETRIC_OP("StatelessRandomPoisson", HR_FROM_SEED, 1, .sample = sample_poisson),
    HR_PARAMETRIC_OP("StatelessRandomBinomial", HR_FROM_SEED, 2, .sample = sample_binomial,
                     .dtype = HR_INT64),
    HR_PARAMETRIC_OP("StatefulRandomBinomial", HR_FROM_VARIABLE, 2, .sample = sample_binomial,
                     .dtype = HR_INT64, .groups = binomial_groups),
    {0},
};
