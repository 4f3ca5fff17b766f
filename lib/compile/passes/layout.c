/* Removes the layout operators that move nothing, and merges those that follow each other. */
#include <string.h>

#include "compile/passes/passes.h"

static void merge_transposes(struct node *node)
{
    const struct node *first = node->in[0]->producer;
    if (!first || first->op != OP_TRANSPOSE)
        return;
    for (int axis = 0; axis < node->out[0]->rank; axis++)
        node->attr.perms[axis] = first->attr.perms[node->attr.perms[axis]];
    node->in[0] = first->in[0];
}

/* Whether a transposition moves only axes of length 1. */
static bool keeps_order(const struct node *node)
{
    int last = -1;
    for (int axis = 0; axis < node->out[0]->rank; axis++) {
        if (node->out[0]->shape[axis] == 1)
            continue;
        if (node->attr.perms[axis] < last)
            return false;
        last = node->attr.perms[axis];
    }
    return true;
}

static bool keeps_bytes(const struct node *node)
{
    switch (node->op) {
    case OP_RESHAPE:
    case OP_IDENTITY:
        return true;
    case OP_TRANSPOSE:
        return keeps_order(node);
    case OP_SLICE:
    case OP_PAD:
    case OP_TILE:
    case OP_CONCAT:
        return value_count(node->out[0]) && value_count(node->in[0]) == value_count(node->out[0]);
    default:
        return false;
    }
}

static bool simplify(struct compiler *c, struct node *node, void *context)
{
    (void)context;
    if (node->op == OP_TRANSPOSE)
        merge_transposes(node);
    if (!keeps_bytes(node))
        return true;
    struct value *in = node->in[0], *out = node->out[0];
    if (in->producer && in->producer->op == OP_RESHAPE)
        in = in->producer->in[0];
    if (in->rank == out->rank && !memcmp(in->shape, out->shape, (size_t)in->rank * sizeof(int64_t)))
        facts(c, out)->replacement = in;
    else
        add_reshape(c, node, in, out);
    return false;
}

void simplify_layout(struct compiler *c)
{
    rewrite(c, simplify, NULL);
}
