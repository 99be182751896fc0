/* Defines VARIANT, which transforms a line in each lane of a VECTOR of REAL. Define these three and
 * NAME(name) before each inclusion. */
#include "common/base/macros.h"
#include "device/cpu/kernels/audio/fft_plan.h"

#define C NAME(complex)

typedef struct {
    VECTOR re, im;
} C;

enum {
    NAME(LANES) = sizeof(C) / (2 * sizeof(REAL))
};

static inline C NAME(add)(C a, C b) {
    return (C){a.re + b.re, a.im + b.im};
}

static inline C NAME(subtract)(C a, C b) {
    return (C){a.re - b.re, a.im - b.im};
}

static inline C NAME(scale)(C a, double factor) {
    return (C){a.re * (REAL)factor, a.im * (REAL)factor};
}

static inline C NAME(conjugate)(C a) {
    return (C){a.re, -a.im};
}

/* Times -i. */
static inline C NAME(turn)(C a) {
    return (C){a.im, -a.re};
}

static inline C NAME(multiply)(C a, hr_fft_factor factor) {
    REAL re = (REAL)factor.re, im = (REAL)factor.im;
    return (C){a.re * re - a.im * im, a.re * im + a.im * re};
}

/* a[low] and a[high] become even - i * odd and even + i * odd. */
static inline void NAME(cross)(C *a, size_t low, size_t high, C even, C odd) {
    a[low] = NAME(add)(even, NAME(turn)(odd));
    a[high] = NAME(subtract)(even, NAME(turn)(odd));
}

/* The transform of 2, 3, 4 or 5 numbers, in place. */
static inline __attribute__((always_inline)) void NAME(butterfly)(size_t radix, C *a) {
    if (radix == 2) {
        C sum = NAME(add)(a[0], a[1]);
        a[1] = NAME(subtract)(a[0], a[1]);
        a[0] = sum;
        return;
    }
    C sum = NAME(add)(a[1], a[radix - 1]), gap = NAME(subtract)(a[1], a[radix - 1]);
    if (radix == 3) {
        const double sin_120 = 0.86602540378443865;
        NAME(cross)(a, 1, 2, NAME(add)(a[0], NAME(scale)(sum, -0.5)), NAME(scale)(gap, sin_120));
        a[0] = NAME(add)(a[0], sum);
    } else if (radix == 4) {
        C even = NAME(add)(a[0], a[2]);
        NAME(cross)(a, 1, 3, NAME(subtract)(a[0], a[2]), gap);
        a[0] = NAME(add)(even, sum);
        a[2] = NAME(subtract)(even, sum);
    } else {
        const double cos_72 = 0.30901699437494742, cos_144 = -0.80901699437494742;
        const double sin_72 = 0.95105651629515357, sin_144 = 0.58778525229247313;
        C inner_sum = NAME(add)(a[2], a[3]), inner_gap = NAME(subtract)(a[2], a[3]);
        C first = NAME(add)(NAME(scale)(sum, cos_72), NAME(scale)(inner_sum, cos_144));
        C second = NAME(add)(NAME(scale)(sum, cos_144), NAME(scale)(inner_sum, cos_72));
        C first_odd = NAME(add)(NAME(scale)(gap, sin_72), NAME(scale)(inner_gap, sin_144));
        C second_odd = NAME(add)(NAME(scale)(gap, sin_144), NAME(scale)(inner_gap, -sin_72));
        NAME(cross)(a, 1, 4, NAME(add)(a[0], first), first_odd);
        NAME(cross)(a, 2, 3, NAME(add)(a[0], second), second_odd);
        a[0] = NAME(add)(a[0], NAME(add)(sum, inner_sum));
    }
}

/* Splits each of `parts` interleaved transforms into `radix` shorter ones. */
static inline __attribute__((always_inline)) void NAME(split)(const hr_fft_plan *plan, size_t radix,
                                                              size_t parts, const C *restrict from,
                                                              C *restrict to) {
    const size_t stride = plan->padded / radix;
    for (size_t at = 0; at < stride; at += parts) {
        hr_fft_factor roots[5];
        for (size_t k = 1; k < radix; k++)
            roots[k] = plan->roots[at * k];
        for (size_t part = 0; part < parts; part++) {
            C a[5];
            for (size_t k = 0; k < radix; k++)
                a[k] = from[at + part + k * stride];
            NAME(butterfly)(radix, a);
            for (size_t k = 0; k < radix; k++)
                to[at * radix + part + k * parts] = k && at ? NAME(multiply)(a[k], roots[k]) : a[k];
        }
    }
}

/* The numbers being transformed, and as much room again. A pass goes from one to the other. */
typedef struct {
    C *data, *spare;
} NAME(buffers);

static inline void NAME(swap)(NAME(buffers) * buffers) {
    *buffers = (NAME(buffers)){buffers->spare, buffers->data};
}

/* Stockham's order of passes, which leaves the result sorted. */
static void NAME(run_passes)(const hr_fft_plan *plan, NAME(buffers) * buffers) {
    for (size_t parts = 1, radix; parts < plan->padded; parts *= radix) {
        size_t left = plan->padded / parts;
        radix = left % 4 == 0 ? 4 : left % 2 == 0 ? 2 : left % 3 == 0 ? 3 : 5;
        if (radix == 4)
            NAME(split)(plan, 4, parts, buffers->data, buffers->spare);
        else if (radix == 2)
            NAME(split)(plan, 2, parts, buffers->data, buffers->spare);
        else if (radix == 3)
            NAME(split)(plan, 3, parts, buffers->data, buffers->spare);
        else
            NAME(split)(plan, 5, parts, buffers->data, buffers->spare);
        NAME(swap)(buffers);
    }
}

/* The forward transform of `size` numbers. An inverse is one between two conjugations. */
static void NAME(transform)(const hr_fft_plan *plan, NAME(buffers) * buffers) {
    if (!plan->chirp) {
        NAME(run_passes)(plan, buffers);
        return;
    }
    for (size_t i = 0; i < plan->padded; i++)
        buffers->data[i] =
            i < plan->size ? NAME(multiply)(buffers->data[i], plan->chirp[i]) : (C){0};
    NAME(run_passes)(plan, buffers);
    for (size_t i = 0; i < plan->padded; i++)
        buffers->data[i] = NAME(conjugate)(NAME(multiply)(buffers->data[i], plan->response[i]));
    NAME(run_passes)(plan, buffers);
    for (size_t i = 0; i < plan->size; i++)
        buffers->data[i] = NAME(multiply)(NAME(conjugate)(buffers->data[i]), plan->chirp[i]);
}

/* Makes the size + 1 frequencies of a real line from those of its pairs, times 2. Given their
 * conjugates, it goes the other way. */
static void NAME(untangle)(const hr_fft_plan *plan, size_t count, NAME(buffers) * buffers) {
    for (size_t k = 0; k < count; k++) {
        C own = buffers->data[k], mirror = NAME(conjugate)(buffers->data[plan->size - k]);
        C odd = NAME(turn)(NAME(multiply)(NAME(subtract)(own, mirror), plan->halving[k]));
        buffers->spare[k] = NAME(add)(NAME(add)(own, mirror), odd);
    }
    NAME(swap)(buffers);
}

/* Some of the numbers in each line. */
typedef struct {
    size_t count;
    size_t parts;      /* 1 if they are real, else 2 */
    size_t line, step; /* in REALs */
} NAME(layout);

/* Lanes that have no line of their own repeat the last. */
static void NAME(gather)(const REAL *in, size_t lines, NAME(layout) layout, C *data) {
    const REAL *starts[NAME(LANES)];
    for (size_t lane = 0; lane < NAME(LANES); lane++)
        starts[lane] = in + HR_MIN(lane, lines - 1) * layout.line;
    for (size_t i = 0; i < layout.count; i++) {
        REAL re[NAME(LANES)], im[NAME(LANES)];
        for (size_t lane = 0; lane < NAME(LANES); lane++) {
            re[lane] = starts[lane][i * layout.step];
            im[lane] = layout.parts == 2 ? starts[lane][i * layout.step + 1] : 0;
        }
        C gathered;
        memcpy(&gathered.re, re, sizeof re);
        memcpy(&gathered.im, im, sizeof im);
        data[i] = gathered;
    }
}

static void NAME(scatter)(const C *data, size_t lines, NAME(layout) layout, REAL *out) {
    for (size_t lane = 0; lane < lines; lane++, out += layout.line) {
        for (size_t i = 0; i < layout.count; i++) {
            out[i * layout.step] = ((const REAL *)&data[i].re)[lane];
            if (layout.parts == 2)
                out[i * layout.step + 1] = ((const REAL *)&data[i].im)[lane];
        }
    }
}

/* The lowest and the highest frequency of a real line are real. */
static void NAME(make_ends_real)(const hr_fft_plan *plan, C *data) {
    data[0].im = (VECTOR){0};
    if (plan->halved)
        data[plan->size].im = (VECTOR){0};
}

static void NAME(from_real)(const hr_fft_plan *plan, NAME(buffers) * buffers) {
    NAME(transform)(plan, buffers);
    if (plan->halved) {
        for (size_t k = 0; k < plan->size; k++)
            buffers->data[k] = NAME(scale)(buffers->data[k], 0.5);
        buffers->data[plan->size] = buffers->data[0];
        NAME(untangle)(plan, plan->size + 1, buffers);
    }
    NAME(make_ends_real)(plan, buffers->data);
}

static void NAME(invert)(const hr_fft_plan *plan, bool real, NAME(buffers) * buffers) {
    C *data = buffers->data;
    size_t given = real ? plan->length / 2 + 1 : plan->size;
    if (real)
        NAME(make_ends_real)(plan, data);
    for (size_t k = given; k < plan->size; k++)
        data[k] = data[plan->size - k];
    for (size_t k = 0; k < given; k++)
        data[k] = NAME(conjugate)(data[k]);
    if (plan->halved)
        NAME(untangle)(plan, plan->size, buffers);
    NAME(transform)(plan, buffers);
    for (size_t i = 0; i < plan->size; i++)
        buffers->data[i] = NAME(scale)(NAME(conjugate)(buffers->data[i]), 1 / (double)plan->length);
}

static void NAME(run)(const hr_fft_plan *plan, const hr_fft_lines *lines, size_t first,
                      void *scratch) {
    NAME(buffers) buffers = {scratch, (C *)scratch + plan->padded + 1};
    NAME(layout) in = {plan->size, 2, 2 * lines->in_line, 2 * lines->step};
    NAME(layout) out = {plan->size, 2, 2 * lines->out_line, 2 * lines->step};
    size_t count = HR_MIN(lines->count - first, NAME(LANES)), parts = plan->halved ? 2 : 1;
    if (lines->kind == HR_FFT_FROM_REAL) {
        in = (NAME(layout)){plan->size, parts, lines->in_line, parts};
        out.count = plan->length / 2 + 1;
    } else if (lines->kind == HR_FFT_TO_REAL) {
        in.count = plan->length / 2 + 1;
        out = (NAME(layout)){plan->size, parts, lines->out_line, parts};
    }
    NAME(gather)((const REAL *)lines->in + first * in.line, count, in, buffers.data);
    if (lines->kind == HR_FFT_FORWARD)
        NAME(transform)(plan, &buffers);
    else if (lines->kind == HR_FFT_FROM_REAL)
        NAME(from_real)(plan, &buffers);
    else
        NAME(invert)(plan, lines->kind == HR_FFT_TO_REAL, &buffers);
    NAME(scatter)(buffers.data, count, out, (REAL *)lines->out + first * out.line);
}

const hr_fft_variant VARIANT = {NAME(LANES), NAME(run)};

#undef C
#undef REAL
#undef VECTOR
#undef NAME
#undef VARIANT
