#include "common/random/philox.h"
#include "device/cpu/kernels/image/bilinear.h"
#include "tests/testing.h"

static int64_t draw(hr_random_stream *random, uint32_t low, uint32_t high) {
    return low + hr_random_next(random) % (high - low + 1);
}

static hr_resize_axis random_axis(hr_random_stream *random, uint32_t longest) {
    int64_t source_size = draw(random, 1, longest), size = draw(random, 1, longest);
    return (hr_resize_axis){source_size, size, (float)source_size / (float)size,
                            draw(random, 0, 1)};
}

/* Exactly as large as asked, unlike a block, so that a sanitizer sees any access past the end. */
static void *random_pixels(hr_random_stream *random, hr_dtype dtype, size_t count) {
    void *pixels = malloc(count * hr_dtype_size(dtype));
    ck_assert_ptr_nonnull(pixels);
    for (size_t i = 0; i < count; i++) {
        if (dtype == HR_UINT8)
            ((uint8_t *)pixels)[i] = (uint8_t)hr_random_next(random);
        else
            ((float *)pixels)[i] = (float)draw(random, 0, 1 << 20) / 777.0F - 500;
    }
    return pixels;
}

static void compare_levels(hr_memory *memory, hr_random_stream *random, hr_dtype dtype) {
    hr_resize_axis rows = random_axis(random, 6), columns = random_axis(random, 70);
    int64_t batch = draw(random, 1, 2), channels = draw(random, 0, 1) ? 3 : draw(random, 1, 18);
    const hr_shape *shape = HR_SHAPE(batch, rows.source_size, columns.source_size, channels);
    HR_AUTO_FREE void *pixels = random_pixels(random, dtype, (size_t)hr_shape_product(shape, 0, 4));
    HR_SCOPED(hr_tensor) images = {0};
    ASSERT_OK(hr_tensor_wrap(dtype, shape, pixels, NULL, &images));

    size_t size = (size_t)(batch * rows.size * columns.size * channels) * sizeof(float);
    HR_AUTO_FREE void *plain = malloc(size);
    HR_AUTO_FREE void *fast = malloc(size);
    ASSERT_OK(hr_resize_bilinear(memory, HR_SIMD_SCALAR, &images, &rows, &columns, plain));
    ASSERT_OK(hr_resize_bilinear(memory, hr_simd_detect(), &images, &rows, &columns, fast));
    ck_assert(memcmp(plain, fast, size) == 0);
}

START_TEST(every_level_gives_the_same_floats) {
    HR_AUTO(hr_memory) *memory = NULL;
    ASSERT_OK(hr_memory_new(1 << 26, &memory));
    hr_random_stream random = {.philox = hr_philox_seeded(1, 2)};
    for (int round = 0; round < 2000; round++)
        compare_levels(memory, &random, round % 2 ? HR_UINT8 : HR_FLOAT32);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, every_level_gives_the_same_floats);
}
