/* Runs elementwise stages tile by tile, so that what one hands to the next stays in the cache. An
 * op on its own is a chain of one. */
#pragma once

#include "common/tensor/tensor.h"
#include "device/cpu/kernels/math/loops/loops.h"

#define HR_CHAIN_MAX_INPUTS 8

/* As an operand: the result of the stage before. */
#define HR_CHAIN_PREVIOUS HR_CHAIN_MAX_INPUTS

typedef struct {
    hr_math_op op;
    hr_dtype dtype, result; /* as in hr_tile */
    uint8_t operand_count;
    uint8_t operands[HR_MAX_OPERANDS]; /* an input's index, or HR_CHAIN_PREVIOUS */
} hr_stage;

typedef struct {
    const hr_loops *loops;
    const hr_stage *stages;
    size_t stage_count;
    const hr_tensor *const *inputs;
    size_t input_count;
} hr_chain;

/* Fills `result`, to whose shape every input must broadcast. It may lie over an input of its size.
 * Returns the index of the first stage that fails on any element, or `stage_count`. */
size_t hr_chain_run(const hr_chain *chain, hr_tensor *result);

/* The error of a stage that has failed. */
HR_FAILURE hr_status hr_stage_failure(hr_math_op op);
