/* Ops that tell about shapes. */
#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"

static hr_status prepare_out_type(hr_op_setup *setup) {
    HR_REQUIRE(setup->input_count == setup->output_count, "it has %zu inputs, but %zu outputs",
               setup->input_count, setup->output_count);
    return hr_attr_index_dtype(setup->node, "out_type", HR_INT32, setup->state);
}

static hr_status run_shape(hr_op_call *call) {
    hr_dtype dtype = *(const hr_dtype *)call->state;
    for (size_t i = 0; i < call->input_count; i++) {
        const hr_shape *shape = &call->inputs[i]->shape;
        HR_TRY(hr_op_allocate(call, i, dtype, HR_SHAPE(shape->rank)));
        for (int axis = 0; axis < shape->rank; axis++) {
            HR_TRY(hr_check_index_fits(dtype, shape->dims[axis]));
            hr_set_index(&call->outputs[i], axis, shape->dims[axis]);
        }
    }
    return HR_OK;
}

static hr_status output_index(hr_op_call *call, hr_dtype dtype, int64_t value) {
    HR_TRY(hr_check_index_fits(dtype, value));
    call->outputs[0] = (hr_tensor){.count = 1, .dtype = dtype};
    hr_set_index(&call->outputs[0], 0, value);
    return HR_OK;
}

static hr_status run_size(hr_op_call *call) {
    return output_index(call, *(const hr_dtype *)call->state, call->inputs[0]->count);
}

static hr_status run_rank(hr_op_call *call) {
    return output_index(call, HR_INT32, call->inputs[0]->shape.rank);
}

/* Shapes are aligned at their ends, and have ones before their beginnings. */
static int64_t size_from_end(const hr_tensor *shape, int64_t back) {
    return back <= shape->count ? hr_tensor_int_at(shape, shape->count - back) : 1;
}

static hr_status run_broadcast_args(hr_op_call *call) {
    const hr_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (a->dtype != HR_INT32 && a->dtype != HR_INT64)
        return hr_unsupported_dtype("a shape", a->dtype);
    HR_TRY(hr_tensor_expect(a, "s0", a->dtype, 1));
    HR_TRY(hr_tensor_expect(b, "s1", a->dtype, 1));
    int64_t rank = HR_MAX(a->count, b->count);
    HR_TRY(hr_op_allocate(call, 0, a->dtype, HR_SHAPE(rank)));
    for (int64_t back = 1; back <= rank; back++) {
        int64_t x = size_from_end(a, back), y = size_from_end(b, back);
        HR_REQUIRE(x == y || x == 1 || y == 1, "Incompatible shapes: axis -%jd is %jd and %jd",
                   back, x, y);
        hr_set_index(&call->outputs[0], rank - back, x == 1 ? y : x);
    }
    return HR_OK;
}

const hr_op_def hr_array_shape_ops[] = {
    {.name = "BroadcastArgs", .inputs = 2, .run = run_broadcast_args},
    {.name = "Rank", .inputs = 1, .run = run_rank},
    {.name = "Shape",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_out_type,
     .run = run_shape},
    {.name = "ShapeN",
     .inputs = 1,
     .outputs = "output*N",
     .flags = HR_OP_VARIADIC,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_out_type,
     .run = run_shape},
    {.name = "Size",
     .inputs = 1,
     .state_size = sizeof(hr_dtype),
     .prepare = prepare_out_type,
     .run = run_size},
    {0},
};
