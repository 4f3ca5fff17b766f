#include "kernels/tensor/gather.h"

#include "base/arith.h"
#include "kernels/tensor/lanes.h"

enum { LONG_RUN = 4096, POLL_BYTES = 1 << 22, POLL_INDICES = 1 << 16 };

static bool copy_long_run(char *to, const char *from, size_t size, const struct work *work)
{
    for (size_t done = 0; done < size; done += POLL_BYTES) {
        if (done && work_cancelled(work))
            return false;
        memcpy(to + done, from + done, min_int(size - done, POLL_BYTES));
    }
    return true;
}

INLINE bool copy_rows(char *to, const char *from, size_t size, const struct work *work)
{
    if (size >= LONG_RUN)
        return copy_long_run(to, from, size, work);
    copy_run(to, from, size);
    return true;
}

/* A negative one is huge. */
INLINE size_t index_at(const struct indexing *g, const struct work *work, size_t at)
{
    return g->long_indices ? ((const int64_t *)work->in[1])[at]
                           : ((const int32_t *)work->in[1])[at];
}

INLINE bool gather_rows(size_t size, const struct indexing *g, const struct work *work)
{
    for (size_t at = work->begin; at < work->end;) {
        size_t batch = at / g->indices, end = min_int((batch + 1) * g->indices, work->end);
        const char *rows = (const char *)work->in[0] + batch * g->rows * g->width;
        for (; at < end; at++) {
            size_t index = index_at(g, work, at);
            if (index > g->rows - g->span ||
                !copy_rows((char *)work->out[0] + at * size, rows + index * g->width, size, work))
                return false;
        }
    }
    return true;
}

static bool gather_any(const void *params, const struct work *work)
{
    const struct indexing g = *(const struct indexing *)params;
    return BY_WIDTH(gather_rows, g.span * g.width, &g, work);
}

/* Writes some rows of one batch. It goes through all its indices in order, so the last one wins. */
INLINE bool scatter_rows(size_t width, const struct indexing *g, const struct work *work,
                         size_t batch, size_t first, size_t count)
{
    size_t offset = (batch * g->rows + first) * width, unpolled = 0;
    char *to = (char *)work->out[0] + offset;
    if (!copy_rows(to, (const char *)work->in[0] + offset, count * width, work))
        return false;
    for (size_t at = batch * g->indices; at < (batch + 1) * g->indices; at++) {
        size_t index = index_at(g, work, at);
        if (index >= g->rows)
            return false;
        if (index - first < count) {
            unpolled += width / 64;
            if (!copy_rows(to + (index - first) * width, (const char *)work->in[2] + at * width,
                           width, work))
                return false;
        }
        if (++unpolled >= POLL_INDICES && (unpolled = 0, work_cancelled(work)))
            return false;
    }
    return true;
}

static bool scatter(const void *params, const struct work *work)
{
    const struct indexing g = *(const struct indexing *)params;
    size_t parts = divide_up(g.rows, g.span);
    for (size_t unit = work->begin, units; unit < work->end; unit += units) {
        size_t first = unit % parts * g.span;
        units = min_int(parts - unit % parts, work->end - unit);
        if (!BY_WIDTH(scatter_rows, g.width, &g, work, unit / parts, first,
                      min_int(units * g.span, g.rows - first)))
            return false;
    }
    return true;
}

const struct gather_kernels LEVELED(gather_kernels) = {gather_any, scatter};
