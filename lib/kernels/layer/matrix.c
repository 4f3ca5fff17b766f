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

/* Transposes a square of 16 bytes a side, whose elements have `lane` bytes: two, or four. */
INLINE void transpose_square(size_t lane, char *to, size_t to_pitch, const char *from,
                             size_t from_pitch)
{
    typedef int16_t line __attribute__((vector_size(16)));
    size_t side = sizeof(line) / lane;
    line lines[8], zipped[8];
    unrolled_for (size_t i = 0; i < side; i++)
        memcpy(&lines[i], from + i * from_pitch, sizeof(line));
    unrolled_for (size_t done = 1; done < side; done *= 2) {
        unrolled_for (size_t i = 0; i < side / 2; i++) {
            line a = lines[i], b = lines[i + side / 2];
            zipped[2 * i] = lane == 2 ? __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11)
                                      : __builtin_shufflevector(a, b, 0, 1, 8, 9, 2, 3, 10, 11);
            zipped[2 * i + 1] = lane == 2
                                    ? __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                                    : __builtin_shufflevector(a, b, 4, 5, 12, 13, 6, 7, 14, 15);
        }
        unrolled_for (size_t i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
    unrolled_for (size_t i = 0; i < side; i++)
        memcpy(to + i * to_pitch, &lines[i], sizeof(line));
}

/* Moves one run's groups of `lane` bytes from each column to their places. */
INLINE void pack_run(size_t lane, struct panel panel, const char *from, size_t from_pitch,
                     size_t size, char *to)
{
    size_t side = 16 / lane, pitch = panel.vectors * LANES * lane;
    size_t square_columns = panel.columns / side * side, square_size = size / 16 * 16;
    for (size_t column = 0; column < square_columns; column += side)
        for (size_t at = 0; at < square_size; at += 16)
            transpose_square(lane, to + at / lane * pitch + column * lane, pitch,
                             from + column * from_pitch + at, from_pitch);
    for (size_t column = 0; column < panel.columns; column++)
        for (size_t at = column < square_columns ? square_size : 0; at < size; at += lane)
            memcpy(to + at / lane * pitch + column * lane, from + column * from_pitch + at,
                   min_int(size - at, lane));
}

/* A long run goes in pieces, whose places stay in the cache. */
INLINE void pack_by_channel(size_t lane, const struct matrix *m, struct panel panel,
                            const char *weights, char *packed)
{
    enum { PIECE = 256 };
    size_t size = m->run_length * lane / group_length(m->kind);
    size_t pitch = panel.vectors * LANES * lane;
    for (size_t run = 0; run < m->runs; run++)
        for (size_t at = 0; at < size; at += PIECE)
            pack_run(lane, panel, weights + (panel.column * m->runs + run) * size + at,
                     m->runs * size, min_int(size - at, PIECE),
                     packed + (run * m->run_groups + at / lane) * pitch);
}

/* Turns a vector from each row of a group into whole groups, in the order of their columns. */
INLINE void zip_rows(enum product_kind kind, const vi32 rows[4], vi32 groups[4])
{
    unrolled_for (int half = 0; half < 2; half++) {
        if (kind == BYTES_BY_BYTES) {
            vi16 a = (vi16)zip_i8((vi8)part_quarters(rows[0]), (vi8)part_quarters(rows[1]), half);
            vi16 b = (vi16)zip_i8((vi8)part_quarters(rows[2]), (vi8)part_quarters(rows[3]), half);
            groups[2 * half] = (vi32)zip_i16(a, b, false);
            groups[2 * half + 1] = (vi32)zip_i16(a, b, true);
        } else {
            vi32 a = part_halves(rows[0]), b = part_halves(rows[1]);
            groups[half] = kind == SHORTS_BY_BYTES ? (vi32)zip_i8((vi8)a, (vi8)b, half)
                                                   : (vi32)zip_i16((vi16)a, (vi16)b, half);
        }
    }
}

/* A panel's columns of bytes fit one vector; of wider weights they may take several. */
INLINE void pack_by_input(enum product_kind kind, const struct matrix *m, struct panel panel,
                          const char *weights, char *packed)
{
    size_t length = group_length(kind), size = packed_vector_size(kind) / LANES / length;
    size_t pitch = m->columns * size, total = m->run_length * pitch;
    size_t width = panel.vectors * LANES * size, wanted = panel.columns * size;
    for (size_t at = panel.column * size; at < total;
         at += length * pitch, packed += length * width)
        for (size_t i = 0; i < width; i += VECTOR_BYTES) {
            vi32 rows[4] = {0}, groups[4];
            unrolled_for (size_t r = 0; r < length; r++) {
                size_t from = at + r * pitch + i;
                if (from + VECTOR_BYTES <= total)
                    rows[r] = load(weights + from);
                else if (from < total)
                    rows[r] = load_some(weights + from, min_int(wanted - i, total - from));
            }
            if (kind == FLOATS_BY_FLOATS)
                groups[0] = rows[0];
            else
                zip_rows(kind, rows, groups);
            unrolled_for (size_t g = 0; g < length; g++) {
                size_t to = i * length + g * VECTOR_BYTES;
                if (to + VECTOR_BYTES <= length * width)
                    store(packed + to, groups[g]);
                else if (to < length * width)
                    store_piece(packed + to, groups[g], 0, VECTOR_BYTES / 2);
            }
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
    if (order == BY_CHANNEL && (m->columns % LANES || m->run_length % group_length(m->kind)))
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
