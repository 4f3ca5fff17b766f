/* GATHER, ROW_GATHER and SCATTER. */
#include "kernels/tensor/gather.h"

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"

enum { UNIT_BYTES = 16384 };

static struct indexing indexing_of(const struct node *node)
{
    const struct value *values = node->in[0], *indices = node->in[1];
    return (struct indexing){indices->shape[1], values->shape[1],
                             values->shape[2] * tosa_dtype_size(values->dtype), 1,
                             indices->dtype == TOSA_INT64};
}

/* A row far from the last misses the cache. */
static double copying_cost(const struct node *node, size_t bytes_each)
{
    double each = value_size(node->in[0]) > CACHED_BYTES ? 10 : 1;
    return 20 + (double)value_count(node->in[1]) * (each + (double)bytes_each / 16);
}

bool lower_gather(struct compiler *c, const struct node *node)
{
    if (node->op != OP_GATHER && !(node->op == OP_ROW_GATHER && node->in[2]->data))
        return false;
    struct indexing g = indexing_of(node);
    g.span = node->out[0]->shape[1] / g.indices;
    if (g.span > g.rows ||
        (node->op == OP_ROW_GATHER && (size_t)constant_int(node->in[2], 0) != g.span))
        return false;
    struct draft draft = {"gather",
                          gather_kernels_at(c->level)->gather,
                          lasting_copy(c, &g, sizeof g),
                          .units = value_count(node->in[1]),
                          .cost = copying_cost(node, g.span * g.width),
                          .n_in = node->n_in,
                          .in = node->in,
                          .n_out = 1,
                          .out = node->out};
    size_t each = g.span * node->in[0]->shape[2];
    add_step_with_fallback(c, node, draft, each, each);
    return true;
}

struct scattering {
    kernel_fn *kernel;
    struct indexing indexing;
    const struct node *node;
};

static bool run_scatter(const void *params, const struct work *work)
{
    const struct scattering *s = params;
    if (s->kernel(&s->indexing, work))
        return true;
    if (!work_cancelled(work))
        report_scatter_index(s->node, work->in, work->error);
    return false;
}

/* Each unit reads all the indices of its batch, so it gets rows enough to be worth that. Indices
 * that repeat are left to the reference kernel to find, where a run is strict. */
bool lower_scatter(struct compiler *c, const struct node *node)
{
    if (node->op != OP_SCATTER || (c->options->strict && node->in[1]->shape[1] > 1))
        return false;
    struct scattering s = {gather_kernels_at(c->level)->scatter, indexing_of(node),
                           lasting_node(c, node)};
    struct indexing *g = &s.indexing;
    g->span = divide_up(UNIT_BYTES + 64 * g->indices, g->width);
    add_step(c, &(struct draft){"scatter", run_scatter, lasting_copy(c, &s, sizeof s),
                                .units = node->in[0]->shape[0] * divide_up(g->rows, g->span),
                                .cost = copying_cost(node, g->width) +
                                        (double)value_size(node->out[0]) / 16,
                                .n_in = 3, .in = node->in, .n_out = 1, .out = node->out});
    return true;
}
