/* Mfcc: a power spectrum's magnitudes, summed in triangular bands on the mel scale, and then the
 * cosine transform of their logarithms. */
#include <math.h>

#include "common/base/macros.h"
#include "device/op.h"

#define LEAST_ENERGY 1e-12

typedef struct {
    double lowest, highest; /* in hertz */
    int64_t bands, coefficients;
    hr_tensor cosines; /* [bands, coefficients] */
} mfcc_state;

/* A frequency is shared by the band whose peak is below it and the next one. */
typedef struct {
    int64_t band_above;
    double share_below;
} mel_bin;

typedef struct {
    int64_t first, count; /* of the spectrum's bins that are used */
    hr_tensor bins;
    hr_tensor energies; /* of the bands, with one more at each end; then the coefficients */
} filterbank;

static void filterbank_clear(filterbank *bank) {
    hr_tensor_clear(&bank->bins);
    hr_tensor_clear(&bank->energies);
}

static hr_status prepare_mfcc(hr_op_setup *setup) {
    mfcc_state *state = setup->state;
    state->lowest = hr_attr_float(setup->node, "lower_frequency_limit", 20);
    state->highest = hr_attr_float(setup->node, "upper_frequency_limit", 4000);
    int64_t bands = state->bands = hr_attr_int(setup->node, "filterbank_channel_count", 40);
    int64_t count = state->coefficients = hr_attr_int(setup->node, "dct_coefficient_count", 13);
    HR_REQUIRE(state->lowest >= 0 && state->highest > state->lowest,
               "the frequencies cannot go from %g to %g", state->lowest, state->highest);
    HR_REQUIRE(count >= 1 && count <= bands, "%jd coefficients cannot come from %jd channels",
               count, bands);
    HR_TRY(
        hr_tensor_new(setup->options->memory, HR_FLOAT64, HR_SHAPE(bands, count), &state->cosines));
    double *cosines = hr_tensor_mutable(&state->cosines), norm = sqrt(2 / (double)bands);
    for (int64_t band = 0; band < bands; band++)
        for (int64_t i = 0; i < count; i++)
            *cosines++ = norm * cos((double)i * (M_PI / (double)bands) * ((double)band + 0.5));
    return HR_OK;
}

static void release_mfcc(void *state) {
    hr_tensor_clear(&((mfcc_state *)state)->cosines);
}

static double mel_of(double hertz) {
    return 1127 * log1p(hertz / 700);
}

static hr_status make_filterbank(const mfcc_state *state, hr_memory *memory, double hertz_per_bin,
                                 filterbank *bank) {
    bank->first = (int64_t)(1.5 + state->lowest / hertz_per_bin);
    bank->count = HR_MAX((int64_t)(state->highest / hertz_per_bin) + 1 - bank->first, 0);
    HR_TRY(hr_tensor_new(memory, HR_UINT64,
                         HR_SHAPE(bank->count, sizeof(mel_bin) / sizeof(uint64_t)), &bank->bins));
    HR_TRY(hr_tensor_new(memory, HR_FLOAT64, HR_SHAPE(state->bands + 2 + state->coefficients),
                         &bank->energies));
    double low = mel_of(state->lowest);
    double spacing = (mel_of(state->highest) - low) / (double)(state->bands + 1);
    mel_bin *bins = hr_tensor_mutable(&bank->bins);
    for (int64_t i = 0, band = 0; i < bank->count; i++) {
        double mel = mel_of((double)(bank->first + i) * hertz_per_bin);
        while (band < state->bands && low + spacing * (double)(band + 1) < mel)
            band++;
        double below = low + spacing * (double)band, above = low + spacing * (double)(band + 1);
        bins[i] = (mel_bin){band, (above - mel) / (above - below)};
    }
    return HR_OK;
}

static void describe_frame(const mfcc_state *state, filterbank *bank, const float *powers,
                           float *out) {
    const mel_bin *bins = hr_tensor_data(&bank->bins);
    memset(hr_tensor_mutable(&bank->energies), 0, hr_tensor_bytes(&bank->energies));
    double *energies = (double *)hr_tensor_mutable(&bank->energies) + 1;
    for (int64_t i = 0; i < bank->count; i++) {
        double magnitude = sqrt((double)powers[bank->first + i]);
        double below = magnitude * bins[i].share_below;
        energies[bins[i].band_above - 1] += below;
        energies[bins[i].band_above] += magnitude - below;
    }
    double *sums = energies + state->bands + 1;
    const double *cosines = hr_tensor_data(&state->cosines);
    for (int64_t band = 0; band < state->bands; band++, cosines += state->coefficients) {
        double level = log(HR_MAX(LEAST_ENERGY, energies[band]));
        for (int64_t i = 0; i < state->coefficients; i++)
            sums[i] += cosines[i] * level;
    }
    for (int64_t i = 0; i < state->coefficients; i++)
        out[i] = (float)sums[i];
}

static hr_status run_mfcc(hr_op_call *call) {
    const mfcc_state *state = call->state;
    const hr_tensor *spectrogram = call->inputs[0];
    const int64_t *dims = spectrogram->shape.dims;
    int64_t rate;
    HR_TRY(hr_tensor_expect(spectrogram, "spectrogram", HR_FLOAT32, 3));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "sample_rate", &rate));
    HR_REQUIRE(rate > 0, "sample_rate cannot be %jd", rate);
    HR_REQUIRE(dims[2] >= 2, "the spectrogram must have at least 2 bins, not %jd", dims[2]);
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, HR_SHAPE(dims[0], dims[1], state->coefficients)));
    float *out = hr_tensor_mutable(&call->outputs[0]);
    double hertz_per_bin = 0.5 * (double)rate / (double)(dims[2] - 1);
    /* As in TensorFlow, bands that reach past the spectrum give zeroes, and no error. */
    if (spectrogram->count == 0 || state->highest / hertz_per_bin >= (double)dims[2]) {
        memset(out, 0, hr_tensor_bytes(&call->outputs[0]));
        return HR_OK;
    }
    HR_SCOPED(filterbank) bank = {0};
    HR_TRY(make_filterbank(state, call->context->memory, hertz_per_bin, &bank));
    const float *powers = hr_tensor_data(spectrogram);
    for (int64_t frame = 0; frame < dims[0] * dims[1]; frame++) {
        HR_TRY(hr_run_check(call->context));
        describe_frame(state, &bank, powers + frame * dims[2], out + frame * state->coefficients);
    }
    return HR_OK;
}

const hr_op_def hr_audio_mfcc_ops[] = {
    {.name = "Mfcc",
     .inputs = 2,
     .state_size = sizeof(mfcc_state),
     .prepare = prepare_mfcc,
     .run = run_mfcc,
     .release = release_mfcc},
    {0},
};
