/* Ops that write slices at given indices, in order, so that the last of equal indices wins. */
#include "device/cpu/kernels/math/numeric.h"

typedef struct {
    bool overwrites;
    hr_math_op op; /* otherwise */
    unsigned kinds;
} scatter_def;

/* `updates` must have the shape of the indices but for their last axis, and then that of a slice.
 */
static hr_status get_depth(const hr_shape *indices, const hr_shape *updates, const hr_shape *shape,
                           int *depth) {
    hr_shape expected = *indices;
    HR_REQUIRE(indices->rank > 1 && shape->rank > 0 &&
                   indices->dims[indices->rank - 1] <= shape->rank,
               "indices of shape %s do not index the shape %s", hr_shape_text(indices).chars,
               hr_shape_text(shape).chars);
    *depth = (int)expected.dims[--expected.rank];
    HR_TRY(hr_shape_extend(&expected, shape, *depth, shape->rank));
    HR_REQUIRE(hr_shape_equal(updates, &expected), "updates must have shape %s, but has %s",
               hr_shape_text(&expected).chars, hr_shape_text(updates).chars);
    return HR_OK;
}

static hr_status scatter(hr_op_call *call, const hr_tensor *indices, const hr_tensor *updates) {
    const scatter_def *def = call->op->data;
    hr_tensor *output = &call->outputs[0];
    const hr_shape *shape = &output->shape;
    HR_TRY(hr_expect_integers(indices, "indices", HR_UNKNOWN_SIZE));
    HR_TRY(hr_tensor_expect(updates, "updates", output->dtype, HR_UNKNOWN_SIZE));
    HR_TRY(hr_expect_plain(updates, "updates"));
    HR_TRY(hr_expect_among(updates, "updates", def->kinds));
    int depth;
    HR_TRY(get_depth(&indices->shape, &updates->shape, shape, &depth));
    HR_REQUIRE(output->count > 0 || indices->count == 0, "the output is empty, but indices is not");

    const hr_loops *loops = hr_best_loops();
    hr_math_op op = output->dtype == HR_BOOL && def->op == HR_MATH_ADD ? HR_MATH_OR : def->op;
    int64_t run = hr_shape_product(shape, depth, shape->rank);
    for (int64_t i = 0; i * run < updates->count; i++) {
        int64_t offset;
        if (hr_locate(indices, i * depth, shape->dims, depth, &offset) < depth) {
            HR_REQUIRE(*(const bool *)call->state, "indices[%jd] does not index into shape %s", i,
                       hr_shape_text(shape).chars);
            continue;
        }
        char *to = hr_mutable_element_at(output, offset * run);
        const char *from = hr_element_at(updates, i * run);
        if (def->overwrites)
            hr_copy_run(to, from, (size_t)run * hr_dtype_size(output->dtype));
        else
            hr_combine(loops, op, output->dtype, to, from, run);
    }
    return hr_tensor_keep(output, updates);
}

static hr_status run_scatter_nd(hr_op_call *call) {
    hr_shape shape;
    HR_TRY(hr_tensor_get_shape(call->inputs[2], "shape", &shape));
    HR_TRY(hr_op_output_zeros(call, call->inputs[1]->dtype, &shape));
    return scatter(call, call->inputs[0], call->inputs[1]);
}

static hr_status run_tensor_scatter(hr_op_call *call) {
    HR_TRY(hr_op_output_writable(call));
    return scatter(call, call->inputs[1], call->inputs[2]);
}

#define SCATTER(op_name, kernel, ...)                                                              \
    {                                                                                              \
        .name = (op_name), .inputs = 3, .state_size = sizeof(bool),                                \
        .prepare = hr_prepare_bad_indices_policy, .run = (kernel),                                 \
        .data = &(const scatter_def){__VA_ARGS__},                                                 \
    }

const hr_op_def hr_array_scatter_ops[] = {
    SCATTER("ScatterNd", run_scatter_nd, .op = HR_MATH_ADD, .kinds = HR_NUMBERS | HR_BOOLS),
    SCATTER("TensorScatterAdd", run_tensor_scatter, .op = HR_MATH_ADD,
            .kinds = HR_NUMBERS | HR_BOOLS),
    SCATTER("TensorScatterMax", run_tensor_scatter, .op = HR_MATH_MAXIMUM,
            .kinds = HR_REALS | HR_BOOLS),
    SCATTER("TensorScatterMin", run_tensor_scatter, .op = HR_MATH_MINIMUM,
            .kinds = HR_REALS | HR_BOOLS),
    SCATTER("TensorScatterSub", run_tensor_scatter, .op = HR_MATH_SUB, .kinds = HR_NUMBERS),
    SCATTER("TensorScatterUpdate", run_tensor_scatter, .overwrites = true,
            .kinds = HR_NUMBERS | HR_BOOLS | HR_REFERENCES),
    {0},
};
