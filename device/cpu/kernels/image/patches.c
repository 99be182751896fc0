/* ExtractImagePatches: each window of an image, flattened into the channels. */
#include "common/base/checked.h"
#include "common/base/macros.h"
#include "device/cpu/kernels/array/elements.h"
#include "device/cpu/kernels/image/pixels.h"

enum {
    VALID,
    SAME
};

typedef struct {
    int64_t size, stride, rate;
    int64_t source_size, count, start; /* for one run; `start` is negative with padding */
} patch_axis;

typedef struct {
    patch_axis rows, columns;
    int padding;
} patch_state;

static hr_status read_pair(const hr_node *node, const char *name, int64_t *rows, int64_t *columns) {
    const Tf__AttrValue__ListValue *list = hr_attr_list(node, name);
    HR_REQUIRE(list->n_i >= 4, "%s must have 4 elements, not %zu", name, list->n_i);
    if (list->i[0] != 1 || list->i[3] != 1)
        return hr_error(HR_UNIMPLEMENTED, "%s must be 1 for the batch and the channels", name);
    *rows = list->i[1];
    *columns = list->i[2];
    if (HR_MIN(*rows, *columns) < 1 || HR_MAX(*rows, *columns) > INT32_MAX)
        return hr_error(HR_OUT_OF_RANGE, "%s cannot be %jd x %jd", name, *rows, *columns);
    return HR_OK;
}

static hr_status prepare_patches(hr_op_setup *setup) {
    static const char *const paddings[] = {"VALID", "SAME", NULL};
    patch_state *state = setup->state;
    HR_TRY(read_pair(setup->node, "ksizes", &state->rows.size, &state->columns.size));
    HR_TRY(read_pair(setup->node, "strides", &state->rows.stride, &state->columns.stride));
    HR_TRY(read_pair(setup->node, "rates", &state->rows.rate, &state->columns.rate));
    return hr_attr_choice(setup->node, "padding", paddings, &state->padding);
}

static hr_status place_patches(int padding, int64_t source_size, patch_axis *axis) {
    int64_t extent = (axis->size - 1) * axis->rate + 1;
    axis->source_size = source_size;
    axis->count = (source_size - (padding == SAME ? 1 : extent) + axis->stride) / axis->stride;
    HR_REQUIRE(axis->count >= 0, "a patch that spans %jd does not fit a side of %jd", extent,
               source_size);
    int64_t overhang = (axis->count - 1) * axis->stride + extent - source_size;
    axis->start = padding == SAME ? -(HR_MAX(overhang, 0) / 2) : 0;
    return HR_OK;
}

/* One row of a patch, from column `left` on. `row` is NULL in the padding. Returns its end. */
static char *copy_patch_row(const patch_axis *columns, const char *row, int64_t left,
                            size_t pixel_size, char *out) {
    size_t size = (size_t)columns->size * pixel_size;
    if (row && columns->rate == 1 && left >= 0 && left + columns->size <= columns->source_size)
        return mempcpy(out, row + (size_t)left * pixel_size, size);
    memset(out, 0, size);
    for (int64_t i = 0, x = left; row && i < columns->size; i++, x += columns->rate)
        if (x >= 0 && x < columns->source_size)
            memcpy(out + (size_t)i * pixel_size, row + (size_t)x * pixel_size, pixel_size);
    return out + size;
}

/* All the patches that start at row `top`. Returns their end. */
static char *copy_patches(const patch_axis *rows, const patch_axis *columns, const char *image,
                          int64_t top, size_t pixel_size, char *out) {
    size_t stride = (size_t)columns->source_size * pixel_size;
    for (int64_t patch = 0; patch < columns->count; patch++) {
        int64_t left = columns->start + patch * columns->stride;
        for (int64_t i = 0, y = top; i < rows->size; i++, y += rows->rate) {
            const char *row = y >= 0 && y < rows->source_size ? image + (size_t)y * stride : NULL;
            out = copy_patch_row(columns, row, left, pixel_size, out);
        }
    }
    return out;
}

static hr_status run_patches(hr_op_call *call) {
    const patch_state *state = call->state;
    const hr_tensor *images = call->inputs[0];
    const int64_t *dims = images->shape.dims;
    if (hr_dtype_is_reference(images->dtype))
        return hr_unsupported_dtype("images", images->dtype);
    HR_TRY(hr_tensor_expect(images, "images", images->dtype, 4));
    patch_axis rows = state->rows, columns = state->columns;
    int64_t depth;
    HR_TRY(place_patches(state->padding, dims[1], &rows));
    HR_TRY(place_patches(state->padding, dims[2], &columns));
    HR_TRY(hr_checked_mul(rows.size * columns.size, dims[3], &depth));
    HR_TRY(hr_op_allocate(call, 0, images->dtype,
                          HR_SHAPE(dims[0], rows.count, columns.count, depth)));
    if (call->outputs[0].count == 0)
        return HR_OK;

    size_t pixel_size = (size_t)dims[3] * hr_dtype_size(images->dtype);
    char *out = hr_tensor_mutable(&call->outputs[0]);
    for (int64_t index = 0; index < dims[0]; index++) {
        const char *image = hr_element_at(images, index * hr_shape_product(&images->shape, 1, 4));
        for (int64_t y = 0; y < rows.count; y++)
            out =
                copy_patches(&rows, &columns, image, rows.start + y * rows.stride, pixel_size, out);
    }
    return HR_OK;
}

const hr_op_def hr_image_patch_ops[] = {
    {.name = "ExtractImagePatches",
     .inputs = 1,
     .state_size = sizeof(patch_state),
     .prepare = prepare_patches,
     .run = run_patches},
    {0},
};
