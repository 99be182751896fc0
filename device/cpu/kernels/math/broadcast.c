#include "device/cpu/kernels/math/broadcast.h"

#include "common/base/macros.h"

/* Axes are counted from the innermost, and those past the rank have size 1. */
static int64_t inner_dim(const hr_shape *shape, int axis) {
    return axis < shape->rank ? shape->dims[shape->rank - 1 - axis] : 1;
}

bool hr_broadcast_shape(hr_shape *shape, const hr_shape *other) {
    int rank = HR_MAX(shape->rank, other->rank);
    for (int axis = 0; axis < rank && other->rank > 0; axis++) {
        int64_t ours = inner_dim(shape, axis), theirs = inner_dim(other, axis);
        if (ours != theirs && ours != 1 && theirs != 1)
            return false;
        shape->dims[rank - 1 - axis] = ours == 1 ? theirs : ours;
    }
    shape->rank = rank;
    return true;
}

static inline void repeat_sized(char *restrict to, const char *restrict element, size_t size,
                                size_t count) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, element, size);
}

static inline void repeat(char *to, const char *element, size_t size, size_t count) {
    switch (size) {
    case 1:
        repeat_sized(to, element, 1, count);
        break;
    case 2:
        repeat_sized(to, element, 2, count);
        break;
    case 4:
        repeat_sized(to, element, 4, count);
        break;
    case 8:
        repeat_sized(to, element, 8, count);
        break;
    default:
        repeat_sized(to, element, 16, count);
    }
}

static void lay_out_pattern(hr_broadcast *reader, size_t count) {
    size_t size = reader->element_size, filled = reader->period * size, bytes = count * size;
    reader->method = HR_READ_PERIODIC;
    if (reader->period == 1) {
        repeat(reader->buffer, reader->data, size, count);
        return;
    }
    memcpy(reader->buffer, reader->data, filled);
    for (; filled < bytes; filled *= 2)
        memcpy(reader->buffer + filled, reader->buffer, HR_MIN(filled, bytes - filled));
}

static void merge_axes(hr_broadcast *reader, const hr_shape *operand, const hr_shape *result) {
    size_t stride = reader->element_size;
    reader->rank = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        size_t dim = (size_t)inner_dim(result, axis);
        if (dim == 1)
            continue;
        bool repeated = inner_dim(operand, axis) == 1;
        if (reader->rank > 0 && (reader->strides[reader->rank - 1] == 0) == repeated) {
            reader->dims[reader->rank - 1] *= dim;
        } else {
            reader->dims[reader->rank] = dim;
            reader->strides[reader->rank++] = repeated ? 0 : stride;
        }
        stride *= repeated ? 1 : dim;
    }
}

void hr_broadcast_open(hr_broadcast *reader, const hr_tensor *operand, const hr_tensor *result,
                       size_t most) {
    reader->data = hr_tensor_data(operand);
    reader->element_size = hr_dtype_size(operand->dtype);
    reader->period = (size_t)operand->count;
    if (operand->count == result->count) {
        reader->method = HR_READ_WHOLE;
        return;
    }
    if (operand->count > 1) {
        merge_axes(reader, &operand->shape, &result->shape);
        bool trailing = reader->rank == 2 && reader->strides[1] == 0;
        if (!trailing || hr_tensor_bytes(operand) > HR_PATTERN_BYTES) {
            reader->method = HR_READ_GATHERED;
            return;
        }
    }
    lay_out_pattern(reader, HR_MIN((size_t)result->count, most + reader->period - 1));
}

static const void *gather(hr_broadcast *reader, size_t first, size_t count) {
    size_t index[HR_MAX_RANK] = {0}, offset = 0, size = reader->element_size;
    for (int axis = 0; axis < reader->rank; axis++) {
        index[axis] = first % reader->dims[axis];
        first /= reader->dims[axis];
        offset += index[axis] * reader->strides[axis];
    }
    size_t row = reader->dims[0], stride = reader->strides[0], column = index[0];
    if (stride != 0 && count <= row - column)
        return reader->data + offset;

    for (char *to = reader->buffer; count > 0; column = 0) {
        size_t run = HR_MIN(count, row - column);
        if (stride == 0)
            repeat(to, reader->data + offset, size, run);
        else
            memcpy(to, reader->data + offset, run * size);
        to += run * size;
        count -= run;
        offset -= column * stride;
        for (int axis = 1; axis < reader->rank; axis++) {
            offset += reader->strides[axis];
            if (++index[axis] < reader->dims[axis])
                break;
            offset -= index[axis] * reader->strides[axis];
            index[axis] = 0;
        }
    }
    return reader->buffer;
}

const void *hr_broadcast_read(hr_broadcast *reader, size_t first, size_t count) {
    if (reader->method == HR_READ_WHOLE)
        return reader->data + first * reader->element_size;
    if (reader->method == HR_READ_GATHERED)
        return gather(reader, first, count);
    return reader->buffer + first % reader->period * reader->element_size;
}
