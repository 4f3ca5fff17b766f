#include "kernels/layer/matrix.h"

#include "base/arith.h"

struct matrix plan_matrix(enum product_kind kind, size_t columns, size_t runs, size_t run_length)
{
    struct matrix m = {.kind = kind, .columns = columns, .runs = runs, .run_length = run_length};
    m.run_groups = divide_up(run_length, group_length(kind));
    m.groups = runs * m.run_groups;
    m.vectors = divide_up(columns, LANES);
    m.panels = divide_up(m.vectors, PANEL_VECTORS);
    m.panel_vectors = divide_up(m.vectors, m.panels);
    m.size = size_aligned(m.vectors * m.groups * packed_vector_size(kind));
    return m;
}

/* Moves groups of `lane` bytes from each column to their places: a transposition, which goes in
 * blocks that stay in the cache. */
INLINE void pack_by_channel(size_t lane, const struct matrix *m, struct panel panel,
                            const char *weights, char *packed)
{
    enum { BLOCK = 32 };
    size_t run_size = m->run_length * lane / group_length(m->kind), whole = run_size / lane;
    size_t pitch = panel.vectors * LANES * lane;
    for (size_t run = 0; run < m->runs; run++)
        for (size_t block = 0; block < m->run_groups; block += BLOCK)
            for (size_t column = 0; column < panel.columns; column++) {
                const char *from = weights + ((panel.column + column) * m->runs + run) * run_size;
                char *to = packed + run * m->run_groups * pitch + column * lane;
                size_t group = block;
                for (size_t end = min_int(block + BLOCK, whole); group < end; group++)
                    memcpy(to + group * pitch, from + group * lane, lane);
                if (group < block + BLOCK && group < m->run_groups)
                    memcpy(to + group * pitch, from + group * lane, run_size % lane);
            }
}

/* Makes one vector of groups from `count` elements of each of `rows` rows. */
INLINE void interleave(size_t size, size_t length, char *restrict to, const char *restrict from,
                       size_t pitch, size_t rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        unrolled_for (size_t row = 0; row < rows; row++)
            memcpy(to + (i * length + row) * size, from + row * pitch + i * size, size);
}

INLINE void pack_by_input(enum product_kind kind, const struct matrix *m, struct panel panel,
                          const char *weights, char *packed)
{
    size_t length = group_length(kind), size = packed_vector_size(kind) / LANES / length;
    size_t pitch = m->columns * size;
    for (size_t row = 0; row < m->run_length; row += length)
        for (size_t i = 0; i < panel.columns; i += LANES, packed += packed_vector_size(kind)) {
            const char *from = weights + row * pitch + (panel.column + i) * size;
            size_t rows = min_int(m->run_length - row, length);
            size_t count = min_int(panel.columns - i, LANES);
            if (rows == length && count == LANES)
                interleave(size, length, packed, from, pitch, length, LANES);
            else
                interleave(size, length, packed, from, pitch, rows, count);
        }
}

static void pack_panel(const struct matrix *m, struct panel panel, const char *weights,
                       enum weight_order order, char *packed)
{
    if (order == BY_CHANNEL && m->kind == SHORTS_BY_BYTES)
        pack_by_channel(2, m, panel, weights, packed);
    else if (order == BY_CHANNEL)
        pack_by_channel(4, m, panel, weights, packed);
    else if (m->kind == BYTES_BY_BYTES)
        pack_by_input(BYTES_BY_BYTES, m, panel, weights, packed);
    else if (m->kind == SHORTS_BY_BYTES)
        pack_by_input(SHORTS_BY_BYTES, m, panel, weights, packed);
    else if (m->kind == SHORTS_BY_SHORTS)
        pack_by_input(SHORTS_BY_SHORTS, m, panel, weights, packed);
    else
        pack_by_input(FLOATS_BY_FLOATS, m, panel, weights, packed);
}

void pack_matrix(const struct matrix *m, const void *weights, enum weight_order order, char *packed)
{
    if (m->columns % LANES || m->run_length % group_length(m->kind))
        memset(packed, 0, m->size);
    for (size_t i = 0; i < m->panels; i++)
        pack_panel(m, panel_at(m, i), weights, order, packed + panel_at(m, i).offset);
}

INLINE vu32 sum_columns(enum product_kind kind, const char *packed, size_t pitch, size_t groups)
{
    vi32 sums = {0}, ones = splat(kind == BYTES_BY_BYTES ? 0x01010101 : 0x10001);
    for (size_t group = 0; group < groups; group++)
        sums = accumulate(kind, sums, ones, load_weights(kind, packed + group * pitch));
    return (vu32)sums;
}

void pack_bias(const struct matrix *m, const char *packed, int32_t input_zero, int32_t weight_zero,
               vi32 *bias)
{
    size_t size = packed_vector_size(m->kind);
    uint32_t zeros = (uint32_t)(m->runs * m->run_length) * (uint32_t)weight_zero;
    for (size_t v = 0; input_zero && v < m->vectors; v++) {
        struct panel panel = panel_at(m, v / m->panel_vectors);
        const char *first = packed + panel.offset + (v - panel.first_vector) * size;
        vu32 sums = m->kind == BYTES_BY_BYTES
                        ? sum_columns(BYTES_BY_BYTES, first, panel.vectors * size, m->groups)
                        : sum_columns(SHORTS_BY_BYTES, first, panel.vectors * size, m->groups);
        bias[v] = (vi32)((vu32)bias[v] - (sums - zeros) * (uint32_t)input_zero);
    }
}
