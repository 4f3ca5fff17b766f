#include "base/arith.h"
#include "kernels/layer/tile.h"

/* What becomes of a tile's sums. */
enum ending {
    AS_SUMS,
    AS_FLOATS,
    AS_ELABORATE_BYTES, /* these are in the order of the forms */
    AS_SIMPLE_BYTES,
    AS_BYTES_IN_FLOATS,
    AS_BYTES_AWAY_IN_FLOATS,
    AS_ELABORATE_SHORTS,
    AS_SIMPLE_SHORTS,
    ENDINGS
};

static enum ending ending_of(const struct product *p)
{
    const struct finish *finish = p->finish;
    if (!finish || !finish->scales)
        return finish && finish->floats ? AS_FLOATS : AS_SUMS;
    return (finish->size == 1 ? AS_ELABORATE_BYTES : AS_ELABORATE_SHORTS) +
           (int)form_at(finish, p->patch.first_vector, p->vectors);
}

INLINE enum scale_form form_of(enum ending ending)
{
    return (enum scale_form)(
        ending - (ending < AS_ELABORATE_SHORTS ? AS_ELABORATE_BYTES : AS_ELABORATE_SHORTS));
}

/* The constants of one loop of tiles. Each ending is a function of its own, which leaves the
 * compiler no cause to spill a tile, or to hoist the work of one ending above another. */
struct tiling {
    enum product_kind kind;
    enum ending ending;
    int vectors, rows;
};

INLINE void start_tile(struct tiling t, const struct product *p, const vi32 *bias, size_t first,
                       tile sums)
{
    unrolled_for (int i = 0; i < t.rows * t.vectors; i++)
        sums[i] = bias[i % t.vectors];
    if (!sums_floats(t.kind) && p->row_terms)
        unrolled_for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] = subtract(sums[i], splat(p->row_terms[first + i / t.vectors]));
}

/* Meanwhile it fetches a quarter of a panel from `ahead`, and returns where it got to. So the first
 * four tiles fetch the next panel. */
INLINE uintptr_t sum_tile(struct tiling t, const struct product *p, size_t first, uintptr_t ahead,
                          tile sums)
{
    size_t row[MAX_ROWS], step = t.vectors * VECTOR_BYTES;
    unrolled_for (int r = 0; r < t.rows; r++)
        row[r] = p->rows[first + r];
    const char *weights = p->weights;
    const size_t *run = p->runs;
    do {
        const char *at = p->input + *run, *end = at + 4 * p->run_groups;
        do {
            vi32 w[PANEL_VECTORS];
            unrolled_for (int v = 0; v < t.vectors; v++)
                w[v] = settled(load(weights + v * VECTOR_BYTES));
            if (t.vectors == PANEL_VECTORS && t.rows > 2 && step >= 64) {
                __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(*-int-to-ptr) */
                ahead += step / 4;
            }
            unrolled_for (int r = 0; r < t.rows; r++) {
                vi32 a = load_splat(at + row[r]);
                unrolled_for (int v = 0; v < t.vectors; v++)
                    sums[r * t.vectors + v] = accumulate(t.kind, sums[r * t.vectors + v], a, w[v]);
            }
            weights += step;
        } while ((at += 4) != end);
    } while (++run != p->runs + p->n_runs);
    settle_tile(t.rows * t.vectors, sums);
    return ahead;
}

INLINE void end_tile(struct tiling t, const struct product *p, tile sums, struct target to)
{
    const struct finish *finish = p->finish;
    if (t.ending == AS_SUMS) {
        store_as(TO_FP32, t.rows, t.vectors, sums, to);
    } else if (t.ending == AS_FLOATS) {
        finish_float_tile(t.rows, t.vectors, finish, p->patch.first_vector, sums, to);
    } else {
        enum scale_form form = form_of(t.ending);
        rescale_tile(form, t.rows, t.vectors, scales_at(form, finish, p->patch.first_vector), sums);
        if (t.ending < AS_ELABORATE_SHORTS)
            store_bytes(form, t.rows, t.vectors, finish, sums, to);
        else
            store_shorts(t.rows, t.vectors, finish, sums, to);
    }
}

/* Does as many tiles as fit from row `first` on, and returns the row after them. */
INLINE size_t run_tiles(struct tiling t, const struct product *p, const vi32 *bias, size_t first)
{
    uintptr_t ahead = (uintptr_t)p->ahead;
    for (; first + t.rows <= p->patch.rows; first += t.rows) {
        tile sums;
        start_tile(t, p, bias, first, sums);
        ahead =
            sum_tile(t, p, first, first < 4 * (size_t)t.rows ? ahead : (uintptr_t)p->weights, sums);
        end_tile(t, p, sums, target_of(&p->patch, first));
    }
    return first;
}

INLINE void run_panel(enum product_kind kind, enum ending ending, int vectors,
                      const struct product *p)
{
    vi32 bias[PANEL_VECTORS];
    unrolled_for (int v = 0; v < vectors; v++) {
        bias[v] = p->bias ? p->bias[v] : (vi32){0};
        if (ending == AS_BYTES_IN_FLOATS || ending == AS_BYTES_AWAY_IN_FLOATS)
            bias[v] = start_sum(IN_FLOATS, scales_at(IN_FLOATS, p->finish, p->patch.first_vector),
                                v, bias[v]);
    }
    /* The end of a shallow tile overlaps with the next one's products, if it is small enough. */
    bool is_shallow = kind == BYTES && vectors == 4 && p->n_runs * p->run_groups <= 24;
    struct tiling full = {kind, ending, vectors,
                          vectors * MAX_ROWS <= VECTOR_REGISTERS / 2 ? MAX_ROWS : 6};
    size_t first = is_shallow ? 0 : run_tiles(full, p, bias, 0);
    first = run_tiles((struct tiling){kind, ending, vectors, 4}, p, bias, first);
    first = run_tiles((struct tiling){kind, ending, vectors, 2}, p, bias, first);
    run_tiles((struct tiling){kind, ending, vectors, 1}, p, bias, first);
}

/* Calls X(kind, ending) for each pair that the level has. */
#define FLOAT_ENDINGS(X, kind) X(kind, AS_SUMS) X(kind, AS_FLOATS)
#if FUSES_MULTIPLY_ADD
#define BYTE_ENDINGS(X, kind)                                                                      \
    X(kind, AS_SUMS)                                                                               \
    X(kind, AS_BYTES_IN_FLOATS)                                                                    \
    X(kind, AS_BYTES_AWAY_IN_FLOATS) X(kind, AS_SIMPLE_BYTES) X(kind, AS_ELABORATE_BYTES)
#else
#define BYTE_ENDINGS(X, kind) X(kind, AS_SUMS) X(kind, AS_SIMPLE_BYTES) X(kind, AS_ELABORATE_BYTES)
#endif
#if HAS_DOT_I8
#define BYTE_PRODUCTS(X) BYTE_ENDINGS(X, BYTES)
#else
#define BYTE_PRODUCTS(X)
#endif
#ifdef DOT_BF16_FEATURE
#define BFLOAT_PRODUCTS(X) FLOAT_ENDINGS(X, BFLOATS)
#else
#define BFLOAT_PRODUCTS(X)
#endif
#define SHORT_PRODUCTS(X)                                                                          \
    BYTE_ENDINGS(X, SHORTS) X(SHORTS, AS_SIMPLE_SHORTS) X(SHORTS, AS_ELABORATE_SHORTS)
#define PRODUCTS(X) BYTE_PRODUCTS(X) SHORT_PRODUCTS(X) FLOAT_ENDINGS(X, FLOATS) BFLOAT_PRODUCTS(X)

#define DEFINE_MULTIPLY(kind, ending)                                                              \
    static void multiply_##kind##_##ending(const struct product *p)                                \
    {                                                                                              \
        WITH_PANEL_VECTORS(count, p->vectors, run_panel(kind, ending, count, p));                  \
    }
PRODUCTS(DEFINE_MULTIPLY)

void store_within(multiply_fn *kernel, const struct product *product)
{
    enum { BUFFERED_ROWS = 24, PITCH = PANEL_VECTORS * VECTOR_BYTES };
    const struct patch *patch = &product->patch;
    const struct finish *finish = product->finish;
    size_t element = finish ? finish->size : 4, size = patch->columns * element;
    size_t width = product->vectors * LANES * element;
    if (width == size) {
        kernel(product);
        return;
    }
    size_t safe = product->room < width ? 0 : (product->room - width) / patch->pitch + 1;
    struct product part = *product;
    part.patch.rows = safe < patch->rows ? safe / MAX_ROWS * MAX_ROWS : patch->rows;
    kernel(&part);
    for (size_t left = patch->rows - part.patch.rows; left; left -= part.patch.rows) {
        advance(&part, min_int(left, BUFFERED_ROWS));
        vi32 buffer[BUFFERED_ROWS * PANEL_VECTORS];
        struct product buffered = part;
        buffered.patch.out = (char *)buffer;
        buffered.patch.pitch = PITCH;
        if (finish && finish->floats && patch->residual) {
            copy_rows(buffer, PITCH, part.patch.residual, patch->residual_pitch, part.patch.rows,
                      patch->columns * finish->residual_size);
            buffered.patch.residual = (const char *)buffer;
            buffered.patch.residual_pitch = PITCH;
        }
        kernel(&buffered);
        copy_rows(part.patch.out, patch->pitch, buffer, PITCH, part.patch.rows, size);
    }
}

void multiply_panel(const struct product *product)
{
#define NAME_MULTIPLY(kind, ending) [kind][ending] = multiply_##kind##_##ending,
    static multiply_fn *const all[][ENDINGS] = {PRODUCTS(NAME_MULTIPLY)};
    store_within(all[product->kind][ending_of(product)], product);
}
