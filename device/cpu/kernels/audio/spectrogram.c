/* AudioSpectrogram: the magnitudes of Hann-windowed frames, in float64 until the last step. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/audio/fft.h"

#define FRAMES_AT_ONCE 8

typedef struct {
    hr_fft fft;
    hr_tensor window;
    int64_t stride;
    int64_t length; /* of the transform: the window's, rounded up to a power of two */
    bool squared;
} spectrogram_state;

static hr_status prepare_spectrogram(hr_op_setup *setup) {
    spectrogram_state *state = setup->state;
    hr_fft_init(&state->fft, hr_simd_detect());
    int64_t size = hr_attr_int(setup->node, "window_size", 0);
    state->stride = hr_attr_int(setup->node, "stride", 0);
    state->squared = hr_attr_bool(setup->node, "magnitude_squared", false);
    HR_REQUIRE(size > 1 && size <= INT32_MAX, "window_size cannot be %jd", size);
    HR_REQUIRE(state->stride > 0, "stride cannot be %jd", state->stride);
    state->length = INT64_C(1) << (64 - __builtin_clzll((uint64_t)size - 1));
    HR_TRY(hr_tensor_new(setup->options->memory, HR_FLOAT64, HR_SHAPE(size), &state->window));
    double *window = hr_tensor_mutable(&state->window);
    for (int64_t i = 0; i < size; i++)
        window[i] = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)size);
    return HR_OK;
}

static void release_spectrogram(void *pointer) {
    spectrogram_state *state = pointer;
    hr_fft_clear(&state->fft);
    hr_tensor_clear(&state->window);
}

/* Does `count` frames of one channel, the first at `samples`. Each is transformed in its own row of
 * `scratch`. */
static hr_status measure_frames(hr_op_call *call, const float *samples, int64_t count,
                                double *scratch, float *out) {
    spectrogram_state *state = call->state;
    const double *window = hr_tensor_data(&state->window);
    int64_t channels = call->inputs[0]->shape.dims[1], size = state->window.count;
    int64_t bins = state->length / 2 + 1;
    for (int64_t frame = 0; frame < count; frame++) {
        const float *from = samples + frame * state->stride * channels;
        double *row = scratch + frame * 2 * bins;
        for (int64_t i = 0; i < size; i++)
            row[i] = from[i * channels] * window[i];
        memset(row + size, 0, (size_t)(state->length - size) * sizeof *row);
    }
    hr_fft_lines lines = {.kind = HR_FFT_FROM_REAL,
                          .doubles = true,
                          .length = (size_t)state->length,
                          .count = (size_t)count,
                          .in = scratch,
                          .out = scratch,
                          .in_line = 2 * (size_t)bins,
                          .out_line = (size_t)bins,
                          .step = 1};
    HR_TRY(hr_fft_run(&state->fft, call->context, &lines));
    for (int64_t i = 0; i < count * bins; i++)
        out[i] = (float)(scratch[2 * i] * scratch[2 * i] + scratch[2 * i + 1] * scratch[2 * i + 1]);
    if (!state->squared)
        for (int64_t i = 0; i < count * bins; i++)
            out[i] = sqrtf(out[i]);
    return HR_OK;
}

static hr_status run_spectrogram(hr_op_call *call) {
    const spectrogram_state *state = call->state;
    const hr_tensor *input = call->inputs[0];
    HR_TRY(hr_tensor_expect(input, "input", HR_FLOAT32, 2));
    int64_t spare = input->shape.dims[0] - state->window.count, channels = input->shape.dims[1];
    int64_t frames = spare < 0 ? 0 : 1 + spare / state->stride, bins = state->length / 2 + 1;
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, HR_SHAPE(channels, frames, bins)));
    if (call->outputs[0].count == 0)
        return HR_OK;
    HR_SCOPED(hr_tensor) scratch = {0};
    HR_TRY(hr_tensor_new(call->context->memory, HR_COMPLEX128,
                         HR_SHAPE(HR_MIN(frames, FRAMES_AT_ONCE), bins), &scratch));
    const float *samples = hr_tensor_data(input);
    float *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t frame = 0; frame < frames; frame += FRAMES_AT_ONCE)
            HR_TRY(measure_frames(call, samples + frame * state->stride * channels + channel,
                                  HR_MIN(frames - frame, FRAMES_AT_ONCE),
                                  hr_tensor_mutable(&scratch),
                                  out + (channel * frames + frame) * bins));
    return HR_OK;
}

const hr_op_def hr_audio_spectrogram_ops[] = {
    {.name = "AudioSpectrogram",
     .inputs = 1,
     .state_size = sizeof(spectrogram_state),
     .prepare = prepare_spectrogram,
     .run = run_spectrogram,
     .release = release_spectrogram},
    {0},
};
