#include "kernels/layer/folded.h"

#include "base/arith.h"
#include "kernels/layer/methods.h"

struct folding_key {
    struct folding folding;
    struct weight_layout layout;
};

static void derive_folded(void *to, const void *weights, const void *params)
{
    const struct folding_key *key = params;
    const struct folding *f = &key->folding;
    const struct weight_layout *layout = &key->layout;
    size_t step = folded_step(f), padded = round_up(f->run_length, step);
    for (size_t column = 0; column < layout->channels; column++)
        for (size_t i = 0; i < layout->depth; i++) {
            size_t k = i / f->run_length * padded + i % f->run_length;
            size_t place = (k / step * folded_columns(f) + column) * step + k % step;
            size_t index = layout->order == BY_INPUT ? i * layout->channels + column
                                                     : column * layout->depth + i;
            if (f->kind == FLOATS)
                ((float *)to)[place] = load_float(layout->dtype, weights, index);
            else if (f->kind == BFLOATS)
                ((uint16_t *)to)[place] = ((const uint16_t *)weights)[index];
            else
                store_int(f->kind == BYTES ? TOSA_INT8 : TOSA_INT16, to, place,
                          weight_at(layout, weights, index) - layout->zero);
        }
}

const char *fold_weights(const struct folding *f, const struct layer_spec *spec)
{
    struct folding_key key = {*f, spec->layout};
    size_t steps = f->runs * divide_up(f->run_length, folded_step(f));
    return constant_derive(spec->weights, derive_folded, &key, sizeof key,
                           steps * f->vectors * VECTOR_BYTES);
}

/* The constants of one specialisation. */
struct tile_form {
    enum product_kind kind;
    int lanes, rows, vectors;
};

enum { MAX_ROWS = 8 };

INLINE void add_step(struct tile_form t, const char *const row[], size_t at, vi32 mask,
                     const vi32 *weights, vi32 *sums)
{
    vi32 w[MAX_FOLDED_VECTORS];
    unrolled_for (int v = 0; v < t.vectors; v++)
        w[v] = weights[v];
    unrolled_for (int r = 0; r < t.rows; r++) {
        vi32 a = (t.lanes == 2 ? load_pair(row[r] + at) : load_block(row[r] + at)) & mask;
        unrolled_for (int v = 0; v < t.vectors; v++)
            sums[r * t.vectors + v] = accumulate(t.kind, sums[r * t.vectors + v], a, w[v]);
    }
}

/* What follows a run meets weights of zero. A float there may be infinite, so it is masked. */
INLINE void sum_tile(struct tile_form t, const struct product *p, const size_t *rows, size_t tail,
                     vi32 *sums)
{
    const char *row[MAX_ROWS];
    unrolled_for (int r = 0; r < t.rows; r++)
        row[r] = p->input + rows[r];
    bool masks = sums_floats(t.kind) && tail;
    vi32 place = lane_numbers() % t.lanes * 4, size = splat((int32_t)tail);
    vi32 mask = (place + 4 <= size) | ((place + 2 <= size) & 0xffff);
    const vi32 *weights = (const vi32 *)p->weights;
    size_t step = 4 * t.lanes, run_size = 4 * p->run_groups - masks * step;
    const size_t *run = p->runs, *last = run + p->n_runs;
    do {
        size_t at = *run, end = at + run_size;
        if (!sums_floats(t.kind) || run_size)
            do {
                add_step(t, row, at, splat(-1), weights, sums);
                weights += t.vectors;
            } while ((at += step) != end);
        if (masks) {
            add_step(t, row, at, mask, weights, sums);
            weights += t.vectors;
        }
    } while (++run != last);
    unrolled_for (int i = 0; i < t.rows * t.vectors; i++)
        sums[i] = settled(sums[i]);
}

/* One vector of results, from as many of sums as a column has lanes, `step` apart. */
INLINE vi32 unfold(struct tile_form t, const vi32 *sums, int step, vi32 bias)
{
    vi32 v = add_pairs(sums_floats(t.kind), sums[0], sums[step]);
    if (t.lanes == 2)
        v = order_halves(v);
    else
        v = order_quarters(
            add_pairs(sums_floats(t.kind), v,
                      add_pairs(sums_floats(t.kind), sums[2 * step], sums[3 * step])));
    return sums_floats(t.kind) ? add_floats(v, bias) : add(v, bias);
}

INLINE void run_tiles(enum product_kind kind, int lanes, int vectors, const struct product *p,
                      size_t tail, size_t apart, vi32 *out)
{
    struct tile_form t = {kind, lanes, vectors == 1 || VECTOR_REGISTERS == 32 ? MAX_ROWS : 4,
                          vectors};
    size_t count = p->patch.rows, whole = count / t.rows * t.rows, last_rows[MAX_ROWS];
    for (size_t r = 0; r < MAX_ROWS; r++)
        last_rows[r] = p->rows[min_int(whole + r, count - 1)];
    for (size_t first = 0; first < count; first += t.rows) {
        vi32 sums[MAX_ROWS * MAX_FOLDED_VECTORS] = {0};
        sum_tile(t, p, first < whole ? p->rows + first : last_rows, tail, sums);
        if (vectors > 1 && apart)
            unrolled_for (int r = 0; r < t.rows; r += lanes, out++)
                unrolled_for (int v = 0; v < vectors; v++)
                    out[v * apart] = unfold(t, sums + r * vectors + v, vectors, p->bias[v]);
        else
            unrolled_for (int i = 0; i * lanes < t.rows * vectors; i++)
                *out++ = unfold(t, sums + i * lanes, 1, p->bias[i % vectors]);
    }
}

INLINE void run_kind(enum product_kind kind, const struct folding *f, const struct product *p,
                     size_t apart, vi32 *sums)
{
    size_t tail = f->run_length * 4 / group_length(kind) & (4 * f->lanes - 1);
#define RUN_IF(LANES_EACH, VECTORS)                                                                \
    if (f->lanes == (LANES_EACH) && f->vectors == (VECTORS))                                       \
    run_tiles(kind, LANES_EACH, VECTORS, p, tail, apart, sums)
    RUN_IF(2, 1);
    RUN_IF(2, 2);
    RUN_IF(2, 3);
    RUN_IF(4, 1);
    RUN_IF(4, 2);
    RUN_IF(4, 3);
}

void multiply_folded(const struct folding *f, const struct product *product, size_t apart,
                     vi32 *sums)
{
    if (f->kind == FLOATS)
        run_kind(FLOATS, f, product, apart, sums);
    else if (f->kind == SHORTS)
        run_kind(SHORTS, f, product, apart, sums);
#ifdef DOT_BF16_FEATURE
    else if (f->kind == BFLOATS)
        run_kind(BFLOATS, f, product, apart, sums);
#endif
    else if (HAS_DOT_I8)
        run_kind(BYTES, f, product, apart, sums);
}
