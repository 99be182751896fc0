#include "common/tensor/shape.h"

#include <stdio.h>
#include <string.h>

#include "common/base/macros.h"

hr_status hr_shape_count(const hr_shape *shape, int64_t *count) {
    HR_REQUIRE(shape->rank >= 0, "the shape has an unknown rank");
    int64_t product = 1;
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        HR_REQUIRE(size >= 0, "dimension %d of a shape is negative: %jd", axis, size);
        HR_REQUIRE(!__builtin_mul_overflow(product, HR_MAX(size, 1), &product) &&
                       product <= INT64_C(1) << 58,
                   "the shape %s is too large", hr_shape_text(shape).chars);
        empty |= size == 0;
    }
    *count = empty ? 0 : product;
    return HR_OK;
}

hr_status hr_shape_insert(hr_shape *shape, int axis, int64_t size) {
    if (shape->rank >= HR_MAX_RANK)
        return hr_error(HR_UNIMPLEMENTED, "tensors have at most %d dimensions", HR_MAX_RANK);
    for (int later = shape->rank++; later > axis; later--)
        shape->dims[later] = shape->dims[later - 1];
    shape->dims[axis] = size;
    return HR_OK;
}

hr_status hr_shape_append(hr_shape *shape, int64_t size) {
    return hr_shape_insert(shape, shape->rank, size);
}

void hr_shape_remove(hr_shape *shape, int axis) {
    for (shape->rank--; axis < shape->rank; axis++)
        shape->dims[axis] = shape->dims[axis + 1];
}

bool hr_shape_is_known(const hr_shape *partial) {
    for (int axis = 0; axis < partial->rank; axis++)
        if (partial->dims[axis] < 0)
            return false;
    return partial->rank >= 0;
}

bool hr_shape_compatible(const hr_shape *a, const hr_shape *b) {
    if (a->rank < 0 || b->rank < 0)
        return true;
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

hr_status hr_resolve_axis(int64_t axis, int rank, int *out) {
    HR_REQUIRE(axis >= -rank && axis < rank, "axis %jd is not in [%d, %d)", axis, -rank, rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return HR_OK;
}

hr_shape_chars hr_shape_text(const hr_shape *shape) {
    if (shape->rank < 0)
        return (hr_shape_chars){"<unknown>"};
    hr_shape_chars text = {"["};
    char *end = text.chars + 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis > 0)
            *end++ = ',';
        if (shape->dims[axis] == HR_UNKNOWN_SIZE)
            *end++ = '?';
        else
            end += snprintf(end, 21, "%jd", shape->dims[axis]);
    }
    memcpy(end, "]", 2);
    return text;
}
