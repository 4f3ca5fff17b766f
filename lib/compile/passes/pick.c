/*
 * Picks rows before they are computed. A detector gathers a few pixels of a whole head, and a
 * language model may slice the last token from the logits of all. Pointwise convolutions, and what
 * follows them element by element, are then done for just those rows.
 */
#include <string.h>

#include "compile/passes/passes.h"
#include "graph/op.h"

enum { MAX_STEPS = 32, MAX_OPERANDS = 5 };

static int64_t row_length(const struct value *value)
{
    return value->rank ? value->shape[value->rank - 1] : 1;
}

static bool picks_few_rows(const struct node *node)
{
    if (node->op != OP_GATHER && node->op != OP_SLICE)
        return false;
    const struct value *in = node->in[0], *out = node->out[0];
    return row_length(in) == row_length(out) && value_count(out) &&
           value_count(out) <= value_count(in) / 2;
}

static bool is_pointwise(const struct node *node)
{
    const int64_t *weights = node->in[1]->shape;
    for (int axis = 0; axis < 2; axis++)
        if (weights[1 + axis] != 1 || node->attr.stride[axis] != 1 || node->attr.pad[2 * axis] ||
            node->attr.pad[2 * axis + 1])
            return false;
    return true;
}

/* Whether each row of the result follows from the same row of the first operand, and from others
 * that are alike for all rows. */
static bool works_by_rows(const struct node *node)
{
    switch (node->op) {
    case OP_CONV2D:
        return is_pointwise(node) && value_count(node->in[0]);
    case OP_RESHAPE:
        return row_length(node->in[0]) == row_length(node->out[0]);
    default:
        return op_kind(node->op) == ELEMENTWISE_OP && op_broadcast_operands(node) <= 1 &&
               node->n_in <= MAX_OPERANDS;
    }
}

/* Lists the producers of a value, back to the first convolution that nothing else needs. */
static size_t find_steps(const struct compiler *c, const struct value *value,
                         const struct node *steps[MAX_STEPS])
{
    size_t wanted = 0;
    for (size_t count = 0; count < MAX_STEPS && value->producer && sole_user(c, value) &&
                           works_by_rows(value->producer);
         value = value->producer->in[0]) {
        steps[count++] = value->producer;
        if (value->producer->op == OP_CONV2D)
            wanted = count;
    }
    return wanted;
}

/* A value with the rows of `rows`, and the type and the length of those of `like`. */
static struct value *add_rows(struct compiler *c, const struct value *rows,
                              const struct value *like)
{
    int64_t shape[TOSA_MAX_RANK];
    memcpy(shape, rows->shape, (size_t)rows->rank * sizeof *shape);
    shape[rows->rank - 1] = row_length(like);
    return add_value(c, like->dtype, rows->rank, shape);
}

/* Returns the node's rows of `source`, as an image one pixel wide. */
static struct value *pick_from(struct compiler *c, const struct node *node, struct value *source)
{
    struct value *picked = add_rows(c, node->out[0], source);
    if (!picked)
        return NULL;
    struct value *in[] = {add_reshape(c, node, source, add_rows(c, node->in[0], source)),
                          node->in[1], add_shape(c, picked->rank, picked->shape)};
    if (!add_node(c, node, node->op, node->n_in, in, picked))
        return NULL;
    int64_t shape[] = {1, (int64_t)value_count(picked) / row_length(picked), 1, row_length(picked)};
    return add_reshape(c, node, picked, add_value(c, picked->dtype, 4, shape));
}

static bool pick(struct compiler *c, struct node *node, void *context)
{
    (void)context;
    const struct node *steps[MAX_STEPS];
    size_t count = picks_few_rows(node) ? find_steps(c, node->in[0], steps) : 0;
    if (!count)
        return true;
    struct value *rows = pick_from(c, node, steps[count - 1]->in[0]);
    while (rows && count--) {
        const struct node *step = steps[count];
        if (step->op == OP_RESHAPE)
            continue;
        struct value *in[MAX_OPERANDS] = {rows};
        memcpy(in + 1, step->in + 1, (step->n_in - 1) * sizeof *in);
        rows = add_rows(c, rows, step->out[0]);
        if (add_node(c, step, step->op, step->n_in, in, rows))
            rows->name = step->out[0]->name;
    }
    add_reshape(c, node, rows, node->out[0]);
    return false;
}

/* A strict run checks the REQUIREs of all rows. */
void pick_rows_early(struct compiler *c)
{
    if (!c->options->strict)
        rewrite(c, pick, NULL);
}
