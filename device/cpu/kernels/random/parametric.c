#include "device/cpu/kernels/random/parametric.h"

#include "device/cpu/kernels/math/broadcast.h"
#include "device/cpu/kernels/math/numeric.h"

double hr_next_uniform(hr_variates *variates) {
    if (variates->uniforms_left == 0) {
        variates->uniforms[0] = hr_random_double(&variates->stream);
        variates->uniforms[1] = hr_random_double(&variates->stream);
        variates->uniforms_left = 2;
    }
    return variates->uniforms[--variates->uniforms_left];
}

double hr_next_normal(hr_variates *variates) {
    if (variates->normals_left == 0) {
        hr_random_normal_pair(HR_FLOAT64, &variates->stream, variates->normals);
        variates->normals_left = 2;
    }
    return variates->normals[--variates->normals_left];
}

hr_status hr_parametric_prepare(hr_op_setup *setup) {
    hr_parametric_state *state = setup->state;
    const hr_parametric_def *def = setup->op->data;
    state->dtype = hr_attr_dtype(setup->node, "dtype", def->dtype);
    if (def->seeding == HR_FROM_NODE)
        hr_random_source_init(&state->source, setup);
    return HR_OK;
}

/* The shape of the result, and that of its last axes, to which the parameters broadcast. */
static hr_status read_shapes(const hr_op_call *call, hr_seeding seeding, hr_shape *shape,
                             hr_shape *batch) {
    *batch = (hr_shape){0};
    for (size_t i = HR_SEEDING_INPUTS(seeding); i < call->input_count; i++) {
        const hr_tensor *parameter = call->inputs[i];
        if (!hr_dtype_is_among(parameter->dtype, HR_REALS))
            return hr_unsupported_dtype("a parameter", parameter->dtype);
        HR_REQUIRE(hr_broadcast_shape(batch, &parameter->shape),
                   "the shapes of the parameters do not broadcast");
    }
    HR_TRY(hr_tensor_get_shape(hr_random_subject(call, seeding), "shape", shape));
    if (seeding == HR_FROM_NODE)
        return hr_shape_extend(shape, batch, 0, batch->rank);
    int leading = shape->rank - batch->rank;
    HR_REQUIRE(leading >= 0 && memcmp(shape->dims + leading, batch->dims,
                                      (size_t)batch->rank * sizeof *batch->dims) == 0,
               "the shape %s does not end in that of the parameters, %s",
               hr_shape_text(shape).chars, hr_shape_text(batch).chars);
    return HR_OK;
}

/* `end` is just past the last coordinate of a position in the shape that it broadcasts to. */
static double parameter_at(const hr_tensor *parameter, const int64_t *end) {
    const hr_shape *shape = &parameter->shape;
    int64_t offset = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            offset = offset * shape->dims[axis] + end[axis - shape->rank];
    return hr_real_at(parameter, offset);
}

static hr_status fill_columns(hr_op_call *call, const hr_shape *batch, hr_column column) {
    const hr_parametric_def *def = call->op->data;
    const hr_loops *loops = hr_best_loops();
    hr_tensor *out = &call->outputs[0];
    size_t first_parameter = HR_SEEDING_INPUTS(def->seeding);
    int64_t columns = hr_shape_product(batch, 0, batch->rank), rows = out->count / columns;
    int64_t position[HR_MAX_RANK] = {0};
    HR_SCOPED(hr_tensor) samples = {0};
    HR_SCOPED(hr_tensor) converted = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_FLOAT64, HR_SHAPE(rows), &samples));
    HR_TRY(hr_tensor_new(call->context->memory, out->dtype, HR_SHAPE(rows), &converted));
    column.out = hr_tensor_mutable(&samples);
    column.count = rows;
    for (int64_t at = 0; at < columns; at++, column.first += rows) {
        HR_TRY(hr_run_check(call->context));
        for (size_t i = first_parameter; i < call->input_count; i++)
            column.parameters[i - first_parameter] =
                parameter_at(call->inputs[i], position + batch->rank);
        HR_TRY(def->sample(&column));
        hr_loops_cast(loops, HR_FLOAT64, column.out, out->dtype, hr_tensor_mutable(&converted),
                      (size_t)rows);
        hr_copy_strided(hr_mutable_element_at(out, at), hr_tensor_data(&converted),
                        hr_dtype_size(out->dtype), &(hr_copy_axis){rows, columns, 1}, 1);
        hr_next_position(position, batch->dims, batch->rank);
    }
    return HR_OK;
}

hr_status hr_parametric_run(hr_op_call *call) {
    const hr_parametric_def *def = call->op->data;
    hr_parametric_state *state = call->state;
    hr_shape shape = {0}, batch = {0};
    HR_TRY(read_shapes(call, def->seeding, &shape, &batch));
    hr_column column = {.parameter_dtype = call->inputs[call->input_count - 1]->dtype};
    column.dtype = state->dtype ? state->dtype : column.parameter_dtype;
    if (!hr_dtype_is_among(column.dtype, HR_REALS))
        return hr_unsupported_dtype("the samples", column.dtype);
    HR_TRY(hr_op_allocate(call, 0, column.dtype, &shape));
    uint64_t rows = (uint64_t)hr_shape_product(&shape, 0, shape.rank - batch.rank);
    uint64_t columns = (uint64_t)hr_shape_product(&batch, 0, batch.rank);
    uint64_t groups =
        def->groups ? def->groups(columns, rows) : columns * rows * HR_RANDOM_RESERVE_PER_SAMPLE;
    HR_TRY(hr_random_begin(call, def->seeding, &state->source, groups, &column.stream.philox));
    return call->outputs[0].count > 0 ? fill_columns(call, &batch, column) : HR_OK;
}
