#include "device/cpu/kernels/math/chain.h"

#include "common/base/macros.h"
#include "device/cpu/kernels/math/broadcast.h"

static size_t tile_length(const hr_chain *chain) {
    size_t widest = 1;
    for (size_t s = 0; s < chain->stage_count; s++) {
        widest = HR_MAX(widest, hr_dtype_size(chain->stages[s].dtype));
        widest = HR_MAX(widest, hr_dtype_size(chain->stages[s].result));
    }
    return HR_TILE_BYTES >> __builtin_ctzl(widest);
}

static bool run_stage(const hr_chain *chain, const hr_stage *stage, const void *const *values,
                      size_t count, void *out) {
    hr_tile tile = {.op = stage->op,
                    .dtype = stage->dtype,
                    .result = stage->result,
                    .count = count,
                    .out = out};
    for (size_t k = 0; k < stage->operand_count; k++)
        tile.in[k] = values[stage->operands[k]];
    tile.uniform = stage->operand_count == 2 && stage->operands[1] != HR_CHAIN_PREVIOUS &&
                   chain->inputs[stage->operands[1]]->count == 1;
    return hr_loops_run(chain->loops, &tile);
}

size_t hr_chain_run(const hr_chain *chain, hr_tensor *result) {
    size_t total = (size_t)result->count, most = tile_length(chain), working = chain->stage_count;
    hr_broadcast readers[HR_CHAIN_MAX_INPUTS];
    _Alignas(32) char between[2][HR_TILE_BYTES];
    for (size_t i = 0; i < chain->input_count && total > 0; i++)
        hr_broadcast_open(&readers[i], chain->inputs[i], result, most);

    for (size_t first = 0; first < total && working > 0; first += most) {
        size_t count = HR_MIN(most, total - first);
        const void *values[HR_CHAIN_MAX_INPUTS + 1] = {0};
        for (size_t i = 0; i < chain->input_count; i++)
            values[i] = hr_broadcast_read(&readers[i], first, count);
        char *last = (char *)hr_tensor_mutable(result) + first * hr_dtype_size(result->dtype);
        for (size_t s = 0; s < working; s++) {
            void *out = s + 1 == chain->stage_count ? last : between[s % 2];
            /* The stages before a failed one go on, as an error of theirs would have come first. */
            if (!run_stage(chain, &chain->stages[s], values, count, out))
                working = s;
            values[HR_CHAIN_PREVIOUS] = out;
        }
    }
    return working;
}

hr_status hr_stage_failure(hr_math_op op) {
    if (op == HR_MATH_POW)
        return hr_error(HR_INVALID_ARGUMENT, "an integer cannot be raised to a negative power");
    return hr_error(HR_INVALID_ARGUMENT, "Integer division by zero");
}
