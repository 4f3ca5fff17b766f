/* The compiler's memory. */
#include "compile/compiler.h"

#include <string.h>

#include "base/arith.h"

void *checked(struct compiler *c, void *memory)
{
    if (memory || c->failed)
        return memory;
    c->failed = true;
    const struct pool *pools[] = {&c->plan->pool, &c->plan->cache.pool, &c->cache->pool};
    const struct pool *cause = &c->graph->pool;
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        cause = pools[i]->refusal ? pools[i] : cause;
    pool_explain(cause, c->error);
    return NULL;
}

bool may_go_on(struct compiler *c)
{
    if (pool_cancelled(&c->graph->pool))
        checked(c, NULL);
    return !c->failed;
}

void *temporary(struct compiler *c, size_t count, size_t size)
{
    return checked(c, pool_alloc(&c->graph->pool, count, size));
}

void *lasting(struct compiler *c, size_t count, size_t size)
{
    return checked(c, pool_alloc(&c->plan->pool, count, size));
}

void *lasting_copy(struct compiler *c, const void *bytes, size_t size)
{
    return checked(c, pool_copy(&c->plan->pool, bytes, size));
}

const char *lasting_string(struct compiler *c, const char *text)
{
    return text ? lasting_copy(c, text, strlen(text) + 1) : NULL;
}

static struct value **lasting_values(struct compiler *c, size_t count, struct value *const list[])
{
    struct value **copies = lasting(c, count, sizeof *copies);
    struct value *values = lasting(c, count, sizeof *values);
    for (size_t i = 0; copies && values && i < count; i++) {
        values[i] = *list[i];
        values[i].name = lasting_string(c, list[i]->name);
        values[i].data = NULL;
        values[i].producer = NULL;
        copies[i] = &values[i];
    }
    return copies;
}

struct node *lasting_node(struct compiler *c, const struct node *node)
{
    struct node *copy = lasting_copy(c, node, sizeof *node);
    if (!copy)
        return NULL;
    copy->in = lasting_values(c, node->n_in, node->in);
    copy->out = lasting_values(c, node->n_out, node->out);
    copy->spelling = lasting_string(c, node->spelling);
    copy->location = lasting_string(c, node->location);
    copy->attr.blocks[0] = copy->attr.blocks[1] = NULL;
    return c->failed ? NULL : copy;
}

struct value *add_value(struct compiler *c, tosa_dtype dtype, int rank, const int64_t shape[])
{
    size_t count = c->block->n_values;
    struct facts *grown = checked(c, pool_grow(&c->graph->pool, c->facts, count, sizeof *grown));
    if (!grown)
        return NULL;
    c->facts = grown;
    grown[count].range = (struct range){dtype_min(dtype), dtype_max(dtype)};
    return checked(c, graph_add_value(c->graph, c->block, "", dtype, rank, shape));
}

struct value *add_constant(struct compiler *c, tosa_dtype dtype, int rank, const int64_t shape[],
                           const void *data)
{
    struct value *value = data ? add_value(c, dtype, rank, shape) : NULL;
    if (value)
        value->data = data;
    return value;
}
