/* Ops that move blocks of an image's pixels into its channels or its batch, and back. */
#include "common/base/checked.h"
#include "device/cpu/kernels/array/elements.h"

static hr_status prepare_block_size(hr_op_setup *setup) {
    int64_t size = hr_attr_int(setup->node, "block_size", 0);
    HR_REQUIRE(size > 1 && size <= INT32_MAX, "block_size cannot be %jd", size);
    hr_string format = hr_attr_string(setup->node, "data_format", "NHWC");
    HR_REQUIRE(hr_string_is(format, "NHWC"), "data_format must be NHWC, but is %.*s",
               HR_STRING_ARGS(format));
    *(int64_t *)setup->state = size;
    return HR_OK;
}

static hr_status divide_axis(hr_shape *shape, int axis, int64_t parts) {
    HR_REQUIRE(shape->dims[axis] % parts == 0, "axis %d has size %jd, which %jd does not divide",
               axis, shape->dims[axis], parts);
    shape->dims[axis] /= parts;
    return HR_OK;
}

static hr_status multiply_axis(hr_shape *shape, int axis, int64_t times) {
    return hr_checked_mul(shape->dims[axis], times, &shape->dims[axis]);
}

/* Sets output 0 to input 0, seen as [outer, a, b, inner], with the middle axes exchanged. */
static hr_status output_exchanged(hr_op_call *call, int64_t a, int64_t b, int64_t inner,
                                  const hr_shape *shape) {
    const hr_tensor *input = call->inputs[0];
    int64_t whole = a * b * inner;
    hr_walk walk = {.rank = 4,
                    .axes = {{input->count / whole, .from = whole},
                             {b, .from = inner},
                             {a, .from = b * inner},
                             {inner, .from = 1}}};
    return hr_op_output_walk(call, 0, input, &walk, shape);
}

static hr_status run_space_to_depth(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    int64_t size = *(const int64_t *)call->state;
    HR_TRY(hr_tensor_expect(input, "the input", input->dtype, 4));
    hr_shape shape = input->shape;
    HR_TRY(divide_axis(&shape, 1, size));
    HR_TRY(divide_axis(&shape, 2, size));
    HR_TRY(multiply_axis(&shape, 3, size * size));
    if (input->count == 0)
        return hr_op_allocate(call, 0, input->dtype, &shape);
    return output_exchanged(call, size, shape.dims[2], shape.dims[3] / size, &shape);
}

static hr_status run_depth_to_space(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    int64_t size = *(const int64_t *)call->state;
    HR_TRY(hr_tensor_expect(input, "the input", input->dtype, 4));
    hr_shape shape = input->shape;
    HR_TRY(multiply_axis(&shape, 1, size));
    HR_TRY(multiply_axis(&shape, 2, size));
    HR_TRY(divide_axis(&shape, 3, size * size));
    if (input->count == 0)
        return hr_op_allocate(call, 0, input->dtype, &shape);
    return output_exchanged(call, input->shape.dims[2], size, shape.dims[3] * size, &shape);
}

/* A block spans the axes that follow the batch. The margins are paddings or crops. */
typedef struct {
    hr_shape block;
    int64_t volume;
    int64_t before[HR_MAX_RANK], both[HR_MAX_RANK]; /* for each axis of the input */
} blocking;

static hr_status read_blocking(const hr_op_call *call, blocking *out) {
    const hr_tensor *input = call->inputs[0];
    *out = (blocking){0};
    if (call->input_count == 3) {
        HR_TRY(hr_tensor_get_shape(call->inputs[1], "block_shape", &out->block));
    } else {
        HR_TRY(hr_tensor_expect(input, "the input", input->dtype, 4));
        int64_t size = *(const int64_t *)call->state;
        out->block = *HR_SHAPE(size, size);
    }
    HR_TRY(hr_shape_count(&out->block, &out->volume));
    HR_REQUIRE(out->volume > 0 && out->block.rank < input->shape.rank,
               "blocks of shape %s do not fit a batch of shape %s",
               hr_shape_text(&out->block).chars, hr_shape_text(&input->shape).chars);
    hr_shape margins = {.rank = out->block.rank};
    HR_TRY(hr_read_paddings(call->inputs[call->input_count - 1], &margins, out->before + 1));
    hr_copy_bytes(out->both + 1, margins.dims, (size_t)margins.rank * sizeof *margins.dims);
    return HR_OK;
}

/* The copy from whole images, of a shape that is not empty, to a batch for each place in a block.
 * Returns the number of axes. */
static int blocks_to_batches(const hr_shape *images, const hr_shape *block, hr_copy_axis *axes) {
    int count = block->rank, rank = 2 * count + 2;
    axes[count] =
        (hr_copy_axis){images->dims[0], .from = hr_shape_product(images, 1, images->rank)};
    for (int i = 0; i < count; i++) {
        int64_t size = block->dims[i], stride = hr_shape_product(images, i + 2, images->rank);
        axes[i] = (hr_copy_axis){size, .from = stride};
        axes[count + 1 + i] = (hr_copy_axis){images->dims[i + 1] / size, .from = size * stride};
    }
    axes[rank - 1] = (hr_copy_axis){hr_shape_product(images, count + 1, images->rank), 1, 1};
    for (int i = rank - 2; i >= 0; i--)
        axes[i].to = axes[i + 1].count * axes[i + 1].to;
    return rank;
}

static hr_status run_space_to_batch(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    blocking self;
    HR_TRY(read_blocking(call, &self));
    hr_shape whole = input->shape, shape = whole;
    for (int axis = 1; axis <= self.block.rank; axis++) {
        HR_TRY(hr_checked_add(whole.dims[axis], self.both[axis], &whole.dims[axis]));
        shape.dims[axis] = whole.dims[axis];
        HR_TRY(divide_axis(&shape, axis, self.block.dims[axis - 1]));
    }
    HR_TRY(multiply_axis(&shape, 0, self.volume));
    HR_TRY(hr_op_allocate(call, 0, input->dtype, &shape));
    hr_tensor *output = &call->outputs[0];
    if (output->count == 0)
        return HR_OK;
    HR_SCOPED(hr_tensor) padded = {0};
    HR_TRY(hr_tensor_new(call->context->memory, input->dtype, &whole, &padded));
    HR_TRY(hr_tensor_pad_at(input, self.before, &whole, NULL, hr_tensor_mutable(&padded)));
    hr_copy_axis axes[HR_MAX_COPY_RANK];
    int rank = blocks_to_batches(&whole, &self.block, axes);
    hr_copy_strided(hr_tensor_mutable(output), hr_tensor_data(&padded), hr_dtype_size(input->dtype),
                    axes, rank);
    return hr_tensor_keep(output, input);
}

static hr_status run_batch_to_space(hr_op_call *call) {
    const hr_tensor *input = call->inputs[0];
    blocking self;
    HR_TRY(read_blocking(call, &self));
    hr_shape whole = input->shape;
    HR_TRY(divide_axis(&whole, 0, self.volume));
    hr_shape shape = whole;
    for (int axis = 1; axis <= self.block.rank; axis++) {
        HR_TRY(multiply_axis(&whole, axis, self.block.dims[axis - 1]));
        shape.dims[axis] = whole.dims[axis] - self.both[axis];
        HR_REQUIRE(shape.dims[axis] >= 0, "axis %d has size %jd, so %jd cannot be cropped", axis,
                   whole.dims[axis], self.both[axis]);
    }
    if (input->count == 0)
        return hr_op_allocate(call, 0, input->dtype, &shape);
    HR_SCOPED(hr_tensor) uncropped = {0};
    HR_TRY(hr_tensor_new(call->context->memory, input->dtype, &whole, &uncropped));
    hr_copy_axis axes[HR_MAX_COPY_RANK];
    int rank = blocks_to_batches(&whole, &self.block, axes);
    for (int i = 0; i < rank; i++)
        axes[i] = (hr_copy_axis){axes[i].count, .to = axes[i].from, .from = axes[i].to};
    hr_copy_strided(hr_tensor_mutable(&uncropped), hr_tensor_data(input),
                    hr_dtype_size(input->dtype), axes, rank);
    HR_TRY(hr_tensor_keep(&uncropped, input));
    hr_walk walk;
    hr_walk_init(&walk, &whole);
    for (int axis = 1; axis <= self.block.rank; axis++) {
        walk.first += self.before[axis] * walk.axes[axis].from;
        walk.axes[axis].count = shape.dims[axis];
    }
    return hr_op_output_walk(call, 0, &uncropped, &walk, &shape);
}

#define WITH_BLOCK_SIZE(op_name, input_count, kernel)                                              \
    {                                                                                              \
        .name = (op_name), .inputs = (input_count), .state_size = sizeof(int64_t),                 \
        .prepare = prepare_block_size, .run = (kernel)                                             \
    }

const hr_op_def hr_array_block_ops[] = {
    WITH_BLOCK_SIZE("BatchToSpace", 2, run_batch_to_space),
    WITH_BLOCK_SIZE("DepthToSpace", 1, run_depth_to_space),
    WITH_BLOCK_SIZE("SpaceToBatch", 2, run_space_to_batch),
    WITH_BLOCK_SIZE("SpaceToDepth", 1, run_space_to_depth),
    {.name = "BatchToSpaceND", .inputs = 3, .run = run_batch_to_space},
    {.name = "SpaceToBatchND", .inputs = 3, .run = run_space_to_batch},
    {0},
};
