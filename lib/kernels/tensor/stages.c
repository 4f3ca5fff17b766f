/* A pipeline's stages. Each takes the accumulator as arguments, and ends by calling the next, which
 * the compiler makes a jump. So the accumulator stays in registers. */
#include "kernels/tensor/stages.h"

#include "kernels/tensor/functions.h"

#define DEFINE_STAGE(function, body, n)                                                            \
    static const struct instruction *function(STAGE_PARAMETERS)                                    \
    {                                                                                              \
        {                                                                                          \
            vi32 v[] = {v0, v1, v2, v3, v4, v5, v6, v7};                                           \
            if (!body(in, m, blocks, v, n))                                                        \
                return in;                                                                         \
            v0 = v[0], v1 = v[1], v2 = v[2], v3 = v[3], v4 = v[4], v5 = v[5], v6 = v[6],           \
            v7 = v[7];                                                                             \
        }                                                                                          \
        return ((stage_fn *)in[1].stage)(in + 1, m, blocks, v0, v1, v2, v3, v4, v5, v6, v7);       \
    }

/* Defines a stage by a body that changes the first `n` vectors of `v`, and returns false on a
 * fault. */
#define STAGE(name)                                                                                \
    INLINE bool apply_##name(const struct instruction *in, struct machine *m, const char *blocks,  \
                             vi32 v[], size_t n);                                                  \
    DEFINE_STAGE(stage_##name, apply_##name, BLOCK_VECTORS)                                        \
    DEFINE_STAGE(short_##name, apply_##name, SHORT_VECTORS)                                        \
    INLINE bool apply_##name(UNUSED const struct instruction *in, UNUSED struct machine *m,        \
                             UNUSED const char *blocks, vi32 v[], size_t n)

INLINE const struct block_at *block_of(const struct instruction *in, const char *blocks,
                                       int operand)
{
    return (const void *)(blocks + in->operands[operand] * sizeof(struct block_at[CHUNK_BLOCKS]));
}

INLINE char *address(const struct instruction *in, const char *blocks, int operand, size_t k)
{
    const struct block_at *block = block_of(in, blocks, operand);
    return block->at + k * block->step;
}

/* What an expression for one vector can name. The compiler drops the loads that it does not. */
#define NAME_OPERANDS                                                                              \
    UNUSED vi32 x = v[k], y = load(address(in, blocks, 0, k)),                                     \
                z = load(address(in, blocks, 1, k)), w = load(address(in, blocks, 2, k));          \
    UNUSED vf32 fx = (vf32)x, fy = (vf32)y;                                                        \
    UNUSED union immediate i = in->immediate

#define MAP(name, expression)                                                                      \
    STAGE(name)                                                                                    \
    {                                                                                              \
        unrolled_for (size_t k = 0; k < n; k++) {                                                  \
            NAME_OPERANDS;                                                                         \
            v[k] = (vi32)(expression);                                                             \
        }                                                                                          \
        return true;                                                                               \
    }

/* The expression also makes each lane of `bad` negative where a REQUIRE fails. */
#define CHECKED(name, expression)                                                                  \
    STAGE(name)                                                                                    \
    {                                                                                              \
        vi32 faults[BLOCK_VECTORS], all = {0};                                                     \
        unrolled_for (size_t k = 0; k < n; k++) {                                                  \
            NAME_OPERANDS;                                                                         \
            vi32 bad;                                                                              \
            v[k] = (vi32)(expression);                                                             \
            all |= faults[k] = bad;                                                                \
        }                                                                                          \
        return __builtin_expect(!any_negative(all), 1) || are_idle(faults, n, m);                  \
    }

/* Whether all the faults are past the real elements. If not, it notes the first. */
INLINE bool are_idle(const vi32 faults[], size_t n, struct machine *m)
{
    vi32 first = splat(INT32_MAX);
    unrolled_for (size_t k = 0; k < n; k++)
        first = min_i32(first, (lane_numbers() + (int)k * LANES) | (~faults[k] >> 31 & INT32_MAX));
    unrolled_for (int distance = 1; distance < LANES; distance *= 2)
        first = min_i32(first, swap_lanes(first, distance));
    m->faulty = (size_t)first[0];
    return m->faulty >= m->count;
}

static const struct instruction *stage_done(STAGE_PARAMETERS)
{
    return NULL;
}
#define short_done stage_done

INLINE vi32 load_words(const char *from, bool high)
{
    typedef int64_t longs __attribute__((vector_size(2 * VECTOR_BYTES)));
    longs elements;
    memcpy(&elements, from, sizeof elements);
    return __builtin_convertvector(elements >> (high ? 32 : 0), vi32);
}

/* For cheap stages: an operand is at constant offsets, or loaded just once if it repeats. */
#define WITH_OPERAND(name, dtype, expression)                                                      \
    INLINE vi32 each_##name(UNUSED vi32 x, vi32 y)                                                 \
    {                                                                                              \
        UNUSED vf32 fx = (vf32)x, fy = (vf32)y;                                                    \
        return (vi32)(expression);                                                                 \
    }                                                                                              \
    STAGE(name)                                                                                    \
    {                                                                                              \
        const struct block_at *operand = block_of(in, blocks, 0);                                  \
        if (operand->step) {                                                                       \
            unrolled_for (size_t k = 0; k < n; k++)                                                \
                v[k] = each_##name(                                                                \
                    v[k], load_lanes(dtype, operand->at + k * LANES * element_size(dtype)));       \
        } else {                                                                                   \
            unrolled_for (size_t k = 0; k < n; k++)                                                \
                v[k] = each_##name(v[k], load_lanes(dtype, operand->at));                          \
        }                                                                                          \
        return true;                                                                               \
    }
#define BINARY(name, expression) WITH_OPERAND(name, TOSA_INT32, expression)
#define LOAD(name, dtype) WITH_OPERAND(name, dtype, y)

#define STORE(name, dtype)                                                                         \
    STAGE(name)                                                                                    \
    {                                                                                              \
        char *to = address(in, blocks, 0, 0);                                                      \
        unrolled_for (size_t k = 0; k < n; k += 4)                                                 \
            store_four(dtype, to + k * LANES * element_size(dtype), v + k);                        \
        return true;                                                                               \
    }

INLINE vi32 shift_left(vi32 x, vi32 by)
{
    return (vi32)((vu32)x << by);
}

INLINE vi32 shift_right(vi32 x, vi32 by)
{
    return (vi32)((vu32)x >> by);
}

/* Clearing each bit that follows a set one keeps the conversion from rounding up. */
INLINE vi32 count_zeros(vi32 x)
{
    vi32 exponent = (vi32)to_float(x & ~(x >> 1)) >> 23;
    return min_i32(158 - exponent, splat(32)) & ~(x >> 31);
}

/* Double rounding takes 2^31 off the addend for a negative product. */
INLINE vi32 scale_twice(vi32 x, struct scaling by)
{
    struct wide product = multiply_wide(x, splat(by.multiplier));
    unrolled_for (int i = 0; i < 2; i++)
        product.half[i] += (uint64_t)by.addend - (product.half[i] >> 32 & UINT64_C(1) << 31);
    return high_words(product) >> by.shift;
}

/* Looks bytes up, saturating, in `planes` tables that each give one byte of the result. */
INLINE bool look_up_planes(const int8_t *table, int planes, vi32 v[], size_t n)
{
    unrolled_for (size_t k = 0; k < n; k += 4) {
        vi8 index = pack_i16(pack_i32(v[k], v[k + 1]), pack_i32(v[k + 2], v[k + 3])), found[4];
        unrolled_for (int i = 0; i < 4; i++)
            found[i] = i < planes ? look_up_quickly(table + 256 * i, index) : found[0];
        unrolled_for (int i = 0; i < 4; i++) {
            vi16 low = (vi16)zip_i8(found[0], found[1], i / 2);
            vi16 high = (vi16)zip_i8(found[2], found[3], i / 2);
            v[k + i] = (vi32)zip_i16(low, high, i % 2) >> (32 - 8 * planes);
        }
    }
    return true;
}

STAGE(look_up_8)
{
    return look_up_planes(in->immediate.table, 1, v, n);
}

STAGE(look_up_32)
{
    return look_up_planes(in->immediate.table, 4, v, n);
}

INLINE vi32 segment_of(vi32 x)
{
    return ((x >> 7) + SEGMENTS / 2) & (SEGMENTS - 1);
}

/* Finding a segment's ends is slow, so it is done only for real elements. */
STAGE(interpolate)
{
    const struct segments *table = in->immediate.table;
    unrolled_for (size_t k = 0; k < n; k += 2) {
        if (k * LANES >= m->count)
            break;
#ifdef SIMD_AVX512
        vi16 index = pack_i32(segment_of(v[k]), segment_of(v[k + 1]));
        vi16 low = look_up_words(table->ends[0], index),
             high = look_up_words(table->ends[1], index);
        vi16 pairs[] = {zip_i16(low, high, false), zip_i16(low, high, true)};
#else
        vi16 pairs[] = {(vi16)gather((const int32_t *)table->pairs, segment_of(v[k])),
                        (vi16)gather((const int32_t *)table->pairs, segment_of(v[k + 1]))};
#endif
        unrolled_for (size_t i = 0; i < 2; i++) {
            vi32 rest = v[k + i] & 127;
            v[k + i] = dot_i16(splat(0), pairs[i], (vi16)((128 - rest) | rest << 16));
        }
    }
    return true;
}

/* By halves, since GCC 12 crashes at -O0 on a vector of 16 doubles. */
INLINE vi32 divide(vi32 x, vi32 y, vi32 *bad)
{
    typedef double doubles VECTOR;
    typedef int32_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
    *bad = (y == 0) | ((x == INT32_MIN) & (y == -1));
    union {
        vi32 whole;
        half halves[2];
    } a = {x}, b = {choose(*bad, splat(1), y)};
    unrolled_for (int i = 0; i < 2; i++)
        a.halves[i] = __builtin_convertvector(__builtin_convertvector(a.halves[i], doubles) /
                                                  __builtin_convertvector(b.halves[i], doubles),
                                              half);
    return a.whole;
}

/* (x * y + addend) >> shift, for a shift of 1 to 32. */
INLINE vi32 shifted_product(vi32 x, vi32 y, struct scaling by, vi32 *bad)
{
    struct wide product = multiply_wide(x, y), shifted;
    unrolled_for (int i = 0; i < 2; i++) {
        product.half[i] += (uint64_t)by.addend;
        shifted.half[i] = product.half[i] >> by.shift;
    }
    vi32 result = low_words(shifted);
    *bad = result >> (32 - by.shift) != high_words(product);
    return result;
}

INLINE void add_to_words(vi32 *high, vi32 *low, vi32 more_high, vi32 more_low)
{
    *low = add(*low, more_low);
    *high = subtract(add(*high, more_high), (vu32)*low < (vu32)more_low);
}

/* (x * multiplier + (carry << 32)) >> shift, rounded and saturated, for any shift from 1 to 62. */
INLINE vi32 rescale(vi32 x, vi32 multiplier, vi32 shift, vi32 carry, int options, vi32 *bad)
{
    struct wide product = multiply_wide(x, multiplier);
    vi32 high = add(high_words(product), carry), low = low_words(product);
    vi32 half = shift_left(splat(1), (shift - 1) & 31), large = shift > 31, up = -shift & 31;
    vi32 nudge = large & -(options / ROUNDS_TWICE & 1) & ((x & INT32_MIN) | 1 << 30);
    add_to_words(&high, &low, half & (shift > 32), half & (shift <= 32));
    add_to_words(&high, &low, nudge >> 31, nudge);

    vi32 result = shift_left(high, up) | shift_right(low, shift & 31);
    vi32 overflows = (result >> up != high) & ~large;
    vi32 outside = (x >> ((shift - 1) & 31) != x >> 31) & ~large;
    *bad = (outside & -(options / CHECKS_INPUT & 1)) | (overflows & -(options / CHECKS_RESULT & 1));
    return choose(large, high >> (shift & 31), choose(overflows, high >> 31 ^ INT32_MAX, result));
}

INLINE vf32 round_f16(vf32 x)
{
    vi16 halves = pack_f16(x);
    return load_f16(&halves);
}

STAGE(store_bf16)
{
    char *to = address(in, blocks, 0, 0);
#ifdef CAN_PACK_BF16
    if (can_pack_bf16(v, n)) {
        unrolled_for (size_t k = 0; k < n; k += 2)
            store(to + k * VECTOR_BYTES / 2, (vi32)pack_bf16((vf32)v[k], (vf32)v[k + 1]));
        return true;
    }
#endif
    unrolled_for (size_t k = 0; k < n; k += 4)
        store_four(TOSA_BF16, to + k * VECTOR_BYTES / 2, v + k);
    return true;
}

STAGE(round_bf16)
{
#ifdef CAN_PACK_BF16
    if (can_pack_bf16(v, n)) {
        unrolled_for (size_t k = 0; k < n; k += 2) {
            vi16 both = (vi16)part_halves((vi32)pack_bf16((vf32)v[k], (vf32)v[k + 1]));
            v[k] = (vi32)zip_i16((vi16){0}, both, false);
            v[k + 1] = (vi32)zip_i16((vi16){0}, both, true);
        }
        return true;
    }
#endif
    unrolled_for (size_t k = 0; k < n; k++)
        v[k] = round_to_bf16(v[k]);
    return true;
}

INLINE vi32 is_defined_power(vf32 x, vf32 y)
{
    return (x < INFINITY) & (magnitude(y) < INFINITY) & ((x > 0) | ((x == 0) & (y > 0)));
}

#define E4M3_FORMAT ((struct float_format){8, 3, 7, 0x7f, false})
#define E5M2_FORMAT ((struct float_format){8, 2, 15, 0x7c, true})

// clang-format off
LOAD(load_8, TOSA_INT8)
LOAD(load_16, TOSA_INT16)
LOAD(load_32, TOSA_INT32)
LOAD(load_f16, TOSA_FP16)
LOAD(load_bf16, TOSA_BF16)
MAP(load_low, load_words(address(in, blocks, 0, k), false))
MAP(load_high, load_words(address(in, blocks, 0, k), true))

STORE(store_8, TOSA_INT8)
STORE(store_16, TOSA_INT16)
STORE(store_32, TOSA_INT32)
STORE(store_f16, TOSA_FP16)
STORE(store_64, TOSA_INT64)

BINARY(add, add(x, y))
BINARY(subtract, subtract(x, y))
BINARY(subtract_from, subtract(y, x))
BINARY(multiply, multiply(x, y))
BINARY(min, min_i32(x, y))
BINARY(max, max_i32(x, y))
MAP(clamp, clamp_i32(x, i.low, i.high))
BINARY(and, x & y)
BINARY(or, x | y)
BINARY(xor, x ^ y)
BINARY(shift_left, shift_left(x, y))
BINARY(shift_right, shift_right(x, y))
BINARY(shift_signed, x >> y)
BINARY(shift_rounded, add(x >> y, add(x, x) >> y & 1))
MAP(count_zeros, count_zeros(x))
MAP(count_down, subtract(x, add(lane_numbers(), splat((int32_t)(m->position + k * LANES)))))
MAP(equal, (x == y) & 1)
MAP(greater, (x > y) & 1)
MAP(less, (x < y) & 1)
MAP(select, choose(x == 0, z, y))
MAP(scale, scale(x, i.scaling))
MAP(scale_twice, scale_twice(x, i.scaling))

CHECKED(require, (bad = (x < i.low) | (x > i.high), x))
CHECKED(checked_add, (bad = (add(x, y) ^ x) & ~(x ^ y), add(x, y)))
CHECKED(checked_subtract, (bad = (subtract(x, y) ^ x) & (x ^ y), subtract(x, y)))
CHECKED(divide, divide(x, y, &bad))
CHECKED(shifted_product, shifted_product(x, y, i.scaling, &bad))
CHECKED(rescale, rescale(x, y, z, w, i.options, &bad))
CHECKED(to_int, (bad = is_nan(fx), round_to_int(fx)))
CHECKED(power, (bad = ~is_defined_power(fx, fy) & -(i.options & CHECKS_INPUT), power(fx, fy)))

MAP(to_float, to_float(x))
MAP(round_f16, round_f16(fx))
MAP(from_e4m3, widen_floats_of(E4M3_FORMAT, x))
MAP(from_e5m2, widen_floats_of(E5M2_FORMAT, x))
MAP(to_e4m3, narrow_floats_to(E4M3_FORMAT, fx))
MAP(to_e5m2, narrow_floats_to(E5M2_FORMAT, fx))
MAP(order, order_floats(fx, y))
BINARY(float_add, fx + fy)
BINARY(float_subtract, fx - fy)
BINARY(float_subtract_from, fy - fx)
BINARY(float_multiply, fx * fy)
MAP(float_clamp, clamp_f32(fx, (vf32)splat(i.low), (vf32)splat(i.high)))
MAP(float_max, combine(FOLD_FLOAT_MAX, x, y))
MAP(float_min, combine(FOLD_FLOAT_MIN, x, y))
MAP(number_max, combine(FOLD_NUMBER_MAX, x, y))
MAP(number_min, combine(FOLD_NUMBER_MIN, x, y))
MAP(float_equal, (fx == fy) & 1)
MAP(float_greater, (fx > fy) & 1)
MAP(float_at_least, (fx >= fy) & 1)
MAP(floor, round_down(fx))
MAP(reciprocal, 1 / fx)
MAP(sqrt, square_root(fx))
MAP(exp, exponential(fx))
MAP(log, logarithm(fx))
MAP(sigmoid, sigmoid(fx))
MAP(tanh, hyperbolic_tangent(fx))
MAP(erf, error_function(fx))
MAP(sin, sine(fx, false))
MAP(cos, sine(fx, true))

#define STAGE_ADDRESSES(name) {(void (*)(void))stage_##name, (void (*)(void))short_##name},
const struct stage_kernels LEVELED(stage_kernels) = {LANES, {STAGES(STAGE_ADDRESSES)}};
// clang-format on
