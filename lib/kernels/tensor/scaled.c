#include "kernels/tensor/scaled.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

enum { BLOCK_VECTORS = SCALED_BLOCK / LANES, NAN_SCALE = 255 };

/* A scale's code is FP32's exponent, but 0 stands for a subnormal. */
INLINE vf32 scale_of(int32_t code)
{
    return (vf32)splat(code << 23 | (code == 0 || code == NAN_SCALE) << 22);
}

/* The bits of positive floats rise with their logarithm, so the difference of two holds the floor
 * of their ratio's logarithm above its 23 lowest bits. */
INLINE int32_t choose_scale(const struct scaled_cast *cast, const vi32 v[])
{
    vi32 largest = {0};
    unrolled_for (int k = 0; k < BLOCK_VECTORS; k++)
        largest = max_i32(largest, v[k] & INT32_MAX);
    unrolled_for (int distance = 1; distance < LANES; distance *= 2)
        largest = max_i32(largest, swap_lanes(largest, distance));
    int64_t bits = largest[0], limit = ((vi32)splat_f32(cast->limit))[0];
    if (bits >= 0x7f800000)
        return NAN_SCALE;
    if (bits < 1 << 23)
        bits = ((vi32)to_float(largest))[0] - (INT64_C(149) << 23);
    return (int32_t)clamp_int(((bits - limit) >> 23) + 128, 0, NAN_SCALE - 1);
}

INLINE void to_blocks_as(const struct scaled_cast cast, tosa_dtype wide, const struct work *work)
{
    const char *from = work->in[0];
    uint8_t *data = work->out[0], *scales = work->out[1];
    for (size_t block = work->begin; block < work->end; block++) {
        size_t first = block * SCALED_BLOCK;
        vi32 v[BLOCK_VECTORS];
        unrolled_for (size_t k = 0; k < BLOCK_VECTORS; k++)
            v[k] = load_lanes(wide, from + (first + k * LANES) * element_size(wide));
        int32_t code = choose_scale(&cast, v);
        scales[block] = (uint8_t)code;
        if (code == NAN_SCALE) {
            memset(data + first, 0, SCALED_BLOCK);
            continue;
        }
        unrolled_for (size_t k = 0; k < BLOCK_VECTORS; k++) {
            vf32 x = (vf32)v[k] * scale_of(254 - code);
            v[k] = cast.fixed_point ? round_to_int(x * 64) : narrow_floats_to(cast.format, x);
            v[k] &= cast.format.bits < 8 ? (1 << cast.format.bits) - 1 : -1;
            store_lanes(TOSA_INT8, data + first + k * LANES, v[k], LANES);
        }
    }
}

INLINE void from_blocks_as(const struct scaled_cast cast, tosa_dtype wide, const struct work *work)
{
    const uint8_t *data = work->in[0], *scales = work->in[1];
    char *to = work->out[0];
    for (size_t block = work->begin; block < work->end; block++)
        unrolled_for (size_t k = 0; k < BLOCK_VECTORS; k++) {
            size_t at = block * SCALED_BLOCK + k * LANES;
            vi32 codes = load_i8(data + at);
            vf32 x = to_float(codes) / 64;
            if (!cast.fixed_point)
                x = widen_floats_of(cast.format, codes);
            store_lanes(wide, to + at * element_size(wide), (vi32)(x * scale_of(scales[block])),
                        LANES);
        }
}

#define BY_WIDE_TYPE(name)                                                                         \
    static bool name(const void *params, const struct work *work)                                  \
    {                                                                                              \
        const struct scaled_cast *cast = params;                                                   \
        if (cast->wide == TOSA_FP32)                                                               \
            name##_as(*cast, TOSA_FP32, work);                                                     \
        else                                                                                       \
            name##_as(*cast, TOSA_BF16, work);                                                     \
        return true;                                                                               \
    }

BY_WIDE_TYPE(to_blocks)
BY_WIDE_TYPE(from_blocks)

const struct scaled_kernels LEVELED(scaled_kernels) = {to_blocks, from_blocks};
