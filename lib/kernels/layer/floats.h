/* How a layer's sums become floats of each type. */
#pragma once

#include "kernels/tensor/lanes.h"

/* The CPU's own conversion to BF16 flushes subnormals to zero, as its dot product does. */
enum float_store { TO_FP32, TO_FP16, TO_BF16, TO_FLUSHED_BF16 };

INLINE enum float_store quickest_store(tosa_dtype dtype)
{
    if (dtype == TOSA_BF16)
        return HAS_PACK_BF16 ? TO_FLUSHED_BF16 : TO_BF16;
    return dtype == TOSA_FP16 ? TO_FP16 : TO_FP32;
}

INLINE vi32 add_floats(vi32 a, vi32 b)
{
    return (vi32)((vf32)a + (vf32)b);
}

/* Sums as floats of a type, at the vector's start. A NaN among them is quiet, so it stays one when
 * its low half is cut off. */
INLINE vi32 narrow_floats(enum float_store way, vi32 v)
{
#if HAS_PACK_BF16
    if (way == TO_FLUSHED_BF16)
        return (vi32)pack_bf16((vf32)v, (vf32)v);
#endif
    if (way != TO_BF16)
        return way == TO_FP16 ? (vi32)pack_f16((vf32)v) : v;
    v = add(v, (0x7fff + (v >> 16 & 1)) & ~is_nan((vf32)v)) >> 16;
    return order_halves((vi32)pack_i32(v, v));
}

INLINE size_t stored_size(enum float_store way)
{
    return way == TO_FP32 ? 4 : 2;
}

INLINE void store_floats(enum float_store way, char *to, vi32 v)
{
    store_piece(to, narrow_floats(way, v), 0, LANES * stored_size(way));
}

/* Runs a statement in which `name` is a constant: the given way to store. */
#define WITH_FLOAT_STORE(name, given, ...)                                                         \
    do {                                                                                           \
        if ((given) == TO_FP32) {                                                                  \
            const enum float_store name = TO_FP32;                                                 \
            __VA_ARGS__;                                                                           \
        } else if ((given) == TO_FP16) {                                                           \
            const enum float_store name = TO_FP16;                                                 \
            __VA_ARGS__;                                                                           \
        } else if (HAS_PACK_BF16 && (given) == TO_FLUSHED_BF16) {                                  \
            const enum float_store name = TO_FLUSHED_BF16;                                         \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            const enum float_store name = TO_BF16;                                                 \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* Runs a statement in which `name` is a constant: the float type that `dtype` has. */
#define WITH_FLOAT_TYPE(name, dtype, ...)                                                          \
    do {                                                                                           \
        if ((dtype) == TOSA_FP32) {                                                                \
            const tosa_dtype name = TOSA_FP32;                                                     \
            __VA_ARGS__;                                                                           \
        } else if ((dtype) == TOSA_FP16) {                                                         \
            const tosa_dtype name = TOSA_FP16;                                                     \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            const tosa_dtype name = TOSA_BF16;                                                     \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)
