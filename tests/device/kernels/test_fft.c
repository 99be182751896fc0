#include "common/random/philox.h"
#include "device/cpu/kernels/audio/fft.h"
#include "tests/testing.h"

static void transform(hr_memory *memory, hr_simd_level simd, hr_fft_lines lines, void *out) {
    hr_fft fft;
    hr_fft_init(&fft, simd);
    lines.out = out;
    ASSERT_OK(hr_fft_run(&fft, &(hr_run_context){.memory = memory}, &lines));
    hr_fft_clear(&fft);
}

static void compare_levels(hr_memory *memory, hr_random_stream *random, hr_fft_lines lines) {
    lines.count = 3 + hr_random_next(random) % 16;
    lines.in_line = lines.out_line = lines.length;
    lines.step = 1;
    size_t count = 2 * lines.count * lines.length;
    size_t size = lines.doubles ? sizeof(double) : sizeof(float);
    HR_AUTO_FREE void *in = calloc(count, size);
    HR_AUTO_FREE void *plain = calloc(count, size);
    HR_AUTO_FREE void *fast = calloc(count, size);
    ck_assert(in && plain && fast);
    for (size_t i = 0; i < count; i++) {
        double value = (double)hr_random_next(random) / 1e9 - 2;
        if (lines.doubles)
            ((double *)in)[i] = value;
        else
            ((float *)in)[i] = (float)value;
    }
    lines.in = in;
    transform(memory, HR_SIMD_SCALAR, lines, plain);
    transform(memory, hr_simd_detect(), lines, fast);
    ck_assert(memcmp(plain, fast, count * size) == 0);
}

START_TEST(every_level_gives_the_same_spectra) {
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 26, &memory));
    hr_random_stream random = {.philox = hr_philox_seeded(5, 6)};
    for (size_t length = 1; length <= 600; length += 1 + length / 16)
        for (hr_fft_kind kind = HR_FFT_FORWARD; kind <= HR_FFT_TO_REAL; kind++)
            for (int doubles = 0; doubles < 2; doubles++)
                compare_levels(memory, &random,
                               (hr_fft_lines){.kind = kind, .doubles = doubles, .length = length});
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, every_level_gives_the_same_spectra);
}
