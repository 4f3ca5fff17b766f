#include "kernels/layer/chain.h"

#include <string.h>

#include "base/arith.h"

/* Of a tensor, in bytes. */
struct span {
    size_t begin, end;
};

static size_t strips_per_image(const struct link *link)
{
    return divide_up(link->window.out[0], link->step.strip_rows);
}

size_t link_strips(const struct link *link)
{
    return link->window.batch * strips_per_image(link);
}

static size_t output_row_size(const struct link *link)
{
    return link->window.out[1] * link->window.out_channels * link->out_size;
}

static struct span written_by(const struct link *link, size_t strip)
{
    size_t height = link->window.out[0], rows = link->step.strip_rows,
           count = strips_per_image(link);
    size_t top = strip / count * height, y = strip % count * rows;
    return (struct span){(top + y) * output_row_size(link),
                         (top + min_int(y + rows, height)) * output_row_size(link)};
}

static struct span read_by(const struct link *link, size_t strip)
{
    const struct window *w = &link->window;
    size_t rows = link->step.strip_rows, count = strips_per_image(link);
    size_t top = strip / count * w->image_pitch;
    int64_t y = (int64_t)(strip % count * rows * w->stride[0] - w->pad[0]);
    size_t first = clamp_int(y, 0, w->in[0]);
    size_t end = clamp_int(y + (int64_t)window_span(w, 0, rows), 0, w->in[0]);
    return (struct span){(top + first * w->row_pitch) * link->in_size,
                         (top + end * w->row_pitch) * link->in_size};
}

static size_t strip_that_writes(const struct link *link, size_t byte)
{
    size_t row = byte / output_row_size(link), height = link->window.out[0];
    return row / height * strips_per_image(link) + row % height / link->step.strip_rows;
}

/* What the reader needs, a strip of the writer's past either end of that, and room to align them
 * and to read too far. */
size_t link_capacity(const struct link *writer, const struct link *reader)
{
    const struct window *w = &reader->window;
    size_t rows = min_int(window_span(w, 0, reader->step.strip_rows), w->in[0]);
    return size_aligned(rows * w->row_pitch * reader->in_size + 2 * written_by(writer, 0).end +
                        3 * (size_t)TOSA_ALIGNMENT);
}

struct sweep {
    const struct chain *chain;
    const struct work *work;
    struct span held[MAX_LINKS]; /* by each window; it begins aligned */
};

/* Where a link's results would begin if its window held them all. */
static void *origin(const struct sweep *sweep, size_t index)
{
    uintptr_t window = (uintptr_t)sweep->work->scratch + sweep->chain->links[index].offset;
    return (void *)(window - sweep->held[index].begin); /* NOLINT(performance-no-int-to-ptr) */
}

static void slide(struct sweep *sweep, size_t index, struct span wanted);

static void run_strip(struct sweep *sweep, size_t index, size_t strip)
{
    const struct work *work = sweep->work;
    const struct link *link = &sweep->chain->links[index];
    if (index)
        slide(sweep, index - 1, read_by(link, strip));
    const void *in[] = {[LAYER_INPUT] = index ? origin(sweep, index - 1) : work->in[0],
                        [LAYER_RESIDUAL] = work->in[1 + index]};
    void *out = index + 1 < sweep->chain->n_links ? origin(sweep, index) : work->out[0];
    size_t units = link->step.units / link_strips(link);
    link->step.kernel(link->step.params,
                      &(struct work){in, &out, strip * units, (strip + 1) * units, work->scratch});
}

/* Makes a link's window hold some bytes, none of which are before those that were wanted last. */
static void slide(struct sweep *sweep, size_t index, struct span wanted)
{
    const struct link *link = &sweep->chain->links[index];
    struct span *held = &sweep->held[index];
    if (wanted.end <= held->end || wanted.begin == wanted.end)
        return;
    size_t strip = strip_that_writes(link, max_int(wanted.begin, held->end));
    size_t begin = min_int(wanted.begin, written_by(link, strip).begin) & -(size_t)TOSA_ALIGNMENT;
    char *window = (char *)sweep->work->scratch + link->offset;
    if (begin < held->end)
        memmove(window, window + (begin - held->begin), held->end - begin);
    for (held->begin = begin; held->end < wanted.end; strip++) {
        run_strip(sweep, index, strip);
        held->end = written_by(link, strip).end;
    }
}

bool run_chain(const void *params, const struct work *work)
{
    const struct chain *chain = params;
    struct sweep sweep = {chain, work};
    size_t last = chain->n_links - 1, strips = link_strips(&chain->links[last]);
    size_t each = strips / chain->units, more = strips % chain->units;
    size_t end = work->end * each + min_int(work->end, more);
    for (size_t strip = work->begin * each + min_int(work->begin, more); strip < end; strip++)
        run_strip(&sweep, last, strip);
    return true;
}
