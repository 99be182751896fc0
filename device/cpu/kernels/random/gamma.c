/* The gamma distribution, by the method of Marsaglia and Tsang (2000), whose names these are. */
#include <math.h>

#include "device/cpu/kernels/random/parametric.h"

/* For a shape of d + 1/3, which is at least 1. The squeeze accepts most draws whatever d is. */
static double squeeze(hr_variates *variates, double d, double c) {
    for (;;) {
        double x = hr_next_normal(variates), root = 1 + c * x;
        if (root <= 0)
            continue;
        double v = root * root * root, u = hr_next_uniform(variates);
        if (u < 1 - 0.0331 * (x * x) * (x * x) || log(u) < 0.5 * x * x + d * (1 - v + log(v)))
            return d * v;
    }
}

static hr_status sample_gamma(hr_column *column) {
    double alpha = column->parameters[0];
    bool boosted = alpha < 1; /* drawn for alpha + 1, and then scaled down */
    double d = alpha + (boosted ? 2.0 / 3 : -1.0 / 3), c = 1.0 / 3 / sqrt(d);
    for (int64_t row = 0; row < column->count; row++) {
        hr_variates variates = hr_variates_of(column, row, HR_RANDOM_RESERVE_PER_SAMPLE);
        double sample = alpha == 1 ? -log1p(-hr_next_uniform(&variates)) : squeeze(&variates, d, c);
        column->out[row] = boosted ? sample * pow(hr_next_uniform(&variates), 1 / alpha) : sample;
    }
    return HR_OK;
}

const hr_op_def hr_random_gamma_ops[] = {
    HR_PARAMETRIC_OP("RandomGamma", HR_FROM_NODE, 1, .sample = sample_gamma),
    HR_PARAMETRIC_OP("StatelessRandomGammaV2", HR_FROM_SEED, 1, .sample = sample_gamma),
    HR_PARAMETRIC_OP("StatelessRandomGammaV3", HR_FROM_KEY, 1, .sample = sample_gamma),
    {0},
};
