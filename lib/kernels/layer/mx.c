#include "kernels/layer/mx.h"

enum { BLOCK = 32 };

bool pack_mx(struct mx_matrix *m, const struct layer_spec *spec)
{
    const struct weight_layout *layout = &spec->layout;
    struct weight_layout scales = {layout->channels, layout->depth / BLOCK, BY_CHANNEL,
                                   TOSA_FP8UE8M0};
    m->dtype = layout->dtype;
    m->codes = plan_matrix(BYTES, dtype_width(m->dtype) == 4 ? TOSA_INT4 : TOSA_INT8,
                           layout->channels, 1, layout->depth);
    m->scales = plan_matrix(BYTES, TOSA_INT8, layout->channels, 1, scales.depth);
    m->packed_codes = pack_constant(&m->codes, spec->weights, layout);
    m->packed_scales = pack_constant(&m->scales, spec->weight_scales, &scales);
    return m->packed_codes && m->packed_scales;
}

enum code_form { NIBBLE_FLOATS, BYTE_FLOATS, FIXED_POINT };

/* What is constant in a loop over codes. */
struct decoder {
    int bits, exponent_bits, bias;
    vf32 least_normal, table;
};

/* Of the code at the top of each lane. With its bits in a float's place, a normal code is its own
 * value u. A subnormal one is worth 2u less the least normal, which is the smaller just then. */
INLINE vf32 decode_top(const struct decoder *d, vu32 top)
{
    vu32 magnitude = top & (UINT32_MAX << (32 - d->bits) & INT32_MAX);
    vf32 u = (vf32)((magnitude >> (8 - d->exponent_bits)) + ((uint32_t)(127 - d->bias) << 23));
    return (vf32)((vu32)min_f32(u, u + u - d->least_normal) | (top & 0x80000000));
}

INLINE struct decoder decoder_of(tosa_dtype dtype)
{
    const struct dtype_row *row = &dtype_rows[dtype];
    struct decoder d = {row->bits, row->exponent_bits, (1 << row->exponent_bits) / 2 - 1};
    d.least_normal = (vf32)splat((128 - d.bias) << 23);
    d.table = decode_top(&d, (vu32)lane_numbers() << 28);
    return d;
}

INLINE int codes_per_lane(enum code_form form)
{
    return form == NIBBLE_FLOATS ? 8 : 4;
}

/* The k-th code of each lane. */
INLINE vf32 decode(enum code_form form, const struct decoder *d, vu32 codes, int k)
{
    if (form == FIXED_POINT)
        return to_float((vi32)(codes << (24 - 8 * k)) >> 24) * 0x1p-6F;
    if (form == BYTE_FLOATS)
        return decode_top(d, codes << (32 - d->bits - 8 * k));
    vu32 top = codes << (28 - nibble_place(BYTES, k));
#if VECTOR_BYTES >= 32
    vu32 found = (vu32)permute((vi32)d->table, (vi32)(codes >> nibble_place(BYTES, k)));
    return (vf32)(found | (top & (LANES == 16 ? 0 : 0x80000000)));
#else
    return decode_top(d, top);
#endif
}

/* A scale's code is FP32's exponent; but 0 stands for a subnormal, and 255 for NaN. */
INLINE vf32 load_scale(const vu32 *scales, size_t vectors, size_t block)
{
    vi32 code = (vi32)(scales[block / 4 * vectors] >> block % 4 * 8 & 0xff);
    return (vf32)(code << 23 | (((code == 0) | (code == 0xff)) & 1 << 22));
}

INLINE const vu32 *panel_of(const struct matrix *m, const char *packed, struct panel panel)
{
    return (const vu32 *)(packed + panel.first_vector * m->vector_size);
}

INLINE void widen_as(enum code_form form, enum product_kind kind, const struct mx_matrix *m,
                     struct panel panel, vi32 *to)
{
    const struct decoder d = decoder_of(m->dtype);
    const vu32 *codes = panel_of(&m->codes, m->packed_codes, panel);
    const vu32 *scales = panel_of(&m->scales, m->packed_scales, panel);
    size_t vectors = panel.vectors, count = codes_per_lane(form), length = group_length(kind);
    for (size_t k = 0; k < m->codes.run_length; k += count, to += count / length * vectors)
        for (size_t v = 0; v < vectors; v++, codes++) {
            vf32 scale = load_scale(scales + v, vectors, k / BLOCK);
            vu32 lanes = *codes;
            unrolled_for (int i = 0; i < codes_per_lane(form); i += (int)length) {
                vu32 w = (vu32)(decode(form, &d, lanes, i) * scale);
                if (kind == BFLOATS)
                    w = w >> 16 | ((vu32)(decode(form, &d, lanes, i + 1) * scale) & 0xffff0000);
                to[i / length * vectors + v] = (vi32)w;
            }
        }
}

INLINE void stream_as(enum code_form form, const struct mx_matrix *m, struct panel panel,
                      const struct product *p, vi32 *out)
{
    const struct decoder d = decoder_of(m->dtype);
    const vu32 *codes = panel_of(&m->codes, m->packed_codes, panel);
    const vu32 *scales = panel_of(&m->scales, m->packed_scales, panel);
    const char *row = p->input + p->rows[0] + p->runs[0];
    vf32 sums[2][PANEL_VECTORS] = {0}, scale[PANEL_VECTORS];
    for (size_t block = 0; block < m->scales.run_length; block++) {
        unrolled_for (int v = 0; v < PANEL_VECTORS; v++)
            scale[v] = load_scale(scales + v, PANEL_VECTORS, block);
        for (int k = 0; k < BLOCK; k += codes_per_lane(form), codes += PANEL_VECTORS) {
            fetch((uintptr_t)codes + STREAM_AHEAD, PANEL_VECTORS * sizeof *codes);
            unrolled_for (int i = 0; i < codes_per_lane(form); i++, row += sizeof(float))
                unrolled_for (int v = 0; v < PANEL_VECTORS; v++)
                    sums[i % 2][v] = multiply_add(decode(form, &d, codes[v], i) * scale[v],
                                                  (vf32)load_splat(row), sums[i % 2][v]);
        }
    }
    unrolled_for (int v = 0; v < PANEL_VECTORS; v++)
        out[v] = (vi32)(sums[0][v] + sums[1][v] + (p->bias ? (vf32)p->bias[v] : (vf32){0}));
}

#define BY_FORM(m, function, ...)                                                                  \
    ((m)->dtype == TOSA_FP4E2M1  ? function(NIBBLE_FLOATS, __VA_ARGS__)                            \
     : (m)->dtype == TOSA_MXINT8 ? function(FIXED_POINT, __VA_ARGS__)                              \
                                 : function(BYTE_FLOATS, __VA_ARGS__))

void widen_mx(const struct mx_matrix *m, struct panel panel, enum product_kind kind, vi32 *to)
{
    if (kind == FLOATS)
        BY_FORM(m, widen_as, FLOATS, m, panel, to);
    else
        BY_FORM(m, widen_as, BFLOATS, m, panel, to);
}

void stream_mx(const struct mx_matrix *m, struct panel panel, const struct product *product,
               vi32 *sums)
{
    BY_FORM(m, stream_as, m, panel, product, sums);
}
