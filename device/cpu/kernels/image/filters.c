#include "device/cpu/kernels/image/filters.h"

#include <float.h>
#include <math.h>
#include <strings.h>

#include "common/base/macros.h"

/* TensorFlow rounds a bicubic position to this fraction of a pixel. */
#define BICUBIC_STEPS 1024

/* False, and nothing is changed, if the weights add up to about 0. */
static bool normalise(hr_filter_tap *taps, size_t count) {
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += taps[i].weight;
    if (!(fabsf(sum) >= 1000 * FLT_MIN))
        return false;
    for (size_t i = 0; i < count; i++)
        taps[i].weight *= 1 / sum;
    return true;
}

/* Cubic convolution (Keys, 1981), whose slope at a distance of 1 is `a`. */
static float cubic(double a, float distance, bool far) {
    double x = distance;
    return (float)(far ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
                       : ((a + 2) * x - (a + 3)) * x * x + 1);
}

/* With half-pixel centres, what lies past an edge has no weight. Without, the edge is repeated. */
hr_status hr_bicubic_filter(hr_memory *memory, const hr_resize_axis *axis, hr_filter *out,
                            hr_block **storage) {
    HR_TRY(hr_filter_new(memory, axis->size, 4, -0.0F, out, storage));
    double slope = axis->half_pixel_centers ? -0.5 : -0.75;
    for (int64_t index = 0; index < axis->size; index++) {
        float position = hr_resize_position(axis, index), whole = floorf(position);
        float fraction = rintf((position - whole) * BICUBIC_STEPS) / BICUBIC_STEPS;
        hr_filter_tap *taps = out->taps + 4 * index;
        for (int i = 0; i < 4; i++) {
            int64_t wanted = (int64_t)whole + i - 1;
            int64_t source = HR_CLAMP(wanted, 0, axis->source_size - 1);
            float weight = cubic(slope, fabsf((float)(i - 1) - fraction), i == 0 || i == 3);
            bool dropped = axis->half_pixel_centers && source != wanted;
            taps[i] = (hr_filter_tap){(int32_t)source, dropped ? 0 : weight};
        }
        if (axis->half_pixel_centers)
            normalise(taps, 4);
        out->counts[index] = 4;
    }
    return HR_OK;
}

static float edge_at(const hr_resize_axis *axis, int64_t index) {
    return (float)index * axis->scale;
}

static int64_t count_covered(const hr_resize_axis *axis, int64_t index) {
    return (int64_t)ceilf(edge_at(axis, index + 1)) - (int64_t)edge_at(axis, index);
}

hr_status hr_area_filter(hr_memory *memory, const hr_resize_axis *axis, hr_filter *out,
                         hr_block **storage) {
    int64_t span = 0;
    for (int64_t index = 0; index < axis->size; index++)
        span = HR_MAX(span, count_covered(axis, index));
    HR_TRY(hr_filter_new(memory, axis->size, span, 0, out, storage));
    for (int64_t index = 0; index < axis->size; index++) {
        float begin = edge_at(axis, index), end = edge_at(axis, index + 1);
        int64_t count = count_covered(axis, index);
        for (int64_t i = 0, source = (int64_t)begin; i < count; i++, source++) {
            float near = (float)source, far = (float)(source + 1);
            float covered = near < begin ? (far > end ? axis->scale : far - begin)
                                         : (far > end ? end - near : 1);
            out->taps[index * span + i] =
                (hr_filter_tap){(int32_t)HR_MIN(source, axis->source_size - 1), covered};
        }
        out->counts[index] = (size_t)count;
    }
    return HR_OK;
}

static float lanczos(float x, float radius) {
    const float pi = (float)M_PI;
    if (x > radius)
        return 0;
    return x <= 1e-3 ? 1 : radius * sinf(pi * x) * sinf(pi * x / radius) / (pi * pi * x * x);
}

static float gaussian(float x, float radius) {
    double sigma = radius / 3;
    return x >= radius ? 0 : (float)exp(-x * x / (2 * sigma * sigma));
}

static float box(float x, HR_UNUSED float radius) {
    return x < 0.5F ? 1 : x == 0.5F ? 0.5F : 0;
}

static float triangle(float x, float radius) {
    return x < radius ? 1 - x : 0;
}

static float keys_cubic(float x, float radius) {
    if (x >= radius)
        return 0;
    return x >= 1 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : (1.5F * x - 2.5F) * x * x + 1;
}

/* Mitchell and Netravali (1988), with B = C = 1/3. */
static float mitchell_cubic(float x, float radius) {
    if (x >= radius)
        return 0;
    return x >= 1 ? ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9
                  : (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
}

const hr_sampling_kernel *hr_sampling_kernel_named(hr_string name) {
    static const hr_sampling_kernel kernels[] = {
        {"lanczos1", 1, lanczos},     {"lanczos3", 3, lanczos},
        {"lanczos5", 5, lanczos},     {"box", 1, box},
        {"gaussian", 1.5F, gaussian}, {"triangle", 1, triangle},
        {"keyscubic", 2, keys_cubic}, {"mitchellcubic", 2, mitchell_cubic},
    };
    for (size_t i = 0; i < HR_COUNT_OF(kernels); i++)
        if (name.size == strlen(kernels[i].name) &&
            strncasecmp(name.data, kernels[i].name, name.size) == 0)
            return &kernels[i];
    return NULL;
}

static int64_t within_source(const hr_sampled_axis *axis, float position) {
    return (int64_t)fmin(fmax(position, 0), (double)(axis->source_size - 1));
}

/* Writes a whole span of taps, as far as the source goes, and returns how many are needed. */
static size_t weigh_around(const hr_sampled_axis *axis, float centre, float stretch, int64_t span,
                           hr_filter_tap *taps) {
    const hr_sampling_kernel *kernel = axis->kernel;
    int64_t first = 0, count = 0;
    if (centre >= 0 && centre <= (float)axis->source_size) {
        float reach = kernel->radius * stretch;
        first = within_source(axis, ceilf(centre - reach - 0.5F));
        count = within_source(axis, floorf(centre + reach - 0.5F)) + 1 - first;
        count = HR_CLAMP(count, 0, span);
    }
    for (int64_t i = 0; i < count; i++) {
        float distance = ((float)(first + i) + 0.5F - centre) * (1 / stretch);
        taps[i] =
            (hr_filter_tap){(int32_t)(first + i), kernel->weigh(fabsf(distance), kernel->radius)};
    }
    if (!normalise(taps, (size_t)count))
        count = 0;
    for (; !axis->finite && count < HR_MIN(span, axis->source_size - first); count++)
        taps[count] = (hr_filter_tap){(int32_t)(first + count), 0};
    return (size_t)count;
}

hr_status hr_sampling_filter(hr_memory *memory, const hr_sampled_axis *axis, hr_filter *out,
                             hr_block **storage) {
    float step = 1 / axis->scale, origin = -step * axis->shift;
    float stretch = axis->antialias ? HR_MAX(step, 1) : 1;
    int64_t span =
        (int64_t)fmin(2.0 * ceilf(axis->kernel->radius * stretch) + 1, (double)axis->source_size);
    HR_TRY(hr_filter_new(memory, axis->size, span, 0, out, storage));
    for (int64_t index = 0; index < axis->size; index++)
        out->counts[index] = weigh_around(axis, ((float)index + 0.5F) * step + origin, stretch,
                                          span, out->taps + index * span);
    return HR_OK;
}
