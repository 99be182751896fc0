/* The Fourier transform ops, over the last one, two or three axes. */
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/audio/fft.h"

typedef struct {
    hr_fft_kind kind;
    int rank;
} transform;

typedef struct {
    hr_fft fft;
    hr_dtype from, to;
    bool doubles;
} transform_state;

static hr_status prepare_transform(hr_op_setup *setup) {
    const transform *op = setup->op->data;
    transform_state *state = setup->state;
    hr_fft_init(&state->fft, hr_simd_detect());
    hr_dtype complex = hr_attr_dtype(setup->node, "Tcomplex", HR_COMPLEX64);
    if (hr_dtypes[complex].kind != HR_KIND_COMPLEX)
        return hr_unsupported_dtype("Tcomplex", complex);
    state->doubles = complex == HR_COMPLEX128;
    state->from = state->to = complex;
    if (op->kind == HR_FFT_FORWARD || op->kind == HR_FFT_INVERSE)
        return HR_OK;
    hr_dtype real = hr_attr_dtype(setup->node, "Treal", HR_FLOAT32);
    HR_REQUIRE(real == (state->doubles ? HR_FLOAT64 : HR_FLOAT32), "%s does not go with %s",
               hr_dtype_name(real), hr_dtype_name(complex));
    *(op->kind == HR_FFT_FROM_REAL ? &state->from : &state->to) = real;
    return HR_OK;
}

static void release_transform(void *state) {
    hr_fft_clear(&((transform_state *)state)->fft);
}

/* Narrows the input's shape to the part that is used, and makes the result's from it. */
static hr_status apply_lengths(const transform *op, const hr_tensor *lengths, hr_shape *used,
                               hr_shape *result) {
    HR_TRY(hr_expect_integer_list(lengths, "fft_length", op->rank));
    for (int i = 0; i < op->rank; i++) {
        int axis = used->rank - op->rank + i;
        int64_t length = hr_index_at(lengths, i), frequencies = length / 2 + 1;
        HR_REQUIRE(length >= 0, "fft_length cannot be %jd", length);
        bool last = i == op->rank - 1;
        int64_t needed = last && op->kind == HR_FFT_TO_REAL ? frequencies : length;
        HR_REQUIRE(used->dims[axis] == 0 || used->dims[axis] >= needed,
                   "axis %d has %jd elements, where fft_length needs %jd", axis, used->dims[axis],
                   needed);
        used->dims[axis] = needed;
        result->dims[axis] = last && op->kind == HR_FFT_FROM_REAL && length ? frequencies : length;
    }
    return HR_OK;
}

static hr_status crop_input(hr_op_call *call, const hr_shape *used, hr_tensor *out) {
    hr_walk walk;
    hr_walk_init(&walk, &call->inputs[0]->shape);
    for (int axis = 0; axis < used->rank; axis++)
        walk.axes[axis].count = used->dims[axis];
    hr_op_call aside = {.context = call->context, .outputs = out, .output_count = 1};
    return hr_op_output_walk(&aside, 0, call->inputs[0], &walk, used);
}

/* Transforms each of the op's axes but the last. `to` may be `from`. */
static hr_status transform_outer_axes(hr_op_call *call, hr_fft_kind kind, const hr_tensor *from,
                                      hr_tensor *to) {
    transform_state *state = call->state;
    const hr_shape *shape = &to->shape;
    int first = shape->rank - ((const transform *)call->op->data)->rank;
    for (int axis = first; axis < shape->rank - 1; axis++, from = to) {
        size_t inner = (size_t)hr_shape_product(shape, axis + 1, shape->rank);
        hr_fft_lines lines = {.kind = kind,
                              .doubles = state->doubles,
                              .length = (size_t)shape->dims[axis],
                              .count = inner,
                              .in_line = 1,
                              .out_line = 1,
                              .step = inner};
        for (int64_t at = 0; at < to->count; at += (int64_t)(lines.length * inner)) {
            lines.in = hr_element_at(from, at);
            lines.out = hr_mutable_element_at(to, at);
            HR_TRY(hr_fft_run(&state->fft, call->context, &lines));
        }
    }
    return HR_OK;
}

static hr_status transform_last_axis(hr_op_call *call, const hr_tensor *from, int64_t length) {
    transform_state *state = call->state;
    hr_tensor *to = &call->outputs[0];
    int last = to->shape.rank - 1;
    hr_fft_lines lines = {.kind = ((const transform *)call->op->data)->kind,
                          .doubles = state->doubles,
                          .length = (size_t)length,
                          .count = (size_t)hr_shape_product(&to->shape, 0, last),
                          .in = hr_tensor_data(from),
                          .out = hr_tensor_mutable(to),
                          .in_line = (size_t)from->shape.dims[last],
                          .out_line = (size_t)to->shape.dims[last],
                          .step = 1};
    return hr_fft_run(&state->fft, call->context, &lines);
}

static hr_status run_transform(hr_op_call *call) {
    const transform *op = call->op->data;
    const transform_state *state = call->state;
    const hr_tensor *input = call->inputs[0];
    hr_tensor *output = &call->outputs[0];
    HR_TRY(hr_tensor_expect(input, "input", state->from, HR_UNKNOWN_SIZE));
    hr_shape used = input->shape, result = input->shape;
    HR_REQUIRE(used.rank >= op->rank, "input must have at least %d dimensions, not shape %s",
               op->rank, hr_shape_text(&used).chars);
    if (call->input_count > 1)
        HR_TRY(apply_lengths(op, call->inputs[1], &used, &result));
    HR_TRY(hr_op_allocate(call, 0, state->to, &result));
    if (input->count == 0 || output->count == 0) {
        memset(hr_tensor_mutable(output), 0, hr_tensor_bytes(output));
        return HR_OK;
    }
    int64_t length = (op->kind == HR_FFT_TO_REAL ? result : used).dims[used.rank - 1];
    if (op->rank == 1)
        return transform_last_axis(call, input, length);

    HR_SCOPED(hr_tensor) cropped = {0};
    HR_TRY(crop_input(call, &used, &cropped));
    if (op->kind != HR_FFT_TO_REAL) {
        HR_TRY(transform_last_axis(call, &cropped, length));
        hr_fft_kind kind = op->kind == HR_FFT_INVERSE ? HR_FFT_INVERSE : HR_FFT_FORWARD;
        return transform_outer_axes(call, kind, output, output);
    }
    HR_SCOPED(hr_tensor) spectra = {0};
    HR_TRY(hr_tensor_new(call->context->memory, state->from, &used, &spectra));
    HR_TRY(transform_outer_axes(call, HR_FFT_INVERSE, &cropped, &spectra));
    return transform_last_axis(call, &spectra, length);
}

#define TRANSFORMS(kind, rank)                                                                     \
    .state_size = sizeof(transform_state), .prepare = prepare_transform, .run = run_transform,     \
    .release = release_transform, .data = &(const transform) {                                     \
        kind, rank                                                                                 \
    }

const hr_op_def hr_audio_transform_ops[] = {
    {.name = "FFT", .inputs = 1, TRANSFORMS(HR_FFT_FORWARD, 1)},
    {.name = "FFT2D", .inputs = 1, TRANSFORMS(HR_FFT_FORWARD, 2)},
    {.name = "FFT3D", .inputs = 1, TRANSFORMS(HR_FFT_FORWARD, 3)},
    {.name = "IFFT", .inputs = 1, TRANSFORMS(HR_FFT_INVERSE, 1)},
    {.name = "IFFT2D", .inputs = 1, TRANSFORMS(HR_FFT_INVERSE, 2)},
    {.name = "IFFT3D", .inputs = 1, TRANSFORMS(HR_FFT_INVERSE, 3)},
    {.name = "RFFT", .inputs = 2, TRANSFORMS(HR_FFT_FROM_REAL, 1)},
    {.name = "RFFT2D", .inputs = 2, TRANSFORMS(HR_FFT_FROM_REAL, 2)},
    {.name = "RFFT3D", .inputs = 2, TRANSFORMS(HR_FFT_FROM_REAL, 3)},
    {.name = "IRFFT", .inputs = 2, TRANSFORMS(HR_FFT_TO_REAL, 1)},
    {.name = "IRFFT2D", .inputs = 2, TRANSFORMS(HR_FFT_TO_REAL, 2)},
    {.name = "IRFFT3D", .inputs = 2, TRANSFORMS(HR_FFT_TO_REAL, 3)},
    {0},
};
