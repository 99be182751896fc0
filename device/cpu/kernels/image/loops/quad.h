/* Four channels of a pixel. */
#pragma once

#include <string.h>

typedef float quad __attribute__((vector_size(16)));

static inline quad load_quad(const float *from) {
    quad value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Writes no more than `room` floats. Lanes past a pixel's last channel spill into the next pixel,
 * so pixels must be stored in order. */
static inline void store_quad(float *to, quad value, size_t room) {
    if (__builtin_expect(room >= 4, 1)) {
        memcpy(to, &value, sizeof value);
        return;
    }
    to[0] = value[0];
    if (room > 1)
        to[1] = value[1];
    if (room > 2)
        to[2] = value[2];
}
