/* Computes once what several nodes compute alike. Exporters repeat a RESCALE for each reader. */
#include <string.h>

#include "base/arith.h"
#include "compile/passes/passes.h"

enum { SMALL_CONSTANT = 1024, MAX_PROBES = 8 };

/* A hash table that forgets a node when its slots are taken, so no graph can make it slow. */
struct seen {
    size_t size;
    struct node **slots;
};

static bool is_small_constant(const struct value *value)
{
    return value->data && value_size(value) <= SMALL_CONSTANT;
}

static bool same_type(const struct value *a, const struct value *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static bool same_value(const struct value *a, const struct value *b)
{
    return a == b || (is_small_constant(a) && b->data && same_type(a, b) &&
                      memcmp(a->data, b->data, value_size(a)) == 0);
}

static bool same_node(const struct node *a, const struct node *b)
{
    if (a->op != b->op || a->n_in != b->n_in || !same_type(a->out[0], b->out[0]))
        return false;
    for (size_t i = 0; i < a->n_in; i++)
        if (!same_value(a->in[i], b->in[i]))
            return false;
    /* Padding that differs only loses a match. */
    return memcmp((const char *)&a->attr, (const char *)&b->attr, sizeof a->attr) == 0;
}

static uint64_t hash_node(const struct node *node)
{
    uint64_t hash = node->op;
    for (size_t i = 0; i < node->n_in; i++) {
        const struct value *operand = node->in[i];
        uint64_t word = 0;
        if (is_small_constant(operand))
            memcpy(&word, operand->data, value_size(operand) < 8 ? value_size(operand) : 8);
        else
            word = operand->id;
        hash = hash_mix(hash, word);
    }
    return hash;
}

static bool merge(struct compiler *c, struct node *node, void *context)
{
    struct seen *seen = context;
    if (node->n_out != 1 || node->op == OP_VARIABLE_READ || has_effects(c, node))
        return true;
    uint64_t hash = hash_node(node);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct node **slot = &seen->slots[(hash + probe) % seen->size];
        if (!*slot) {
            *slot = node;
            break;
        }
        if (same_node(*slot, node)) {
            facts(c, node->out[0])->replacement = (*slot)->out[0];
            return false;
        }
    }
    return true;
}

void merge_common_subexpressions(struct compiler *c)
{
    struct seen seen = {.size = 2 * c->block->n_nodes + 1};
    seen.slots = temporary(c, seen.size, sizeof *seen.slots);
    if (seen.slots)
        rewrite(c, merge, &seen);
}
