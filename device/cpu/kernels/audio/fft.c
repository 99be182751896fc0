/* Plans, and the choice of a variant. */
#include <math.h>

#include "common/base/macros.h"
#include "device/cpu/kernels/audio/fft_plan.h"

/* Keeps the arithmetic on a plan's sizes far from overflow. */
#define LENGTH_LIMIT ((size_t)1 << 32)

/* The least number from `size` on that has no prime factor above 5. */
static size_t next_smooth(size_t size) {
    size_t best = SIZE_MAX;
    for (size_t fives = 1; fives < 2 * size; fives *= 5) {
        for (size_t odd = fives; odd < 2 * size; odd *= 3) {
            size_t candidate = odd;
            while (candidate < size)
                candidate *= 2;
            best = HR_MIN(best, candidate);
        }
    }
    return best;
}

static hr_fft_factor root_of_unity(size_t index, size_t count) {
    double angle = -2 * M_PI * (double)index / (double)count;
    return (hr_fft_factor){cos(angle), sin(angle)};
}

static hr_status new_scratch(hr_memory *memory, const hr_fft_plan *plan, size_t vector_size,
                             hr_block **out) {
    return hr_block_new(memory, 4 * (plan->padded + 1) * vector_size, out);
}

static hr_status plan_convolution(hr_memory *memory, hr_fft_plan *plan) {
    size_t size = plan->size, padded = plan->padded;
    memset(plan->response, 0, padded * sizeof *plan->response);
    for (size_t i = 0; i < size; i++) {
        hr_fft_factor chirp = plan->chirp[i] = root_of_unity(i * i % (2 * size), 2 * size);
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): `padded` is above `size` */
        plan->response[i] = plan->response[(padded - i) % padded] =
            (hr_fft_factor){chirp.re / (double)padded, -chirp.im / (double)padded};
    }
    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(new_scratch(memory, plan, sizeof(double), &scratch));
    hr_fft_plan direct = {.length = padded, .size = padded, .padded = padded, .roots = plan->roots};
    hr_fft_lines line = {.count = 1, .in = plan->response, .out = plan->response, .step = 1};
    hr_fft_plain_doubles.run(&direct, &line, 0, scratch->data);
    return HR_OK;
}

/* The block holds a plan, and then its tables. */
static hr_status new_plan(hr_memory *memory, size_t length, bool halved, hr_block **out) {
    HR_REQUIRE(length < LENGTH_LIMIT, "a transform of length %zu is too long", length);
    size_t size = halved ? length / 2 : length;
    bool direct = next_smooth(size) == size;
    size_t padded = direct ? size : next_smooth(2 * size - 1);
    size_t halving = halved ? size + 1 : 0,
           factors = padded + halving + (direct ? 0 : size + padded);
    HR_AUTO(hr_block) *block = NULL;
    HR_TRY(hr_block_new(memory, sizeof(hr_fft_plan) + factors * sizeof(hr_fft_factor), &block));

    hr_fft_plan *plan = (void *)block->data;
    *plan = (hr_fft_plan){.length = length, .halved = halved, .size = size, .padded = padded};
    plan->roots = (void *)(plan + 1);
    plan->halving = plan->roots + padded;
    for (size_t i = 0; i < padded; i++)
        plan->roots[i] = root_of_unity(i, padded);
    for (size_t i = 0; i < halving; i++)
        plan->halving[i] = root_of_unity(i, length);
    if (!direct) {
        plan->chirp = plan->halving + halving;
        plan->response = plan->chirp + size;
        HR_TRY(plan_convolution(memory, plan));
    }
    *out = HR_MOVE(block);
    return HR_OK;
}

static const hr_fft_plan *plan_in(const hr_block *block) {
    return (const void *)block->data;
}

/* A new reference, or NULL. */
static hr_block *find_plan(hr_fft *fft, size_t length, bool halved) {
    HR_LOCK(&fft->lock);
    for (size_t i = 0; i < HR_FFT_CACHED_PLANS && fft->plans[i]; i++)
        if (plan_in(fft->plans[i])->length == length && plan_in(fft->plans[i])->halved == halved)
            return hr_block_cast(hr_object_ref(&fft->plans[i]->object));
    return NULL;
}

static void keep_plan(hr_fft *fft, hr_block *plan) {
    HR_LOCK(&fft->lock);
    hr_block_unref(fft->plans[fft->oldest]);
    fft->plans[fft->oldest] = hr_block_cast(hr_object_ref(&plan->object));
    fft->oldest = (fft->oldest + 1) % HR_FFT_CACHED_PLANS;
}

void hr_fft_init(hr_fft *fft, hr_simd_level simd) {
    *fft = (hr_fft){.simd = simd, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void hr_fft_clear(hr_fft *fft) {
    for (size_t i = 0; i < HR_FFT_CACHED_PLANS; i++)
        hr_block_unref(HR_MOVE(fft->plans[i]));
}

static const hr_fft_variant *variant_for(HR_UNUSED hr_simd_level simd, const hr_fft_lines *lines) {
#ifdef __x86_64__
    if (simd >= HR_SIMD_AVX2 && lines->count > 2)
        return lines->doubles ? &hr_fft_avx2_doubles : &hr_fft_avx2_floats;
#endif
    return lines->doubles ? &hr_fft_plain_doubles : &hr_fft_plain_floats;
}

hr_status hr_fft_run(hr_fft *fft, const hr_run_context *context, const hr_fft_lines *lines) {
    bool real = lines->kind == HR_FFT_FROM_REAL || lines->kind == HR_FFT_TO_REAL;
    bool halved = real && lines->length % 2 == 0;
    HR_AUTO(hr_block) *plan = find_plan(fft, lines->length, halved);
    if (!plan) {
        HR_TRY(new_plan(context->memory, lines->length, halved, &plan));
        keep_plan(fft, plan);
    }
    const hr_fft_variant *variant = variant_for(fft->simd, lines);
    size_t vector_size = variant->lanes * (lines->doubles ? sizeof(double) : sizeof(float));
    HR_AUTO(hr_block) *scratch = NULL;
    HR_TRY(new_scratch(context->memory, plan_in(plan), vector_size, &scratch));
    for (size_t first = 0; first < lines->count; first += variant->lanes) {
        HR_TRY(hr_run_check(context));
        variant->run(plan_in(plan), lines, first, scratch->data);
    }
    return HR_OK;
}
