/*
 * The matrix product under every convolution. Four bytes of a row are spread over all lanes and
 * multiplied by one group of packed weights in each, whatever the types: so one body serves all.
 */
#pragma once

#include "kernels/layer/finish.h"

#define multiply_panel LEVELED(multiply_panel)
#define store_within LEVELED(store_within)

/* What the multiplier takes, on both sides. */
enum product_kind {
    BYTES, /* only where HAS_DOT_I8 */
    SHORTS,
    FLOATS,
    BFLOATS, /* only on a CPU with DOT_BF16_FEATURE */
};

/* The most vectors of columns that are computed together. */
enum { PANEL_VECTORS = VECTOR_REGISTERS / 8 };

/* Runs a statement in which `name` is a constant: a panel's count of vectors. */
#define WITH_PANEL_VECTORS(name, count, ...)                                                       \
    do {                                                                                           \
        if ((count) == PANEL_VECTORS) {                                                            \
            enum { name = PANEL_VECTORS };                                                         \
            __VA_ARGS__;                                                                           \
        } else if ((count) == 1 || PANEL_VECTORS == 2) {                                           \
            enum { name = 1 };                                                                     \
            __VA_ARGS__;                                                                           \
        } else if ((count) == 2) {                                                                 \
            enum { name = 2 };                                                                     \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            enum { name = PANEL_VECTORS - 1 };                                                     \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

INLINE bool sums_floats(enum product_kind kind)
{
    return kind == FLOATS || kind == BFLOATS;
}

/* Elements in a group. */
INLINE size_t group_length(enum product_kind kind)
{
    return kind == BYTES ? 4 : kind == FLOATS ? 1 : 2;
}

INLINE vi32 accumulate(enum product_kind kind, vi32 sum, vi32 a, vi32 w)
{
#if HAS_DOT_I8
    if (kind == BYTES)
        return dot_i8(sum, (vi8)a, (vi8)w);
#endif
#ifdef DOT_BF16_FEATURE
    if (kind == BFLOATS)
        return dot_bf16(sum, (vi16)a, (vi16)w);
#endif
    if (kind == FLOATS)
        return dot_f32(sum, (vf32)a, (vf32)w);
    return dot_i16(sum, (vi16)a, (vi16)w);
}

/* Row r is `n_runs` runs of `run_groups` groups, and run i begins at input + rows[r] + runs[i]. */
struct product {
    enum product_kind kind;
    const char *input;
    const size_t *rows, *runs;
    size_t n_runs, run_groups;
    const char *weights; /* one panel: for each group, `vectors` vectors */
    size_t vectors;
    const char *ahead;        /* the weights that are wanted next; they need not exist */
    const vi32 *bias;         /* or NULL */
    const int32_t *row_terms; /* to subtract from each row's integer sums; or NULL */
    /* One that is done in registers; or NULL, which stores the sums. */
    const struct finish *finish;
    struct patch patch;
    /* Within this many bytes of the patch's start, a row's last vector may spill past its columns:
     * the caller writes what lies there later. */
    size_t room;
    const struct crossing *crossing; /* for multiply_crossed */
};

/* Moves a product on past the rows that it has, to the next `count`. */
INLINE void advance(struct product *p, size_t count)
{
    size_t done = p->patch.rows;
    p->rows += done;
    p->row_terms = p->row_terms ? p->row_terms + done : NULL;
    p->patch.out += done * p->patch.pitch;
    if (p->patch.residual)
        p->patch.residual += done * p->patch.residual_pitch;
    p->patch.rows = count;
}

typedef void multiply_fn(const struct product *product);

multiply_fn multiply_panel;

/* Calls a function that stores whole vectors. Rows that have no room for that pass through a
 * buffer. */
void store_within(multiply_fn *kernel, const struct product *product);

/* Whether multiply_panel can do a finish. */
INLINE bool finishes_in_registers(enum product_kind kind, const struct finish *finish)
{
    return !finish->long_scales && finish->size <= (!finish->scales ? 4 : kind == BYTES ? 1 : 2);
}

/* About how many nanoseconds `rows` rows take by `vectors` vectors of columns, epilogue included.
 */
INLINE double product_cost(size_t rows, size_t groups, size_t vectors)
{
    return (double)(rows + 1) * (double)(groups + 6) * (double)vectors * DOT_COST;
}
