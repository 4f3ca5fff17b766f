#include "compile/lower/lower.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/passes/passes.h"
#include "graph/op.h"

/* In order of preference. */
static lower_fn *const fast_lowerings[] = {
    lower_attention, lower_layer, lower_skinny_product, lower_view, lower_tensor,
};

static struct value *const *copy_operands(struct compiler *c, size_t count,
                                          struct value *const operands[])
{
    return checked(c, pool_copy(&c->graph->pool, operands, count * sizeof *operands));
}

void add_step(struct compiler *c, const struct draft *draft)
{
    struct draft copy = *draft;
    copy.units = draft->units ? draft->units : 1;
    copy.operators = "";
    copy.in = copy_operands(c, draft->n_in, draft->in);
    copy.out = copy_operands(c, draft->n_out, draft->out);
    struct draft *drafts =
        checked(c, pool_grow(&c->graph->pool, c->drafts, c->n_drafts, sizeof *drafts));
    if (c->failed)
        return;
    c->drafts = drafts;
    drafts[c->n_drafts++] = copy;
    for (size_t i = 0; i < copy.n_in; i++)
        facts(c, copy.in[i])->needed = true;
}

struct value *add_buffer(struct compiler *c, size_t size)
{
    return add_value(c, TOSA_INT8, 1, &(int64_t){size < INT64_MAX ? (int64_t)size : INT64_MAX});
}

static void reverse(struct draft *drafts, size_t begin, size_t end)
{
    for (; begin + 1 < end; begin++, end--) {
        struct draft first = drafts[begin];
        drafts[begin] = drafts[end - 1];
        drafts[end - 1] = first;
    }
}

/* What one lowering absorbed, for people to read. */
struct summary {
    const struct node *root;
    char text[96];
    size_t length, unnamed;
    uint64_t macs;
};

static void summarise(struct compiler *c, const struct node *node, int depth, struct summary *s)
{
    enum { MAX_DEPTH = 256, MAX_TEXT = 48 };
    for (size_t i = 0; i < node->n_in && depth < MAX_DEPTH; i++) {
        const struct value *operand = node->in[i];
        if (operand->producer && !operand->data && facts(c, operand)->visit != s->root) {
            facts(c, operand)->visit = s->root;
            summarise(c, operand->producer, depth + 1, s);
        }
    }
    s->macs = size_add(s->macs, op_macs(node));
    if (s->length > MAX_TEXT)
        s->unnamed++;
    else if (node->op != OP_RESHAPE)
        s->length += (size_t)snprintf(s->text + s->length, sizeof s->text - s->length, "%s%s",
                                      s->length ? "+" : "", op_name(node->op));
}

/* Labels the last of the steps from `first` on, which compute `node`. */
static void label(struct compiler *c, const struct node *node, size_t first)
{
    for (size_t i = 0; i < node->n_in; i++)
        facts(c, node->in[i])->visit = NULL;
    for (size_t i = first; i < c->n_drafts; i++)
        for (size_t k = 0; k < c->drafts[i].n_in; k++)
            facts(c, c->drafts[i].in[k])->visit = node;
    struct summary summary = {.root = node};
    summarise(c, node, 0, &summary);
    const struct draft *last = &c->drafts[c->n_drafts - 1];
    for (size_t i = 1; i < last->n_out; i++) /* siblings */
        if (last->out[i]->producer && last->out[i]->producer != node)
            summarise(c, last->out[i]->producer, 0, &summary);
    if (summary.unnamed)
        snprintf(summary.text + summary.length, sizeof summary.text - summary.length, "+%zu more",
                 summary.unnamed);
    c->drafts[c->n_drafts - 1].operators = lasting_string(c, summary.text);
    c->drafts[c->n_drafts - 1].macs = summary.macs;
}

static bool is_needed(const struct compiler *c, const struct node *node)
{
    for (size_t i = 0; i < node->n_out; i++)
        if (facts(c, node->out[i])->needed)
            return true;
    return has_effects(c, node);
}

/* Spares the fast kernels the case of no elements. */
static bool has_empty_operand(const struct node *node)
{
    for (size_t i = 0; i < node->n_in + node->n_out; i++) {
        const struct value *operand = i < node->n_in ? node->in[i] : node->out[i - node->n_in];
        if (operand->dtype != TOSA_SHAPE && value_count(operand) == 0)
            return true;
    }
    return false;
}

static void lower_node(struct compiler *c, const struct node *node)
{
    if (lower_control(c, node))
        return;
    if (!c->options->plain && !has_empty_operand(node))
        for (size_t i = 0; i < COUNT_OF(fast_lowerings); i++)
            if (fast_lowerings[i](c, node) || c->failed)
                return;
    lower_reference(c, node);
}

void lower_block(struct compiler *c)
{
    const struct block *block = c->block;
    for (size_t i = 0; i < block->n_outputs; i++)
        facts(c, block->outputs[i])->needed = true;
    for (size_t i = 0; i < c->n_sinks; i++)
        facts(c, c->sinks[i])->needed = true;
    for (size_t i = block->n_nodes; i-- > 0 && may_go_on(c);) {
        size_t first = c->n_drafts;
        if (is_needed(c, block->nodes[i]))
            lower_node(c, block->nodes[i]);
        if (c->n_drafts > first && !c->failed)
            label(c, block->nodes[i], first);
        reverse(c->drafts, first, c->n_drafts);
    }
    reverse(c->drafts, 0, c->n_drafts);
}
