/* Takes a pipeline through its tiles, phases and blocks, and feeds its stages. */
#include "kernels/tensor/fold.h"
#include "kernels/tensor/stages.h"

enum { BLOCK = BLOCK_VECTORS * LANES, POLL_ELEMENTS = 1 << 16 };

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
    size_t run = position ? position / stream->walk->run : 0;
    size_t skipped = position - run * stream->walk->run;
    start_run(cursor, stream, run);
    cursor->blocks = 0;
    cursor->left -= skipped;
    cursor->next += stream->walk->repeats ? 0 : skipped * stream->size;
}

/* Puts elements together from the runs that they span. It may write a vector too many. */
INLINE void assemble_as(struct cursor *cursor, const struct stream *stream, char *to, size_t count)
{
    size_t size = stream->size;
    struct cursor at = *cursor;
    for (size_t piece; count; count -= piece, at.left -= piece, to += piece * size) {
        if (!at.left)
            start_run(&at, stream, at.run + 1);
        piece = least(at.left, count);
        if (stream->walk->repeats) {
            vi32 element = repeat_element(at.next, size);
            store(to, element);
            for (size_t i = VECTOR_BYTES; i < piece * size; i += VECTOR_BYTES)
                store(to + i, element);
        } else {
            copy_run(to, at.next, piece * size);
            at.next += piece * size;
        }
    }
    *cursor = at;
}

/* A lane for each row is the usual case, so the compiler is shown it in constants. */
static void assemble(struct cursor *cursor, const struct stream *stream, char *to, size_t count)
{
    const struct walk *walk = stream->walk, by_row = {walk->run, true, 1, .strides = {1}};
    if (stream->size == 4 && walk->repeats && walk->rank == 1 && walk->strides[0] == 1)
        assemble_as(cursor, &(struct stream){.size = 4, .walk = &by_row}, to, count);
    else
        assemble_as(cursor, stream, to, count);
}

/* Points a cursor at the stream's next block, which has `count` real elements, and notes how many
 * whole ones follow it in the same run. */
INLINE void find_block(struct cursor *cursor, const struct stream *stream, char *scratch,
                       size_t count)
{
    if (!cursor->left)
        start_run(cursor, stream, cursor->run + 1);
    size_t blocks = cursor->left / BLOCK;
    bool repeats = stream->walk->repeats;
    cursor->at = scratch + stream->buffer;
    if (repeats)
        cursor->step = blocks ? 0 : LANES * stream->size;
    if (!blocks) {
        if (stream->home != HOME_OUTPUT)
            assemble(cursor, stream, cursor->at, count);
        return;
    }
    if (repeats)
        store(cursor->at, repeat_element(cursor->next, stream->size));
    else
        cursor->at = cursor->next;
    cursor->blocks = blocks - 1;
    cursor->stride = repeats ? 0 : BLOCK * stream->size;
    cursor->next += blocks * cursor->stride;
    cursor->left %= BLOCK;
}

static void start_phase(const struct pipeline *p, const struct phase *phase, struct machine *m,
                        size_t first, size_t count)
{
    for (size_t i = 0; i < phase->n_moving; i++) {
        const struct stream *stream = &p->streams[phase->moving[i]];
        struct cursor *cursor = &m->cursors[phase->moving[i]];
        seek(cursor, stream, stream->home == HOME_TILE ? 0 : first);
        if (stream->home == HOME_OUTPUT)
            cursor->left = count; /* what follows is another thread's */
        if (stream->choppy) {
            assemble(cursor, stream, (char *)m + stream->buffer, count);
            cursor->blocks = SIZE_MAX;
            cursor->stride = BLOCK * stream->size;
            cursor->at = (char *)m + stream->buffer - cursor->stride;
        }
    }
}

/* The block may lie past the stream's end. */
INLINE void prefetch(const struct pipeline *p, const struct machine *m, size_t stream,
                     size_t position)
{
    size_t size = p->streams[stream].size;
    uintptr_t block = (uintptr_t)m->cursors[stream].base + position * size;
    for (size_t i = 0; i < BLOCK * size; i += TOSA_ALIGNMENT)
        __builtin_prefetch((const void *)(block + i)); // NOLINT(performance-no-int-to-ptr)
}

static struct fault run_blocks(const struct pipeline *p, const struct phase *phase, char *scratch,
                               size_t first, size_t count)
{
    struct machine *m = (struct machine *)scratch;
    const uint16_t *moving = phase->moving, *last = moving + phase->n_moving - 1;

    bool prefetches = p->prefetched && phase == &p->phases[p->busiest];
    start_phase(p, phase, m, first, count);
    for (size_t done = 0; done < count; done += BLOCK) {
        if ((done + BLOCK) % POLL_ELEMENTS == 0 && work_cancelled(m->work))
            return (struct fault){.stopped = true};
        m->position = done;
        m->count = least(count - done, BLOCK);
        for (const uint16_t *i = moving; i <= last; i++) {
            struct cursor *cursor = &m->cursors[*i];
            if (cursor->blocks)
                cursor->blocks--, cursor->at += cursor->stride;
            else
                find_block(cursor, &p->streams[*i], scratch, m->count);
        }
        if (prefetches) {
            prefetch(p, m, p->prefetched, first + count + done);
            prefetch(p, m, p->n_streams - 1, first + done);
        }
        vi32 v = {0};
        const struct instruction *faulted =
            ((stage_fn *)phase->code->stage)(phase->code, m, v, v, v, v, v, v, v, v);
        if (faulted)
            return (struct fault){true, faulted->check, first + done + m->faulty};
    }
    if (p->streams[*last].home == HOME_OUTPUT && count % BLOCK)
        copy_run(m->cursors[*last].next, m->cursors[*last].at,
                 count % BLOCK * p->streams[*last].size);
    return (struct fault){0};
}

static struct fault fold_tile(const struct pipeline *p, const struct phase *phase,
                              const struct machine *m, size_t row, size_t count)
{
    const struct stream *from = &p->streams[phase->from];
    const char *base = m->cursors[phase->from].base;
    size_t pitch = p->columns * from->size;
    struct fold_rows rows = {base, base + count * pitch + VECTOR_BYTES, count, p->columns,
                             from->size};
    if (from->home == HOME_INPUT) {
        rows.first = base + row * pitch;
        rows.end = base + p->rows * pitch;
    }
    if (!LEVELED(fold_rows)(phase->fold, rows, (int32_t *)m->cursors[phase->to].base, m->work))
        return (struct fault){.stopped = true};
    size_t faulty = phase->check ? LEVELED(find_overflow)(rows, p->strict, m->work) : count;
    if (faulty == count)
        return (struct fault){0};
    return (struct fault){true, work_cancelled(m->work) ? NULL : phase->check, row + faulty};
}

static struct fault run_tile(const struct pipeline *p, void *scratch, size_t row)
{
    size_t rows = least(p->tile_rows, p->rows - row);
    struct fault fault = {0};
    for (const struct phase *phase = p->phases; phase < p->phases + p->n_phases && !fault.stopped;
         phase++) {
        size_t each = phase->per_row ? 1 : p->columns;
        if (phase->n_moving)
            fault = run_blocks(p, phase, scratch, row * each, rows * each);
        if (phase->folds && !fault.stopped)
            fault = fold_tile(p, phase, scratch, row, rows);
    }
    return fault;
}

static void open_stream(struct cursor *cursor, const struct stream *stream, const struct work *work)
{
    char *scratch = work->scratch;
    cursor->at = scratch + stream->buffer;
    cursor->step = stream->home == HOME_SCALAR ? 0 : LANES * stream->size;
    cursor->base = stream->home == HOME_OUTPUT ? work->out[0] : scratch + stream->place;
    if (stream->home == HOME_SCALAR)
        store(cursor->at, splat(stream->value));
    if (stream->home == HOME_INPUT)
        cursor->base = (char *)work->in[stream->input];
    for (size_t i = 0; stream->home == HOME_CYCLE && i < stream->walk->run; i += stream->period)
        copy_run(cursor->base + i * stream->size, work->in[stream->input],
                 stream->period * stream->size);
}

static struct fault run_pipeline(const struct pipeline *p, const struct work *work)
{
    struct machine *m = work->scratch;
    m->work = work;
    for (size_t i = 0; i < p->n_streams; i++)
        open_stream(&m->cursors[i], &p->streams[i], work);
    struct fault fault = {0};
    for (size_t tile = work->begin; tile < work->end && !fault.stopped; tile++)
        fault = run_tile(p, m, tile * p->tile_rows);
    return fault;
}

const struct pipeline_kernels LEVELED(pipeline_kernels) = {run_pipeline};
