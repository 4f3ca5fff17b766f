/*
 * The matrix product under every convolution. Four bytes of a row are spread over all lanes and
 * multiplied by one group of packed weights in each, whatever the types: so one body serves all.
 */
#pragma once

#include "kernels/layer/finish.h"

#define multiply LEVELED(multiply)

enum product_kind {
    BYTES_BY_BYTES, /* only where HAS_DOT_I8 */
    SHORTS_BY_BYTES,
    SHORTS_BY_SHORTS,
    FLOATS_BY_FLOATS,
};

/* The most vectors of columns that are computed together. */
enum { PANEL_VECTORS = VECTOR_REGISTERS / 8 };

/* Elements in a group. */
INLINE size_t group_length(enum product_kind kind)
{
    return kind == BYTES_BY_BYTES ? 4 : kind == FLOATS_BY_FLOATS ? 1 : 2;
}

/* Bytes of one group of weights for a vector of columns. */
INLINE size_t packed_vector_size(enum product_kind kind)
{
    return kind == SHORTS_BY_BYTES ? VECTOR_BYTES / 2 : VECTOR_BYTES;
}

INLINE vi32 load_weights(enum product_kind kind, const void *from)
{
    return kind == SHORTS_BY_BYTES ? (vi32)load_widened(from) : load(from);
}

INLINE vi32 accumulate(enum product_kind kind, vi32 sum, vi32 a, vi32 w)
{
#if HAS_DOT_I8
    if (kind == BYTES_BY_BYTES)
        return dot_i8(sum, (vi8)a, (vi8)w);
#endif
    if (kind == FLOATS_BY_FLOATS)
        return dot_f32(sum, (vf32)a, (vf32)w);
    return dot_i16(sum, (vi16)a, (vi16)w);
}

/* Group g of row r is the four bytes at input + rows[r] + offsets[g]. */
struct product {
    enum product_kind kind;
    const char *input;
    const uint32_t *rows, *offsets;
    size_t groups;
    const char *weights; /* one panel: for each group, `vectors` vectors */
    size_t vectors;
    const vi32 *bias;      /* or NULL */
    const vi32 *row_terms; /* to subtract from each row's integer sums; or NULL */
    /* One to INT8 or FP32, which is done in registers; or NULL, which stores the sums. */
    const struct finish *finish;
    struct patch patch;
    /* Within this many bytes of the patch's start, a row's last vector may spill past its columns:
     * the caller writes what lies there later. */
    size_t room;
};

void multiply(const struct product *product);

/* About how many nanoseconds `rows` rows take by `vectors` vectors of columns, epilogue included.
 */
INLINE double product_cost(size_t rows, size_t groups, size_t vectors)
{
    return (double)(rows + 1) * (double)(groups + 6) * (double)vectors / 4;
}
