/*
 * Packed weights: panels of columns, one column for each output channel. They keep their own type,
 * however narrow. Under many rows, each panel is widened into the cache just before its product.
 * Under a few, the weights stream from memory and are widened in registers.
 */
#pragma once

#include "base/arith.h"
#include "base/element.h"
#include "kernels/layer/product.h"

#define plan_matrix LEVELED(plan_matrix)
#define pack_panel LEVELED(pack_panel)
#define pack_constant LEVELED(pack_constant)
#define widen_panel LEVELED(widen_panel)
#define stream_panel LEVELED(stream_panel)

/* A column is `runs` runs of weights, each of which meets adjacent inputs. Zeros fill up the last
 * bundle of each run. It has no padding, so it may be part of a cache's key. */
struct matrix {
    enum product_kind kind;
    tosa_dtype dtype;
    size_t columns, runs, run_length;
    size_t run_groups, groups;
    size_t vectors, panel_vectors, panels;
    size_t vector_size, size; /* packed: of one vector of columns, and of all, aligned */
};

struct panel {
    size_t first_vector, vectors;
    size_t column, columns;
    size_t offset, size; /* in the packed matrix */
};

/* A bundle is the groups that one load brings for a vector of columns. */
INLINE size_t bundle_groups(enum product_kind kind, tosa_dtype dtype)
{
    return dtype == TOSA_INT4 ? 8 / group_length(kind) : 1;
}

INLINE size_t bundle_size(enum product_kind kind, tosa_dtype dtype)
{
    return LANES * bundle_groups(kind, dtype) * group_length(kind) * dtype_width(dtype) / 8;
}

INLINE bool is_narrow(enum product_kind kind, tosa_dtype dtype)
{
    return group_length(kind) * dtype_width(dtype) < 32;
}

/* Where a lane of INT4 has its k-th weight, in bits: so that each group takes a shift or two. */
INLINE int nibble_place(enum product_kind kind, int k)
{
    return kind == BYTES ? k % 4 * 8 + k / 4 * 4 : k % 2 * 16 + k / 2 * 4;
}

/* One group of a bundle, as the multiplier takes it. */
INLINE vi32 load_group(enum product_kind kind, tosa_dtype dtype, const char *bundle, int group)
{
    if (!is_narrow(kind, dtype))
        return load(bundle);
    if (kind == FLOATS)
        return load_lanes(dtype, bundle);
    if (dtype == TOSA_INT8)
        return (vi32)load_widened(bundle);
    if (kind == SHORTS)
        return (vi32)((vi16)((vu16)load(bundle) << (12 - 4 * group)) >> 12);
    return (vi32)((((vi8)((vu32)load(bundle) >> 4 * group) & 15) ^ 8) - 8);
}

struct matrix plan_matrix(enum product_kind kind, tosa_dtype dtype, size_t columns, size_t runs,
                          size_t run_length);

/* The same matrix in even panels of at most so many vectors. */
INLINE struct matrix with_panels(struct matrix m, size_t most)
{
    m.panels = divide_up(m.vectors, most);
    m.panel_vectors = divide_up(m.vectors, m.panels);
    return m;
}

INLINE struct panel panel_at(const struct matrix *m, size_t index)
{
    size_t first = index * m->panel_vectors, column = first * LANES;
    bool last = index + 1 == m->panels;
    size_t vectors = last ? m->vectors - first : m->panel_vectors;
    return (struct panel){first,
                          vectors,
                          column,
                          last ? m->columns - column : vectors * LANES,
                          first * m->vector_size,
                          vectors * m->vector_size};
}

/* Calls finish_bytes on some pixels of the panels from `first` up to `end`. */
INLINE void finish_panels(const struct finish *finish, const struct work *work,
                          const struct matrix *m, size_t pixel, size_t pixels, size_t first,
                          size_t end)
{
    if (!finish->epilogue.sum && !finish->epilogue.table)
        return;
    struct panel last = panel_at(m, end - 1);
    size_t column = panel_at(m, first).column;
    struct patch patch = patch_at(finish, work, m->columns, pixel, pixels, column,
                                  last.column + last.columns - column);
    finish_bytes(finish, &patch);
}

/* Writes one panel to its place in `packed`. Weights BY_INPUT have one run. */
void pack_panel(const struct matrix *m, struct panel panel, const struct weight_layout *layout,
                const void *weights, char *packed);

/* All panels, once for all plans. NULL when memory runs out. */
const char *pack_constant(const struct matrix *m, struct constant *weights,
                          const struct weight_layout *layout);

/* Writes a panel of narrow weights as multiply_panel takes them. Weights that become SHORTS lose
 * their `zero` point on the way. */
void widen_panel(const struct matrix *m, size_t vectors, const char *weights, int zero, vi32 *to);

/* Asks memory for bytes that are wanted soon. They need not exist. */
INLINE void fetch(uintptr_t address, size_t size)
{
    enum { LINE = 64 };
    unrolled_for (size_t line = 0; line < size; line += LINE) /* NOLINTNEXTLINE(*-int-to-ptr) */
        __builtin_prefetch((const void *)(address + line), 0, 2);
}

enum { STREAM_AHEAD = 8192 }; /* bytes */
enum { STREAM_ROWS = 4 };

/* The sums of a product of one run and up to STREAM_ROWS rows, by a whole panel of the matrix's own
 * type. It has no finish, and `sums` needs room for STREAM_ROWS rows. It `fetches` ahead if the
 * weights are likely to be far from the core. */
void stream_panel(const struct matrix *m, const struct product *product, bool fetches, vi32 *sums);
