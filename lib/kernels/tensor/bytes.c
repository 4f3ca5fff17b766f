#include "kernels/tensor/bytes.h"

#include "kernels/tensor/lanes.h"

static void look_up_bytes(const int8_t table[256], const int8_t *in, int8_t *out, size_t count)
{
    int8_t entries[256]; /* which no store can change, so they may stay in registers */
    memcpy(entries, table, sizeof entries);
    size_t i = 0;
    for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
        store(out + i, (vi32)look_up_quickly(entries, (vi8)load(in + i)));
    if (i < count)
        store_some(out + i, (vi32)look_up(entries, (vi8)load_some(in + i, count - i)), count - i);
}

struct summing {
    vi16 high, low, offset;
    vi32 fraction, shift;
    vi8 min, max;
};

INLINE vi32 sum_pairs(const struct summing *s, vi8 pairs, bool high)
{
    vi16 wide = (vi16)zip_i8(pairs, (vi8){0}, high);
    vi32 sum = dot_i16(dot_i16(s->fraction, wide, s->low) >> 15, wide, s->high);
    return VECTOR_BYTES > 16 ? sum >> s->shift : sum >> s->shift[0];
}

INLINE vi32 sum_vectors(const struct summing *s, vi32 a, vi32 b)
{
    vi16 halves[2];
    unrolled_for (int i = 0; i < 2; i++) {
        vi8 pairs = zip_i8((vi8)a ^ INT8_MIN, (vi8)b ^ INT8_MIN, i);
        vi16 sums = pack_i32(sum_pairs(s, pairs, false), sum_pairs(s, pairs, true));
        halves[i] = add_saturating_i16(sums, s->offset);
    }
    return (vi32)clamp_i8(pack_i16(halves[0], halves[1]), s->min, s->max);
}

static void sum_bytes(const struct byte_sum *sum, const int8_t *a, const int8_t *b, int8_t *out,
                      size_t count)
{
    const struct summing s = {(vi16)load_splat(sum->high), (vi16)load_splat(sum->low),
                              sum->offset - (vi16){0},     splat(sum->fraction),
                              splat(sum->shift),           sum->min - (vi8){0},
                              sum->max - (vi8){0}};
    size_t i = 0;
    for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
        store(out + i, sum_vectors(&s, load(a + i), load(b + i)));
    size_t rest = count - i;
    if (rest)
        store_some(out + i, sum_vectors(&s, load_some(a + i, rest), load_some(b + i, rest)), rest);
}

const struct byte_kernels LEVELED(byte_kernels) = {look_up_bytes, sum_bytes};
