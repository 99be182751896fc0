/* WAV files of 16-bit PCM, the only kind that TensorFlow reads. */
#include <math.h>

#include "common/base/macros.h"
#include "device/op.h"

#define PCM 1
#define FULL_SCALE 32768.0F

typedef struct {
    char name[4];
    uint32_t size;
} chunk_header;

typedef struct {
    uint16_t encoding, channels;
    uint32_t rate, bytes_per_second;
    uint16_t frame_size, bits;
} format_chunk;

typedef struct {
    chunk_header riff;
    char kind[4];
    chunk_header format_header;
    format_chunk format;
    chunk_header data;
} file_header;

typedef struct {
    int64_t frames, channels; /* or -1 for the file's own */
} decode_state;

static bool is_named(const chunk_header *chunk, const char *name) {
    return memcmp(chunk->name, name, sizeof chunk->name) == 0;
}

static void skip(hr_string *unread, size_t size) {
    size = HR_MIN(size, unread->size);
    *unread = (hr_string){unread->data + size, unread->size - size};
}

static hr_status take(hr_string *unread, size_t size, void *out) {
    HR_REQUIRE(size <= unread->size, "the WAV file is cut short");
    memcpy(out, unread->data, size);
    skip(unread, size);
    return HR_OK;
}

static bool may_precede_format(const chunk_header *chunk) {
    static const char *const names[] = {"JUNK", "bext", "iXML", "qlty",
                                        "mext", "levl", "link", "axml"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        if (is_named(chunk, names[i]))
            return true;
    return false;
}

static hr_status read_format(hr_string *unread, format_chunk *format) {
    chunk_header chunk;
    char kind[4];
    HR_TRY(take(unread, sizeof chunk, &chunk));
    HR_TRY(take(unread, sizeof kind, kind));
    HR_REQUIRE(is_named(&chunk, "RIFF") && memcmp(kind, "WAVE", sizeof kind) == 0,
               "this is no WAV file: it does not start with RIFF and WAVE");
    HR_TRY(take(unread, sizeof chunk, &chunk));
    while (may_precede_format(&chunk)) {
        skip(unread, chunk.size);
        HR_TRY(take(unread, sizeof chunk, &chunk));
    }
    HR_REQUIRE(is_named(&chunk, "fmt "), "the WAV file has another chunk where its format belongs");
    HR_REQUIRE(chunk.size == sizeof *format || chunk.size == sizeof *format + 2,
               "the WAV file's format has %u bytes, not 16 or 18", chunk.size);
    HR_TRY(take(unread, sizeof *format, format));
    skip(unread, chunk.size - sizeof *format);
    HR_REQUIRE(format->encoding == PCM && format->bits == 16,
               "the WAV file has %u-bit samples in encoding %u, where 16-bit PCM is needed",
               format->bits, format->encoding);
    HR_REQUIRE(format->channels > 0 && format->frame_size == 2 * format->channels &&
                   format->bytes_per_second == (uint64_t)format->frame_size * format->rate,
               "the WAV file's format does not add up: %u channels at %u Hz, in %u bytes a frame "
               "and %u a second",
               format->channels, format->rate, format->frame_size, format->bytes_per_second);
    return HR_OK;
}

/* Gives whole frames. As in TensorFlow, no byte of padding is expected after a chunk. */
static hr_status find_samples(hr_string unread, size_t frame_size, hr_string *samples) {
    *samples = (hr_string){0};
    while (unread.size > 0) {
        chunk_header chunk;
        HR_TRY(take(&unread, sizeof chunk, &chunk));
        HR_REQUIRE(chunk.size <= INT32_MAX, "the WAV file has a chunk of %u bytes", chunk.size);
        size_t size = chunk.size;
        if (is_named(&chunk, "data")) {
            size -= size % frame_size;
            HR_REQUIRE(!samples->data, "the WAV file has more than one data chunk");
            HR_REQUIRE(size <= unread.size, "the WAV file ends after %zu of %zu bytes of samples",
                       unread.size, size);
            *samples = (hr_string){unread.data, size};
        }
        skip(&unread, size);
    }
    HR_REQUIRE(samples->data, "the WAV file has no data chunk");
    return HR_OK;
}

static hr_status prepare_decode(hr_op_setup *setup) {
    decode_state *state = setup->state;
    state->frames = hr_attr_int(setup->node, "desired_samples", -1);
    state->channels = hr_attr_int(setup->node, "desired_channels", -1);
    HR_REQUIRE(state->frames >= -1 && state->channels >= -1,
               "desired_samples and desired_channels cannot be %jd and %jd", state->frames,
               state->channels);
    return HR_OK;
}

static inline float sample_at(const char *samples, int64_t index) {
    int16_t sample;
    memcpy(&sample, samples + 2 * index, sizeof sample);
    return (float)sample * (1 / FULL_SCALE);
}

/* Missing frames are silent, and missing channels repeat the last. */
static hr_status run_decode(hr_op_call *call) {
    const decode_state *state = call->state;
    hr_string file, samples;
    format_chunk format;
    HR_TRY(hr_tensor_get_string(call->inputs[0], "contents", &file));
    HR_TRY(read_format(&file, &format));
    HR_TRY(find_samples(file, format.frame_size, &samples));
    int64_t stored = (int64_t)(samples.size / format.frame_size), own = format.channels;
    int64_t frames = state->frames < 0 ? stored : state->frames, heard = HR_MIN(frames, stored);
    int64_t channels = state->channels < 0 ? own : state->channels;
    HR_TRY(hr_op_allocate(call, 0, HR_FLOAT32, HR_SHAPE(frames, channels)));
    float *restrict out = hr_tensor_mutable(&call->outputs[0]);
    if (channels == own)
        for (int64_t i = 0; i < heard * channels; i++)
            out[i] = sample_at(samples.data, i);
    else
        for (int64_t channel = 0; heard > 0 && channel < channels; channel++)
            for (int64_t i = 0; i < heard; i++)
                out[i * channels + channel] =
                    sample_at(samples.data, i * own + HR_MIN(channel, own - 1));
    memset(out + heard * channels, 0, (size_t)((frames - heard) * channels) * sizeof *out);
    call->outputs[1] = hr_tensor_scalar(HR_INT32, &format.rate);
    return HR_OK;
}

static int16_t quantise(float sample) {
    float level = roundf(sample * FULL_SCALE);
    return (int16_t)(isnan(level) ? 0 : HR_CLAMP(level, INT16_MIN, INT16_MAX));
}

static hr_status run_encode(hr_op_call *call) {
    const hr_tensor *audio = call->inputs[0];
    int64_t rate;
    HR_TRY(hr_tensor_expect(audio, "audio", HR_FLOAT32, 2));
    HR_TRY(hr_tensor_get_int(call->inputs[1], "sample_rate", &rate));
    int64_t channels = audio->shape.dims[1];
    size_t data_size = (size_t)audio->count * sizeof(int16_t),
           size = sizeof(file_header) + data_size;
    HR_REQUIRE(rate > 0 && rate <= UINT32_MAX, "sample_rate cannot be %jd", rate);
    HR_REQUIRE(channels > 0 && channels <= UINT16_MAX && size <= UINT32_MAX,
               "a WAV file cannot hold audio of shape %s", hr_shape_text(&audio->shape).chars);
    file_header header = {
        .riff = {"RIFF", (uint32_t)(size - sizeof(chunk_header))},
        .kind = "WAVE",
        .format_header = {"fmt ", sizeof(format_chunk)},
        .format = {PCM, (uint16_t)channels, (uint32_t)rate, (uint32_t)(rate * channels * 2),
                   (uint16_t)(channels * 2), 16},
        .data = {"data", (uint32_t)data_size},
    };
    char *out;
    HR_TRY(hr_op_allocate(call, 0, HR_STRING, HR_SCALAR));
    HR_TRY(hr_tensor_new_string(&call->outputs[0], 0, size, &out));
    out = mempcpy(out, &header, sizeof header);
    const float *samples = hr_tensor_data(audio);
    for (int64_t i = 0; i < audio->count; i++)
        out = mempcpy(out, &(int16_t){quantise(samples[i])}, sizeof(int16_t));
    return HR_OK;
}

const hr_op_def hr_audio_wav_ops[] = {
    {.name = "DecodeWav",
     .inputs = 1,
     .outputs = "audio sample_rate",
     .state_size = sizeof(decode_state),
     .prepare = prepare_decode,
     .run = run_decode},
    {.name = "EncodeWav", .inputs = 2, .run = run_encode},
    {0},
};
