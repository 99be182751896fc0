/* What the loops are written with. Each macro runs over `tile`, whose operands are of type T, with
 * their elements named a, b and c. It stores the expression as an `Out`, and gives true. */
#pragma once

#include "device/cpu/kernels/math/loops/loops.h"

/* GCC need not test for overlap, nor unroll the few iterations that follow a vector loop. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): `Out` is a type. */
#define EACH(Out, second, third, expression)                                                       \
    __extension__({                                                                                \
        const T *as = tile->in[0], *bs = tile->in[second], *cs = tile->in[third];                  \
        Out *results = tile->out;                                                                  \
        size_t length = tile->count;                                                               \
        INDEPENDENT for (size_t i = 0; i < length; i++) {                                          \
            __attribute__((unused)) const T a = as[i], b = bs[i], c = cs[i];                       \
            results[i] = (Out)(expression);                                                        \
        }                                                                                          \
        true;                                                                                      \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

#define UNARY(Out, expression) EACH(Out, 0, 0, expression)
#define BINARY(Out, expression) EACH(Out, 1, 0, expression)
#define TERNARY(Out, expression) EACH(Out, 1, 2, expression)
