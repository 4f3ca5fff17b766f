/* Takes a pipeline through its tiles, phases and blocks, and feeds its stages. */
#include "kernels/tensor/fold.h"
#include "kernels/tensor/stages.h"

enum { BLOCK = BLOCK_VECTORS * LANES, CHUNK = CHUNK_BLOCKS * BLOCK, POLL_ELEMENTS = 1 << 16 };

INLINE size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Where a walk stands. */
struct cursor {
    const char *base, *next;
    size_t left, run; /* how much of the run is left from `next` on, and its number */
};

INLINE void start_run(struct cursor *cursor, const struct walk *walk, size_t size, size_t run)
{
    size_t element = 0;
    cursor->run = run;
    for (int axis = 0; axis < walk->rank - 1; run /= walk->sizes[axis++])
        element += run % walk->sizes[axis] * walk->strides[axis];
    element += run * walk->strides[walk->rank - 1];
    cursor->next = cursor->base + element * size;
    cursor->left = walk->run;
}

INLINE void advance(struct cursor *cursor, const struct walk *walk, size_t size, size_t count)
{
    cursor->left -= count;
    cursor->next += walk->repeats ? 0 : count * size;
}

/* Puts elements together from the runs that they span. It may write a vector too many. */
INLINE void assemble(struct cursor *cursor, const struct walk *walk, size_t size, char *to,
                     size_t count)
{
    for (size_t piece; count; count -= piece, to += piece * size) {
        if (!cursor->left)
            start_run(cursor, walk, size, cursor->run + 1);
        piece = least(cursor->left, count);
        if (walk->repeats) {
            vi32 element = repeat_element(cursor->next, size);
            if (walk->run * size <= sizeof(bytes16)) /* a whole vector would span two lines */
                memcpy(to, &element, sizeof(bytes16));
            else
                store(to, element);
            for (size_t i = VECTOR_BYTES; i < piece * size; i += VECTOR_BYTES)
                store(to + i, element);
        } else {
            copy_run(to, cursor->next, piece * size);
        }
        advance(cursor, walk, size, piece);
    }
}

/* Lists the blocks of `count` consecutive elements. */
INLINE void list_consecutive(struct block_at blocks[], const char *from, size_t size, size_t count)
{
    for (size_t i = 0; i * BLOCK < count; i++)
        blocks[i] = (struct block_at){(char *)from + i * BLOCK * size, LANES * size};
}

/* A block within one run is read where it lies, or as one vector if the run repeats. Any other is
 * put together in the buffer. */
INLINE void list_walked(struct block_at blocks[], const struct walk *walk, size_t size,
                        const char *base, char *buffer, size_t position, size_t count)
{
    struct cursor cursor = {.base = base};
    start_run(&cursor, walk, size, position ? position / walk->run : 0);
    advance(&cursor, walk, size, position - cursor.run * walk->run);
    if (walk->run < BLOCK) {
        assemble(&cursor, walk, size, buffer, count);
        list_consecutive(blocks, buffer, size, count);
        return;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        if (!cursor.left)
            start_run(&cursor, walk, size, cursor.run + 1);
        if (cursor.left < BLOCK) {
            assemble(&cursor, walk, size, buffer, least(count - done, BLOCK));
            *blocks++ = (struct block_at){buffer, LANES * size};
            buffer += BLOCK * size;
        } else if (walk->repeats) {
            store(buffer, repeat_element(cursor.next, size));
            *blocks++ = (struct block_at){buffer, 0};
            buffer += VECTOR_BYTES;
            cursor.left -= BLOCK;
        } else {
            *blocks++ = (struct block_at){(char *)cursor.next, LANES * size};
            advance(&cursor, walk, size, BLOCK);
        }
    }
}

INLINE const char *base_of(const struct stream *stream, const struct work *work)
{
    const char *home = stream->home == HOME_INPUT    ? work->in[stream->input]
                       : stream->home == HOME_OUTPUT ? work->out[0]
                                                     : work->scratch;
    return home + stream->place;
}

/* Lists a stream's blocks for a chunk, which starts `done` positions into a tile at `first`. */
INLINE void list_blocks(const struct stream *stream, struct block_at blocks[],
                        const struct work *work, size_t first, size_t done, size_t count)
{
    const char *base = base_of(stream, work);
    char *buffer = (char *)work->scratch + stream->buffer;
    size_t size = stream->size, position = stream->home == HOME_TILE ? done : first + done;
    const struct walk *walk = stream->walk;
    if (!walk) {
        list_consecutive(blocks, base + position * size, size, count);
        /* What follows a last, partial block is not the step's to touch. */
        if (count % BLOCK && stream->home != HOME_TILE) {
            if (stream->home == HOME_INPUT)
                copy_run(buffer, blocks[count / BLOCK].at, count % BLOCK * size);
            blocks[count / BLOCK].at = buffer;
        }
    } else if (stream->home == HOME_TILE) { /* the usual case, so it is shown in constants */
        const struct walk by_row = {walk->run, true, 1, .strides = {1}};
        list_walked(blocks, &by_row, 4, base, buffer, position, count);
    } else {
        list_walked(blocks, walk, size, base, buffer, position, count);
    }
}

/* The block may lie past the stream's end. */
INLINE void prefetch(uintptr_t first, size_t size, size_t position)
{
    for (size_t i = 0; i < BLOCK * size; i += 2 * TOSA_ALIGNMENT) {
        const char *line = (const char *)(first + position * size + i); // NOLINT(*-no-int-to-ptr)
        __builtin_prefetch(line);
        __builtin_prefetch(line + TOSA_ALIGNMENT);
    }
}

static struct fault run_blocks(const struct pipeline *p, const struct phase *phase,
                               const struct work *work, size_t first, size_t count)
{
    struct machine *m = work->scratch;
    const struct stream *last = &p->streams[phase->moving[phase->n_moving - 1]];
    const struct stream *in = &p->streams[p->prefetched], *out = &p->streams[p->n_streams - 1];
    bool prefetches = p->prefetched && phase == &p->phases[p->busiest];
    for (size_t done = 0; done < count; done += CHUNK) {
        if ((done + CHUNK) % POLL_ELEMENTS == 0 && work_cancelled(work))
            return (struct fault){.stopped = true};
        size_t chunk = least(count - done, CHUNK);
        for (const uint16_t *i = phase->moving; i < phase->moving + phase->n_moving; i++)
            list_blocks(&p->streams[*i], m->blocks[*i], work, first, done, chunk);
        for (size_t i = 0; i * BLOCK < chunk; i++) {
            m->position = done + i * BLOCK;
            m->count = least(chunk - i * BLOCK, BLOCK);
            if (prefetches) {
                prefetch((uintptr_t)base_of(in, work), in->size, first + count + m->position);
                prefetch((uintptr_t)work->out[0], out->size, first + m->position);
            }
            vi32 v = {0};
            const struct instruction *faulted = ((stage_fn *)phase->code->stage)(
                phase->code, m, (const char *)&m->blocks[0][i], v, v, v, v, v, v, v, v);
            if (faulted)
                return (struct fault){true, faulted->check, first + m->position + m->faulty};
        }
    }
    if (last == out && count % BLOCK)
        copy_run((char *)work->out[0] + (first + count - count % BLOCK) * out->size,
                 (char *)m + out->buffer, count % BLOCK * out->size);
    return (struct fault){0};
}

static struct fault fold_tile(const struct pipeline *p, const struct phase *phase,
                              const struct work *work, size_t row, size_t count)
{
    const struct stream *from = &p->streams[phase->from];
    const char *base = base_of(from, work);
    size_t pitch = p->columns * from->size;
    struct fold_rows rows = {base, base + count * pitch + VECTOR_BYTES, count, p->columns,
                             from->size};
    if (from->home == HOME_INPUT) {
        rows.first = base + row * pitch;
        rows.end = base + p->rows * pitch;
    }
    if (!LEVELED(fold_rows)(phase->fold, rows, (int32_t *)base_of(&p->streams[phase->to], work),
                            work))
        return (struct fault){.stopped = true};
    size_t faulty = phase->check ? LEVELED(find_overflow)(rows, p->strict, work) : count;
    if (faulty == count)
        return (struct fault){0};
    return (struct fault){true, work_cancelled(work) ? NULL : phase->check, row + faulty};
}

static struct fault run_tile(const struct pipeline *p, const struct work *work, size_t row)
{
    size_t rows = least(p->tile_rows, p->rows - row);
    struct fault fault = {0};
    for (const struct phase *phase = p->phases; phase < p->phases + p->n_phases && !fault.stopped;
         phase++) {
        size_t each = phase->per_row ? 1 : p->columns;
        if (phase->n_moving)
            fault = run_blocks(p, phase, work, row * each, rows * each);
        if (phase->folds && !fault.stopped)
            fault = fold_tile(p, phase, work, row, rows);
    }
    return fault;
}

/* A scalar, or a stream that holds one block, is in the same place for every block. */
static void open_stream(const struct stream *stream, struct block_at blocks[], size_t n_blocks,
                        const struct work *work)
{
    char *scratch = work->scratch, *buffer = scratch + stream->buffer;
    if (stream->home == HOME_SCALAR)
        store(buffer, splat(stream->value));
    for (size_t i = 0; !stream_moves(stream) && i < n_blocks; i++)
        blocks[i] = (struct block_at){buffer, stream->home == HOME_SCALAR ? 0 : VECTOR_BYTES};
    for (size_t i = 0; stream->home == HOME_CYCLE && i < stream->walk->run; i += stream->period)
        copy_run(scratch + stream->place + i * stream->size, work->in[stream->input],
                 stream->period * stream->size);
}

static struct fault run_pipeline(const struct pipeline *p, const struct work *work)
{
    struct machine *m = work->scratch;
    size_t n_blocks = least((p->tile_rows * p->columns + BLOCK - 1) / BLOCK, CHUNK_BLOCKS);
    for (size_t i = 0; i < p->n_streams; i++)
        open_stream(&p->streams[i], m->blocks[i], n_blocks, work);
    struct fault fault = {0};
    for (size_t tile = work->begin; tile < work->end && !fault.stopped; tile++)
        fault = run_tile(p, work, tile * p->tile_rows);
    return fault;
}

const struct pipeline_kernels LEVELED(pipeline_kernels) = {run_pipeline};
