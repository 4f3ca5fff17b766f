/* Weights packed for `multiply`: in panels of columns, one column for each output channel. */
#pragma once

#include "kernels/layer/product.h"

#define plan_matrix LEVELED(plan_matrix)
#define pack_matrix LEVELED(pack_matrix)
#define pack_bias LEVELED(pack_bias)

/* A column is `runs` runs of weights, each of which meets adjacent inputs. Zeros fill up the last
 * group of each run. */
struct matrix {
    enum product_kind kind;
    size_t columns, runs, run_length;
    size_t run_groups, groups;
    size_t vectors, panel_vectors, panels;
    size_t size; /* packed, aligned */
};

struct panel {
    size_t first_vector, vectors;
    size_t column, columns;
    size_t offset; /* in the packed matrix */
};

struct matrix plan_matrix(enum product_kind kind, size_t columns, size_t runs, size_t run_length);

INLINE struct panel panel_at(const struct matrix *m, size_t index)
{
    size_t first = index * m->panel_vectors, column = first * LANES;
    bool last = index + 1 == m->panels;
    return (struct panel){first, last ? m->vectors - first : m->panel_vectors, column,
                          last ? m->columns - column : m->panel_vectors * LANES,
                          first * m->groups * packed_vector_size(m->kind)};
}

INLINE size_t panel_size(const struct matrix *m, struct panel panel)
{
    return panel.vectors * m->groups * packed_vector_size(m->kind);
}

/* Calls finish_bytes on some pixels of the panels from `first` up to `end`. */
INLINE void finish_panels(const struct finish *finish, const struct work *work,
                          const struct matrix *m, size_t pixel, size_t pixels, size_t first,
                          size_t end)
{
    struct panel last = panel_at(m, end - 1);
    size_t column = panel_at(m, first).column;
    struct patch patch = patch_at(finish, work, m->columns, pixel, pixels, column,
                                  last.column + last.columns - column);
    finish_bytes(finish, &patch);
}

/* Weights BY_INPUT have one run. */
void pack_matrix(const struct matrix *m, const void *weights, enum weight_order order,
                 char *packed);

/* Subtracts from each column's 32-bit bias what the input's zero point adds to its sum. */
void pack_bias(const struct matrix *m, const char *packed, int32_t input_zero, int32_t weight_zero,
               vi32 *bias);
