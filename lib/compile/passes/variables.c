/*
 * Spares the copies of a variable, which for a decoder's cache would cost more than its token.
 *
 * Exporters spell a change of some rows as a read, a SCATTER and a write, with a transposition
 * before the SCATTER and its inverse behind. That SCATTER is made to work in place, and its readers
 * read the variable instead. A read that no write follows needs no copy either.
 */
#include "base/arith.h"
#include "compile/passes/passes.h"

enum { MAX_CHAIN = 4 };

/* Layout operators that lead from `source` to some value, the last first. */
struct chain {
    struct value *source;
    size_t length;
    const struct node *nodes[MAX_CHAIN];
    /* The axes of its one transposition, innermost first and joined where they can be. Sizes and
     * strides are in bytes, so the first axis holds a whole element. */
    int rank;
    struct {
        size_t size, from, to;
    } axes[TOSA_MAX_RANK + 1];
};

struct usage {
    size_t writes; /* in the whole graph */
    bool nested;   /* a block other than the main one accesses it */
    const struct node *last, *write;
    struct chain before;
};

static void add_axis(struct chain *chain, size_t size, size_t from, size_t to)
{
    int last = chain->rank - 1;
    if (chain->rank && chain->axes[last].from * chain->axes[last].size == from) {
        chain->axes[last].size *= size;
    } else if (size > 1) {
        chain->axes[chain->rank].size = size;
        chain->axes[chain->rank].from = from;
        chain->axes[chain->rank++].to = to;
    }
}

static struct chain trace(struct value *value)
{
    struct chain chain = {value, .rank = 1, .axes = {{tosa_dtype_size(value->dtype), 1, 1}}};
    const struct node *transpose = NULL;
    for (const struct node *node; (node = chain.source->producer) && chain.length < MAX_CHAIN;) {
        if (node->op != OP_RESHAPE && (node->op != OP_TRANSPOSE || transpose))
            break;
        transpose = node->op == OP_TRANSPOSE ? node : transpose;
        chain.nodes[chain.length++] = node;
        chain.source = node->in[0];
    }
    size_t element = chain.axes[0].size, to = element;
    if (!transpose)
        chain.axes[0].size = value_size(value);
    for (int axis = transpose ? transpose->out[0]->rank : 0; axis-- > 0;) {
        const struct value *in = transpose->in[0];
        int inner = transpose->attr.perms[axis] + 1;
        size_t size = (size_t)in->shape[inner - 1];
        add_axis(&chain, size, element * shape_count(in->rank - inner, in->shape + inner), to);
        to *= size;
    }
    return chain;
}

static bool undoes(const struct chain *after, const struct chain *before)
{
    int matches = 0;
    for (int i = 0; i < after->rank; i++)
        for (int k = 0; k < before->rank; k++)
            matches += after->axes[i].size == before->axes[k].size &&
                       after->axes[i].from == before->axes[k].to &&
                       after->axes[i].to == before->axes[k].from;
    return matches == after->rank && matches == before->rank;
}

static const struct update *plan_update(struct compiler *c, const struct node *scatter,
                                        const struct chain *before)
{
    const struct value *rows = scatter->in[2];
    struct update update = {
        lasting_node(c, scatter),
        .n_rows = (size_t)scatter->in[0]->shape[1],
        .n_indices = (size_t)rows->shape[1],
        .row_size = (size_t)rows->shape[2] * tosa_dtype_size(rows->dtype),
        .rank = before->rank,
    };
    update.run_size = common_divisor(update.row_size, before->axes[0].size);
    for (int i = 0; i < before->rank; i++)
        update.axes[i] = (struct stride){before->axes[i].size, before->axes[i].from};
    return lasting_copy(c, &update, sizeof update);
}

/* The journal of an update must fit where that of a whole write would. */
static void consider_write(struct compiler *c, const struct node *write, struct usage *usage)
{
    struct chain after = trace(write->in[0]);
    const struct node *scatter = after.source->producer;
    if (!scatter || scatter->op != OP_SCATTER || !value_count(scatter->in[2]) ||
        size_add(value_size(scatter->in[1]), value_size(scatter->in[2])) > value_size(write->in[0]))
        return;
    usage->before = trace(scatter->in[0]);
    if (!usage->last || usage->before.source->producer != usage->last ||
        !undoes(&after, &usage->before))
        return;
    usage->write = write;
    c->plan->variables[write->attr.variable].update = plan_update(c, scatter, &usage->before);
    facts(c, scatter->out[0])->updated = &c->plan->variables[write->attr.variable];
}

static struct value *like(struct compiler *c, const struct value *value)
{
    return add_value(c, value->dtype, value->rank, value->shape);
}

static bool update_in_place(struct compiler *c, struct node *node, void *context)
{
    const struct usage *usages = context;
    if (node->op == OP_VARIABLE_WRITE)
        return usages[node->attr.variable].write != node;
    const struct stored *variable = node->n_out ? facts(c, node->out[0])->updated : NULL;
    if (!variable)
        return true;
    const struct chain *before = &usages[variable - c->plan->variables].before;
    struct value *result = like(c, node->out[0]), *value = like(c, before->source);
    if (!add_node(c, node, OP_SCATTER, node->n_in, node->in, result))
        return true;
    facts(c, result)->updated = variable;
    add_node(c, before->source->producer, OP_VARIABLE_READ, 0, NULL, value);
    for (size_t i = before->length; i-- > 0;) {
        const struct node *step = before->nodes[i];
        struct value *operands[] = {value, step->in[step->n_in - 1]};
        add_node(c, step, step->op, step->n_in, operands, value = like(c, step->out[0]));
    }
    facts(c, node->out[0])->updated = NULL;
    facts(c, node->out[0])->replacement = value;
    return false;
}

static bool accesses_variable(const struct node *node)
{
    return node->op == OP_VARIABLE_READ || node->op == OP_VARIABLE_WRITE;
}

static void count_accesses(const tosa_graph *graph, struct usage usages[])
{
    for (size_t id = 0; id < graph->n_blocks; id++)
        for (size_t i = 0; i < graph->blocks[id]->n_nodes; i++) {
            const struct node *node = graph->blocks[id]->nodes[i];
            if (!accesses_variable(node))
                continue;
            usages[node->attr.variable].writes += node->op == OP_VARIABLE_WRITE;
            usages[node->attr.variable].nested |= id > 0;
        }
}

/* `writes` counts down to those that are still to come. */
static void mark_last_reads(struct compiler *c, struct usage usages[])
{
    for (size_t i = 0; i < c->block->n_nodes; i++) {
        const struct node *node = c->block->nodes[i];
        const struct stored *updated = node->n_out ? facts(c, node->out[0])->updated : NULL;
        if (updated || node->op == OP_VARIABLE_WRITE)
            usages[updated ? (size_t)(updated - c->plan->variables) : node->attr.variable].writes--;
        else if (node->op == OP_VARIABLE_READ && !usages[node->attr.variable].writes)
            facts(c, node->out[0])->held_in = &c->plan->variables[node->attr.variable];
    }
}

void spare_variable_copies(struct compiler *c)
{
    if (c->block->id != 0 || !c->graph->n_variables)
        return;
    struct usage *usages = temporary(c, c->graph->n_variables, sizeof *usages);
    if (!usages)
        return;
    count_accesses(c->graph, usages);
    for (size_t i = 0; i < c->block->n_nodes; i++) {
        const struct node *node = c->block->nodes[i];
        struct usage *usage = accesses_variable(node) ? &usages[node->attr.variable] : NULL;
        /* A strict run also looks for indices that repeat. */
        if (usage && node->n_in && usage->writes == 1 && !usage->nested && !c->options->strict)
            consider_write(c, node, usage);
        if (usage)
            usage->last = node;
    }
    rewrite(c, update_in_place, usages);
    simplify_layout(c);
    if (!c->failed)
        mark_last_reads(c, usages);
}
