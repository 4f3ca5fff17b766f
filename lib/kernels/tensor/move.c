#include "kernels/tensor/move.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

struct plane {
    struct move_axis rows, columns;
    const char *from;
    char *to;
};

/* Each run is two copies of `part` bytes, which may overlap, unless that is 0. */
INLINE void copy_runs(size_t width, size_t part, struct plane p)
{
    for (int64_t row = 0; row < p.rows.size; row++) {
        const char *from = p.from + row * p.rows.from;
        char *to = p.to + row * p.rows.to;
        for (int64_t i = 0; i < p.columns.size; i++)
            if (part)
                copy_ends(to + i * p.columns.to, from + i * p.columns.from, width, part);
            else
                copy_run(to + i * p.columns.to, from + i * p.columns.from, width);
    }
}

INLINE void fill(size_t width, struct plane p)
{
    size_t size = (size_t)p.columns.size * width;
    for (int64_t row = 0; row < p.rows.size; row++) {
        vi32 pattern = repeat_element(p.from + row * p.rows.from, width);
        char *to = p.to + row * p.rows.to;
        for (size_t i = 0; i + VECTOR_BYTES < size; i += VECTOR_BYTES)
            store(to + i, pattern);
        size_t rest = size < VECTOR_BYTES ? size : VECTOR_BYTES;
        store_part(to + size - rest, pattern, rest);
    }
}

/* The low or the high halves of two rows, with their elements alternating. */
#define ZIP_BYTE(width, high, i)                                                                   \
    ((i) / (width) % 2 * 16 + (high)*8 + (i) / (width) / 2 * (width) + (i) % (width))
#define ZIP_FOUR(w, h, i)                                                                          \
    ZIP_BYTE(w, h, i), ZIP_BYTE(w, h, (i) + 1), ZIP_BYTE(w, h, (i) + 2), ZIP_BYTE(w, h, (i) + 3)
#define ZIP(w, h, a, b)                                                                            \
    __builtin_shufflevector(a, b, ZIP_FOUR(w, h, 0), ZIP_FOUR(w, h, 4), ZIP_FOUR(w, h, 8),         \
                            ZIP_FOUR(w, h, 12))

INLINE bytes16 zip(size_t width, bool high, bytes16 a, bytes16 b)
{
    return high ? BY_ELEMENT(ZIP, width, 1, a, b) : BY_ELEMENT(ZIP, width, 0, a, b);
}

/* Rows of 16 bytes, as many as each has elements. */
struct square {
    bytes16 rows[sizeof(bytes16)];
};

/* Reads `count` rows that are `pitch` apart, and transposes them. Each round of zips moves one bit
 * of the row into the column. */
INLINE void load_transposed(size_t width, const char *from, int64_t pitch, int64_t count,
                            struct square *square)
{
    size_t side = sizeof(bytes16) / width;
    bytes16 *v = square->rows, zipped[sizeof(bytes16)];
    unrolled_for (size_t i = 0; i < side; i++)
        memcpy(&v[i], from + min_int(i, count - 1) * pitch, sizeof *v);
    unrolled_for (size_t round = 1; round < side; round *= 2) {
        unrolled_for (size_t i = 0; i < side; i++)
            zipped[i] = zip(width, i % 2, v[i / 2], v[side / 2 + i / 2]);
        unrolled_for (size_t i = 0; i < side; i++)
            v[i] = zipped[i];
    }
}

/* Only `count` of its columns are real. It writes all, a row at a time from the first. */
INLINE void transpose_square(size_t width, const struct plane *p, int64_t row, int64_t column,
                             int64_t count)
{
    struct square square;
    load_transposed(width, p->from + column * p->columns.from + row * width, p->columns.from, count,
                    &square);
    size_t side = sizeof(bytes16) / width;
    unrolled_for (size_t i = 0; i < side; i++)
        memcpy(p->to + (row + (int64_t)i) * p->rows.to + column * width, &square.rows[i],
               sizeof(bytes16));
}

/* Strips of columns keep what is read in the cache. The last squares overlap those before. */
INLINE void transpose_squares(size_t width, struct plane p)
{
    enum { STRIP = 128 };
    int64_t side = (int64_t)(sizeof(bytes16) / width);
    for (int64_t strip = 0; strip < p.columns.size; strip += STRIP)
        for (int64_t row = 0; row < p.rows.size; row += side)
            for (int64_t i = strip; i < min_int(strip + STRIP, p.columns.size); i += side)
                transpose_square(width, &p, min_int(row, p.rows.size - side),
                                 min_int(i, p.columns.size - side), side);
}

enum { WOVEN = 32 }; /* pixels at a time: a fixed count lets the compiler use its shuffles */

/* Between a few planes, `pitch` apart, and pixels that have an element of each. */
INLINE void weave(size_t width, size_t planes, bool inward, const char *restrict from,
                  char *restrict to, int64_t pitch)
{
    char apart[4][WOVEN * 4]; /* planes that the compiler knows not to overlap */
    unrolled_for (size_t k = 0; k < planes * inward; k++)
        copy_run(apart[k], from + (int64_t)k * pitch, WOVEN * width);
    for (size_t i = 0; i < WOVEN; i++) {
        unrolled_for (size_t k = 0; k < planes; k++)
            if (inward)
                memcpy(to + (i * planes + k) * width, apart[k] + i * width, width);
            else
                memcpy(apart[k] + i * width, from + (i * planes + k) * width, width);
    }
    unrolled_for (size_t k = 0; k < planes * !inward; k++)
        memcpy(to + (int64_t)k * pitch, apart[k], WOVEN * width);
}

INLINE bool weaves(size_t width, size_t planes, bool inward, struct plane p)
{
    struct move_axis few = inward ? p.columns : p.rows, many = inward ? p.rows : p.columns;
    if (few.size != (int64_t)planes || many.size < WOVEN ||
        (inward ? many.to : many.from) != (int64_t)(planes * width))
        return false;
    for (int64_t i = 0; i < many.size; i += WOVEN) {
        int64_t at = min_int(i, many.size - WOVEN);
        weave(width, planes, inward, p.from + at * many.from, p.to + at * many.to,
              inward ? few.from : few.to);
    }
    return true;
}

/* Pixels are shorter than a square's side, and each spills into those that follow it. So the last
 * are left over, to be copied exactly. */
INLINE struct plane zip_pixels(size_t width, struct plane p)
{
    int64_t side = (int64_t)(sizeof(bytes16) / width), pixel = p.columns.size * (int64_t)width;
    int64_t safe = p.rows.size - (int64_t)sizeof(bytes16) / pixel;
    if (p.rows.to != pixel || safe < side)
        return p;
    for (int64_t row = 0; row < safe; row += side)
        transpose_square(width, &p, min_int(row, safe - side), 0, p.columns.size);
    p.rows.size -= safe;
    return (struct plane){p.rows, p.columns, p.from + safe * p.rows.from, p.to + safe * pixel};
}

INLINE void transpose(size_t width, struct plane p)
{
    if (min_int(p.rows.size, p.columns.size) * width >= sizeof(bytes16))
        transpose_squares(width, p);
    else if (!weaves(width, 2, true, p) && !weaves(width, 3, true, p) &&
             !weaves(width, 4, true, p) && !weaves(width, 2, false, p) &&
             !weaves(width, 3, false, p) && !weaves(width, 4, false, p))
        copy_runs(width, 0, p.columns.size * width < sizeof(bytes16) ? zip_pixels(width, p) : p);
}

/* A square may read into the pixels that follow its own, so the last are copied one by one. */
INLINE void unzip(size_t width, const struct move *m, struct move_axis pixels, const char *from,
                  char *to)
{
    int64_t side = (int64_t)(sizeof(bytes16) / width), n_planes = m->n_planes;
    int64_t safe = pixels.size - divide_up(sizeof(bytes16), pixels.from);
    const int64_t *planes = m->planes;
    safe = safe < side ? 0 : safe;
    for (int64_t i = 0; i < safe; i += side)
        for (int64_t first = 0, at = min_int(i, safe - side); first < n_planes; first += side) {
            struct square square;
            load_transposed(width, from + at * pixels.from + first * width, pixels.from, side,
                            &square);
            unrolled_for (int64_t k = 0; k < side; k++)
                if (first + k < n_planes)
                    memcpy(to + planes[first + k] + at * width, &square.rows[k], sizeof(bytes16));
        }
    for (int64_t i = safe; i < pixels.size; i++)
        for (int64_t k = 0; k < n_planes; k++)
            memcpy(to + planes[k] + i * width, from + i * pixels.from + k * width, width);
}

static void move_runs(size_t width, struct plane p)
{
    if (width > 16 && width <= 32)
        copy_runs(width, 16, p);
    else if (width == 16)
        copy_runs(16, 0, p);
    else if (width > 8 && width < 16)
        copy_runs(width, 8, p);
    else if (width == 8)
        copy_runs(8, 0, p);
    else if (width > 4 && width < 8)
        copy_runs(width, 4, p);
    else if (width == 3)
        copy_runs(3, 2, p);
    else
        BY_WIDTH(copy_runs, width, 0, p);
}

/* A few columns are done one at a time, in strips that stay in the cache. */
static void move_by_columns(size_t width, struct plane p)
{
    enum { STRIP = 64 };
    for (int64_t row = 0; row < p.rows.size; row += STRIP) {
        struct move_axis strip = {min_int(STRIP, p.rows.size - row), p.rows.from, p.rows.to};
        move_runs(width, (struct plane){p.columns, strip, p.from + row * strip.from,
                                        p.to + row * strip.to});
    }
}

static void move_plane(const struct move *m, struct plane p)
{
    if (m->kind == MOVE_TRANSPOSE)
        BY_ELEMENT(transpose, m->width, p);
    else if (m->kind == MOVE_FILL)
        BY_ELEMENT(fill, m->width, p);
    else if (m->kind == MOVE_RUNS)
        (p.columns.size <= 4 && m->width <= 32 && p.rows.size > 4 ? move_by_columns
                                                                  : move_runs)(m->width, p);
    else
        for (int64_t row = 0; row < p.rows.size; row++)
            BY_ELEMENT(unzip, m->width, m, p.columns, p.from + row * p.rows.from,
                       p.to + row * p.rows.to);
}

static void move_from(const struct move *m, int axis, const char *from, char *to)
{
    const struct move_axis *along = &m->axes[axis];
    if (axis == m->rank - 2)
        move_plane(m, (struct plane){along[0], along[1], from, to});
    for (int64_t i = 0; axis < m->rank - 2 && i < along->size; i++)
        move_from(m, axis + 1, from + i * along->from, to + i * along->to);
}

/* A size is below 2^40, and there are at most 2^20 units. */
static int64_t share_of(int64_t size, size_t unit, size_t units)
{
    return (int64_t)((size_t)size * unit / units);
}

/* Each unit does the same share of every move. */
static void move_share(const struct moves *all, const struct work *work, size_t begin, size_t end)
{
    for (size_t i = 0; i < all->count; i++) {
        struct move m = all->moves[i];
        struct move_axis run = {(int64_t)m.width, 1, 1};
        struct move_axis *split = m.split < m.rank ? &m.axes[m.split] : &run;
        int64_t first = share_of(split->size, begin, all->units);
        split->size = share_of(split->size, end, all->units) - first;
        m.width = (size_t)run.size;
        if (split->size)
            move_from(&m, 0, (const char *)work->in[m.input] + m.from + first * split->from,
                      (char *)work->out[0] + m.to + first * split->to);
    }
}

/* Several moves write the same cache lines, so they go through the result together. */
static bool move(const void *params, const struct work *work)
{
    const struct moves *all = params;
    size_t step = all->count > 1 ? 1 : work->end - work->begin;
    for (size_t unit = work->begin; unit < work->end; unit += step)
        move_share(all, work, unit, unit + step);
    return true;
}

const struct move_kernels LEVELED(move_kernels) = {move};
