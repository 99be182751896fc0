/* The kernel of the distributions that take tensors of parameters. Those broadcast to the last axes
 * of the result, so each set of them has a column of samples. */
#pragma once

#include "device/cpu/kernels/random/distributions.h"
#include "device/cpu/kernels/random/source.h"

#define HR_MAX_PARAMETERS 4

/* A rejection sampler that has failed this often in a row has hopeless parameters. */
#define HR_MAX_ATTEMPTS 1000

typedef struct {
    double parameters[HR_MAX_PARAMETERS];
    hr_dtype parameter_dtype, dtype;
    hr_random_stream stream; /* the run's; it goes on from one column to the next */
    int64_t first, count;    /* the samples are numbered column by column */
    double *out;
} hr_column;

typedef struct {
    hr_seeding seeding;
    hr_status (*sample)(hr_column *column);
    hr_dtype dtype; /* unless the node names one; HR_INVALID_DTYPE for that of the parameters */
    /* How far a stream moves on; NULL for HR_RANDOM_RESERVE_PER_SAMPLE. */
    uint64_t (*groups)(uint64_t columns, uint64_t rows);
} hr_parametric_def;

typedef struct {
    hr_dtype dtype;
    hr_random_source source;
} hr_parametric_state;

HR_MUST_USE hr_status hr_parametric_prepare(hr_op_setup *setup);
HR_MUST_USE hr_status hr_parametric_run(hr_op_call *call);

/* A row. The last arguments are more members of its hr_parametric_def. */
#define HR_PARAMETRIC_OP(op, seeding, parameter_count, ...)                                        \
    {                                                                                              \
        .name = (op), .inputs = HR_SEEDING_INPUTS(seeding) + (parameter_count),                    \
        .flags = HR_SEEDING_FLAGS(seeding), .state_size = sizeof(hr_parametric_state),             \
        .prepare = hr_parametric_prepare, .run = hr_parametric_run,                                \
        .data = &(const hr_parametric_def){seeding, __VA_ARGS__},                                  \
    }

/* The doubles of one sample, which has a stretch of the stream to itself. They are made in pairs,
 * and TensorFlow uses the second of each pair first. */
typedef struct {
    hr_random_stream stream;
    double uniforms[2], normals[2];
    unsigned uniforms_left, normals_left;
} hr_variates;

static inline hr_variates hr_variates_of(const hr_column *column, int64_t row, uint64_t stretch) {
    hr_variates variates = {.stream.philox = column->stream.philox};
    hr_philox_skip(&variates.stream.philox, (uint64_t)(column->first + row) * stretch);
    return variates;
}

double hr_next_uniform(hr_variates *variates);
double hr_next_normal(hr_variates *variates);
