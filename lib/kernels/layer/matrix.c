#include "kernels/layer/matrix.h"

#include "base/arith.h"
#include "kernels/layer/methods.h"

struct matrix plan_matrix(enum product_kind kind, tosa_dtype dtype, size_t columns, size_t runs,
                          size_t run_length)
{
    struct matrix m = {kind, dtype, columns, runs, run_length};
    size_t bundle = bundle_groups(kind, dtype);
    m.run_groups = round_up(divide_up(run_length, group_length(kind)), bundle);
    m.groups = runs * m.run_groups;
    m.vectors = divide_up(columns, LANES);
    m.vector_size = m.groups / bundle * bundle_size(kind, dtype);
    m.size = size_aligned(m.vectors * m.vector_size);
    return with_panels(m, PANEL_VECTORS);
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
INLINE void zip_rows(size_t length, size_t size, const vi32 rows[4], vi32 groups[4])
{
    unrolled_for (int half = 0; half < 2; half++) {
        if (length == 4) {
            vi16 a = (vi16)zip_i8((vi8)part_quarters(rows[0]), (vi8)part_quarters(rows[1]), half);
            vi16 b = (vi16)zip_i8((vi8)part_quarters(rows[2]), (vi8)part_quarters(rows[3]), half);
            groups[2 * half] = (vi32)zip_i16(a, b, false);
            groups[2 * half + 1] = (vi32)zip_i16(a, b, true);
        } else {
            vi32 a = part_halves(rows[0]), b = part_halves(rows[1]);
            groups[half] = size == 1 ? (vi32)zip_i8((vi8)a, (vi8)b, half)
                                     : (vi32)zip_i16((vi16)a, (vi16)b, half);
        }
    }
}

/* A panel's columns of bytes fit one vector; of wider weights they may take several. A group is
 * `length` elements of `size` bytes. */
INLINE void pack_by_input(size_t length, size_t size, const struct matrix *m, struct panel panel,
                          const char *weights, char *packed)
{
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
            if (length == 1)
                groups[0] = rows[0];
            else
                zip_rows(length, size, rows, groups);
            unrolled_for (size_t g = 0; g < length; g++) {
                size_t to = i * length + g * VECTOR_BYTES;
                if (to + VECTOR_BYTES <= length * width)
                    store(packed + to, groups[g]);
                else if (to < length * width)
                    store_piece(packed + to, groups[g], 0, VECTOR_BYTES / 2);
            }
        }
}

/* Up to eight weights of INT4 from `index` on, the first in the lowest bits. */
INLINE uint32_t read_nibbles(const struct weight_layout *layout, const uint8_t *weights,
                             size_t index, size_t count)
{
    uint32_t nibbles = 0;
    if (layout->packed && count == 8 && index % 2 == 0)
        unrolled_for (size_t i = 0; i < 4; i++)
            nibbles |= (uint32_t)weights[index / 2 + i] << 8 * i;
    else
        for (size_t i = 0; i < count; i++)
            nibbles |= (weight_at(layout, weights, index + i) & 15U) << 4 * i;
    return nibbles;
}

static void pack_nibbles(const struct matrix *m, struct panel panel,
                         const struct weight_layout *layout, const void *weights, vu32 *packed)
{
    for (size_t run = 0; run < m->runs; run++)
        for (size_t at = 0; at < m->run_length; at += 8, packed += panel.vectors) {
            uint32_t lanes[PANEL_VECTORS * LANES] = {0};
            for (size_t i = 0; i < panel.columns; i++)
                lanes[i] = read_nibbles(
                    layout, weights, (panel.column + i) * layout->depth + run * m->run_length + at,
                    min_int(m->run_length - at, 8));
            for (size_t v = 0; v < panel.vectors; v++) {
                vu32 nibbles = (vu32)load(lanes + v * LANES), placed = {0};
                unrolled_for (int k = 0; k < 8; k++)
                    placed |= (nibbles >> 4 * k & 15) << nibble_place(m->kind, k);
                packed[v] = placed;
            }
        }
}

/* Codes of six bits get a byte each. */
static void pack_codes(struct panel panel, const struct weight_layout *layout, const void *weights,
                       uint8_t *packed)
{
    for (size_t i = 0; i < panel.columns; i++)
        for (size_t k = 0; k < layout->depth; k++)
            packed[(k / 4 * panel.vectors * LANES + i) * 4 + k % 4] =
                bits_load(layout->dtype, weights, (panel.column + i) * layout->depth + k);
}

void pack_panel(const struct matrix *m, struct panel panel, const struct weight_layout *layout,
                const void *weights, char *packed)
{
    size_t length = group_length(m->kind), size = tosa_dtype_size(m->dtype);
    packed += panel.offset;
    if (m->dtype == TOSA_INT4) {
        pack_nibbles(m, panel, layout, weights, (vu32 *)packed);
    } else if (layout->packed) {
        pack_codes(panel, layout, weights, (uint8_t *)packed);
    } else if (layout->order == BY_CHANNEL) {
        if (panel.columns % LANES || m->run_length % length)
            memset(packed, 0, panel.size);
        if (length * size == 2)
            pack_by_channel(2, m, panel, weights, packed);
        else
            pack_by_channel(4, m, panel, weights, packed);
    } else if (HAS_DOT_I8 && length == 4) {
        pack_by_input(4, 1, m, panel, weights, packed);
    } else if (length == 2) {
        if (size == 1)
            pack_by_input(2, 1, m, panel, weights, packed);
        else
            pack_by_input(2, 2, m, panel, weights, packed);
    } else if (size == 2) {
        pack_by_input(1, 2, m, panel, weights, packed);
    } else {
        pack_by_input(1, 4, m, panel, weights, packed);
    }
}

struct packing_key {
    struct matrix matrix;
    struct weight_layout layout;
};

static void derive_packed(void *to, const void *weights, const void *params)
{
    const struct packing_key *key = params;
    for (size_t i = 0; i < key->matrix.panels; i++)
        pack_panel(&key->matrix, panel_at(&key->matrix, i), &key->layout, weights, to);
}

const char *pack_constant(const struct matrix *m, struct constant *weights,
                          const struct weight_layout *layout)
{
    struct packing_key key = {*m, *layout};
    key.layout.zero = 0; /* it makes no difference */
    return constant_derive(weights, derive_packed, &key, sizeof key, m->size);
}
