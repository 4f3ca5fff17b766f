/* Takes a pipeline through its tiles, phases and blocks, and feeds its stages. */
#include "kernels/tensor/pipeline.h"

#include "kernels/tensor/lanes.h"

enum { BLOCK = BLOCK_VECTORS * LANES };

INLINE size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

INLINE void start_run(struct cursor *cursor, const struct stream *stream, size_t run)
{
    const struct walk *walk = stream->walk;
    size_t element = 0;
    cursor->run = run;
    for (int axis = 0; axis < walk->rank - 1; run /= walk->sizes[axis++])
        element += run % walk->sizes[axis] * walk->strides[axis];
    element += run * walk->strides[walk->rank - 1];
    cursor->next = cursor->base + element * stream->size;
    cursor->left = walk->run;
}

INLINE void seek(struct cursor *cursor, const struct stream *stream, size_t position)
{
    size_t run = position < stream->walk->run ? 0 : position / stream->walk->run;
    size_t skipped = position - run * stream->walk->run;
    start_run(cursor, stream, run);
    cursor->left -= skipped;
    cursor->next += stream->walk->repeats ? 0 : skipped * stream->size;
}

/* Puts a block together from the runs that it spans. It may write a vector too many. */
static void assemble(struct cursor *cursor, const struct stream *stream, char *to, size_t count)
{
    size_t size = stream->size;
    struct cursor at = *cursor;
    for (size_t piece; count; count -= piece, at.left -= piece, to += piece * size) {
        if (!at.left)
            start_run(&at, stream, at.run + 1);
        piece = least(at.left, count);
        if (stream->walk->repeats) {
            vi32 element = repeat_element(at.next, size);
            for (size_t i = 0; i < piece * size; i += VECTOR_BYTES)
                store(to + i, element);
        } else {
            copy_run(to, at.next, piece * size);
            at.next += piece * size;
        }
    }
    *cursor = at;
}

/* Points a cursor at the stream's next block, which has `count` real elements. */
INLINE void advance(struct cursor *cursor, const struct stream *stream, char *scratch, size_t count)
{
    if (!cursor->left)
        start_run(cursor, stream, cursor->run + 1);
    bool repeats = stream->walk->repeats;
    if (!repeats && cursor->left >= BLOCK && (count == BLOCK || stream->home != HOME_OUTPUT)) {
        cursor->at = cursor->next;
        cursor->next += BLOCK * stream->size;
        cursor->left -= BLOCK;
        return;
    }
    cursor->at = scratch + stream->buffer;
    if (repeats)
        cursor->step = cursor->left >= count ? 0 : LANES * stream->size;
    if (repeats && cursor->left >= count) {
        store(cursor->at, repeat_element(cursor->next, stream->size));
        cursor->left -= count;
    } else if (stream->home != HOME_OUTPUT) {
        assemble(cursor, stream, cursor->at, count);
    }
}

static struct fault run_blocks(const struct pipeline *p, const struct phase *phase, char *scratch,
                               size_t first, size_t count)
{
    struct machine *m = (struct machine *)scratch;
    for (size_t i = 0; i < phase->n_moving; i++) {
        const struct stream *stream = &p->streams[phase->moving[i]];
        seek(&m->cursors[phase->moving[i]], stream, stream->home == HOME_TILE ? 0 : first);
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t real = m->count = least(count - done, BLOCK);
        for (size_t i = 0; i < phase->n_moving; i++)
            advance(&m->cursors[phase->moving[i]], &p->streams[phase->moving[i]], scratch, real);
        const struct instruction *faulted = LEVELED(stage_kernels).run(phase->code, m);
        if (faulted)
            return (struct fault){faulted->check, first + done + m->faulty};
    }
    size_t last = phase->moving[phase->n_moving - 1];
    if (p->streams[last].home == HOME_OUTPUT && count % BLOCK)
        copy_run(m->cursors[last].next, m->cursors[last].at, count % BLOCK * p->streams[last].size);
    return (struct fault){0};
}

/* It reads up to a vector past the row. */
INLINE int32_t fold_row(enum fold fold, const int32_t *row, size_t count)
{
    vi32 even = identity(fold), odd = even;
    size_t i = 0;
    if (count >= 2 * LANES) {
        even = load(row), odd = load(row + LANES);
        for (i = 2 * LANES; i + 2 * LANES <= count; i += 2 * LANES) {
            even = combine(fold, even, load(row + i));
            odd = combine(fold, odd, load(row + i + LANES));
        }
        even = combine(fold, even, odd);
    }
    for (; i < count; i += LANES) {
        vi32 some = choose(lane_numbers() < (int)(count - i), load(row + i), identity(fold));
        even = i ? combine(fold, even, some) : some;
    }
    unrolled_for (int distance = 1; distance < LANES; distance *= 2)
        if (distance < 4 || count > (size_t)distance)
            even = combine(fold, even, swap_lanes(even, distance));
    return even[0];
}

#define FOLD_ROWS(fold)                                                                            \
    case fold:                                                                                     \
        for (size_t row = 0; row < rows; row++)                                                    \
            to[row] = fold_row(fold, from + row * columns, columns);                               \
        break

static void fold_rows(enum fold fold, const int32_t *from, int32_t *to, size_t rows, size_t columns)
{
    switch (fold) {
        FOLD_ROWS(FOLD_SUM);
        FOLD_ROWS(FOLD_MAX);
        FOLD_ROWS(FOLD_MIN);
        FOLD_ROWS(FOLD_FLOAT_SUM);
        FOLD_ROWS(FOLD_FLOAT_PRODUCT);
        FOLD_ROWS(FOLD_FLOAT_MAX);
        FOLD_ROWS(FOLD_FLOAT_MIN);
        FOLD_ROWS(FOLD_NUMBER_MAX);
        FOLD_ROWS(FOLD_NUMBER_MIN);
    }
}

/* The first row whose sum overflows, or `rows`. Terms that are all small need no closer look. */
static size_t find_overflow(const struct pipeline *p, const int32_t *from, size_t rows)
{
    size_t count = rows * p->columns;
    int64_t bound = INT32_MAX / (int64_t)p->columns;
    if (fold_row(FOLD_MAX, from, count) <= bound && fold_row(FOLD_MIN, from, count) >= -bound)
        return rows;
    for (size_t row = 0; row < rows; row++) {
        int64_t sum = 0;
        for (size_t i = 0; i < p->columns && !(p->strict && sum != (int32_t)sum); i++)
            sum += from[row * p->columns + i];
        if (sum != (int32_t)sum)
            return row;
    }
    return rows;
}

static struct fault run_phase(const struct pipeline *p, const struct phase *phase, char *scratch,
                              size_t row, size_t rows)
{
    size_t each = phase->per_row ? 1 : p->columns;
    struct fault fault = {0};
    if (phase->n_moving)
        fault = run_blocks(p, phase, scratch, row * each, rows * each);
    if (fault.check || !phase->folds)
        return fault;
    const int32_t *from = (const int32_t *)(scratch + phase->from);
    fold_rows(phase->fold, from, (int32_t *)(scratch + phase->to), rows, p->columns);
    size_t faulty = phase->check ? find_overflow(p, from, rows) : rows;
    return (struct fault){faulty < rows ? phase->check : NULL, row + faulty};
}

static void open_stream(struct cursor *cursor, const struct stream *stream, const struct work *work)
{
    char *scratch = work->scratch;
    cursor->at = scratch + stream->buffer;
    cursor->step = stream->home == HOME_SCALAR ? 0 : LANES * stream->size;
    if (stream->home == HOME_SCALAR)
        store(cursor->at, splat(stream->value));
    else if (stream->home == HOME_INPUT)
        cursor->base = (char *)work->in[stream->place];
    else
        cursor->base = stream->home == HOME_OUTPUT ? work->out[0] : scratch + stream->place;
}

static struct fault run_pipeline(const struct pipeline *p, const struct work *work)
{
    struct machine *m = work->scratch;
    for (size_t i = 0; i < p->n_streams; i++)
        open_stream(&m->cursors[i], &p->streams[i], work);
    struct fault fault = {0};
    for (size_t tile = work->begin; tile < work->end && !fault.check; tile++) {
        size_t row = tile * p->tile_rows, rows = least(p->tile_rows, p->rows - row);
        for (size_t i = 0; i < p->n_phases && !fault.check; i++)
            fault = run_phase(p, &p->phases[i], work->scratch, row, rows);
    }
    return fault;
}

const struct pipeline_kernels LEVELED(pipeline_kernels) = {run_pipeline};
