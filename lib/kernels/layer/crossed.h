/*
 * A product with a third fewer multiplications, for a CPU whose adders would be idle beside its
 * multipliers. For two terms of a sum, by Winograd's identity of 1968,
 *
 *     a * u + b * v = (a + v) * (b + u) - a * b - u * v
 *
 * where a * b belongs to the row and u * v to the column, so each is found only once. Of each three
 * groups the first two are crossed so, and the third is multiplied as usual: that gives two
 * additions to each two multiplications.
 *
 * Integers of 16 bits stay exact while a + v fits. Floats would lose the smaller of a and v, so
 * each row and each column is first balanced: a power of two brings its length near 1, and mixed
 * signs on a and u keep the extra terms from piling up. The error is then about that of the plain
 * sum, but it follows the largest input of the row. Only TOSA's global bound allows that.
 */
#pragma once

#include "kernels/cpu.h"
#include "kernels/layer/matrix.h"

#define multiply_crossed LEVELED(multiply_crossed)
#define balance_rows LEVELED(balance_rows)
#define balance_weights LEVELED(balance_weights)
#define balance_matrix LEVELED(balance_matrix)
#define find_starts LEVELED(find_starts)
#define find_crossings LEVELED(find_crossings)

INLINE bool can_cross(void)
{
    return CROSSING_FEATURE != 0 && cpu_features() & CROSSING_FEATURE;
}

/* The most vectors of columns that are computed together, out of so many. */
INLINE size_t crossed_width(size_t vectors)
{
    return vectors % 2 ? 3 : 2;
}

/* Of a vector of columns of floats. */
struct column_terms {
    vf32 scale, gain; /* which undoes the scale */
    vf32 start;       /* less the products u * v */
    bool is_balanced; /* unless its panel has a column that is sparse, huge, tiny or not finite */
};

/* The products a * b of each row, negated. A float's has been multiplied by the row's gain. Both
 * need room for a whole vector. */
struct row_terms {
    int32_t *crossings;
    float *gains;
};

/* What a crossed product has besides. Its rows are one run each. With integers, the columns' terms
 * are in the product's bias. */
struct crossing {
    const size_t *rows; /* the product's first ones, where `terms` begin */
    struct row_terms terms;
    const struct column_terms *columns;
    size_t ahead_size; /* of the weights that are wanted next; 0 if they are near */
    bool streams;      /* a layer of FLOATS that has just one row */
};

/* Like multiply_panel, for up to three vectors: of FLOATS with a finish, or of SHORTS without. */
void multiply_crossed(const struct product *product);

/* Rows of `groups` groups, `pitch` bytes apart. */
struct rows {
    const char *first;
    size_t count, groups, pitch;
};

/* For rows of SHORTS. It reads up to LANES rows too many. */
void find_crossings(struct rows rows, int32_t *crossings);

/* The bias of a panel of SHORTS: the products u * v, negated. */
void find_starts(const vi32 *weights, size_t groups, size_t vectors, vi32 *starts);

/* Writes rows of FLOATS balanced, in whole vectors and up to three rows too many; `to` may be where
 * they are. A row that is huge, tiny or not finite gets a gain of -0, and the result is then false.
 */
bool balance_rows(struct rows rows, char *to, size_t to_pitch, struct row_terms terms);

/* Packs constant weights of FLOATS, once for all plans, and finds each vector's terms. Those of
 * FP32 are balanced where they can be; narrow ones are left as they are. NULL when memory runs out.
 */
const struct column_terms *balance_matrix(const struct matrix *m, struct constant *weights,
                                          const struct weight_layout *layout, const char **packed);

/* Writes `width` vectors of columns from a packed panel of `vectors` as a panel of FP32, balanced;
 * or, if it `undoes`, as they were before that. */
void balance_weights(const struct matrix *m, const char *weights, size_t vectors, size_t width,
                     const struct column_terms *columns, bool undoes, vf32 *to);
