/* Broadcasting, as a way of reading: an operand is seen in the shape of the result, one contiguous
 * tile at a time, so that no loop needs to know about strides. */
#pragma once

#include "common/tensor/tensor.h"

/* Several tiles fit in the first-level cache. The factor of three keeps the tiles of an RGB image
 * in step with a vector of three channels. */
#define HR_TILE_BYTES ((size_t)3072)

/* The longest trailing vector that is laid out once, instead of for each tile. */
#define HR_PATTERN_BYTES ((size_t)1024)

/* Widens `shape` to take in `other`. False if they do not broadcast. */
bool hr_broadcast_shape(hr_shape *shape, const hr_shape *other);

typedef struct {
    _Alignas(32) char buffer[HR_TILE_BYTES + HR_PATTERN_BYTES];
    enum {
        HR_READ_WHOLE,    /* nothing repeats */
        HR_READ_PERIODIC, /* the operand repeats end to end, and `buffer` holds those repeats */
        HR_READ_GATHERED,
    } method;
    int rank; /* of `dims` and `strides` */
    const char *data;
    size_t element_size, period;
    /* The result's axes, innermost first, with neighbours merged. A repeated one has stride 0. */
    size_t dims[HR_MAX_RANK], strides[HR_MAX_RANK];
} hr_broadcast;

/* Borrows `operand`, which must broadcast to the shape of `result`. That is not empty. No read may
 * be of more than `most` elements, which take at most HR_TILE_BYTES. */
void hr_broadcast_open(hr_broadcast *reader, const hr_tensor *operand, const hr_tensor *result,
                       size_t most);

/* The operand's elements for result[first, first + count). They last until the next read. */
const void *hr_broadcast_read(hr_broadcast *reader, size_t first, size_t count);
