/*
 * Which blocks a graph has, and which tensors each one sees. MLIR's serializer lets a block use the
 * tensors of those around it. In the IR it gets its own value for such a constant, and a further
 * input for anything else.
 */
#include <string.h>

#include "import/flatbuffer/reader.h"

/* The first block to claim a name keeps it. */
static void name_scope(struct reader *reader, const char *name, struct scope *scope)
{
    void **slot = names_slot(&reader->scopes, &reader->scratch, name);
    if (source_allocated(&reader->source, slot) && !*slot)
        *slot = scope;
}

/* Returns the first of the blocks in `parent`, which also goes by its region's name. */
static struct scope *list_blocks(struct reader *reader, struct table parent)
{
    const char *region = get_name(parent, "name");
    struct scope *first = NULL;
    for (struct list list = get_list(parent, "blocks"); list_has_more(&list);) {
        struct scope *scope = pool_alloc(&reader->scratch, 1, sizeof *scope);
        if (!source_allocated(&reader->source, scope))
            break;
        scope->table = next_table(&list, reader->schema->block_fields);
        name_scope(reader, get_name(scope->table, "name"), scope);
        first = first ? first : scope;
    }
    if (first && *region)
        name_scope(reader, region, first);
    return first;
}

/* Returns the main block: the one called so, or else the first. */
static struct scope *list_regions(struct reader *reader)
{
    struct scope *first = list_blocks(reader, reader->root);
    for (struct list list = get_list(reader->root, "regions"); list_has_more(&list);) {
        struct scope *scope = list_blocks(reader, next_table(&list, "name blocks"));
        first = first ? first : scope;
    }
    struct scope *named = names_find(&reader->scopes, "main");
    return named ? named : first;
}

static struct block *call(struct reader *reader, struct scope *scope)
{
    if (scope->n_calls++)
        return scope->block;
    tosa_graph *graph = reader->graph;
    struct scope **called =
        pool_grow(&reader->scratch, reader->called, graph->n_blocks, sizeof *called);
    scope->block = called ? graph_add_block(graph, get_name(scope->table, "name")) : NULL;
    if (!source_allocated(&reader->source, scope->block))
        return NULL;
    scope->caller = reader->scope;
    scope->depth = reader->scope ? reader->scope->depth + 1 : 0;
    reader->called = called;
    called[scope->block->id] = scope;
    return scope->block;
}

struct block *call_block(struct reader *reader, const char *name)
{
    struct scope *scope = names_find(&reader->scopes, name);
    return scope && !reader->source.failed ? call(reader, scope) : NULL;
}

static struct value *add_like(struct reader *reader, struct block *block, const struct value *model,
                              const char *name)
{
    struct value *value =
        graph_add_value(reader->graph, block, name, model->dtype, model->rank, model->shape);
    if (source_allocated(&reader->source, value))
        value->declared_unsigned = model->declared_unsigned;
    return value;
}

struct value *value_of(struct reader *reader, struct scope *scope, struct tensor *tensor)
{
    if (!tensor->value || tensor->is_variable)
        tensor->value = add_like(reader, scope->block, &tensor->declared, tensor->declared.name);
    return tensor->value;
}

/* The caller has been read whole, so its constants are known. */
static void capture(struct reader *reader, struct scope *scope, struct tensor *theirs,
                    struct tensor *ours)
{
    struct value *outer = value_of(reader, scope->caller, theirs);
    struct value *inner = value_of(reader, scope, ours);
    if (!outer || !inner || (inner->data = outer->data))
        return;
    struct capture *captures =
        pool_grow(&reader->scratch, scope->captures, scope->n_captures, sizeof *captures);
    if (!source_allocated(&reader->source, captures))
        return;
    captures[scope->n_captures++] = (struct capture){outer, inner};
    scope->captures = captures;
}

struct tensor *find_tensor(struct reader *reader, struct scope *scope, const char *name)
{
    struct tensor *tensor = names_find(&scope->tensors, name);
    if (tensor || !scope->caller || scope->depth > MAX_NESTING)
        return tensor;
    struct tensor *outer = find_tensor(reader, scope->caller, name);
    if (!outer || !source_charge(&reader->source, sizeof *outer))
        return NULL;
    tensor = add_tensor(reader, scope, name);
    if (!tensor)
        return NULL;
    *tensor = *outer;
    tensor->value = NULL;
    tensor->defined = true;
    if (!tensor->is_variable)
        capture(reader, scope, outer, tensor);
    return tensor;
}

/* Makes room for `more` values at the end of a list, and returns that room. */
static struct value **extend(struct reader *reader, struct value ***list, size_t *count,
                             size_t more)
{
    struct value **longer = pool_alloc(&reader->graph->pool, *count + more, sizeof *longer);
    if (!source_allocated(&reader->source, longer))
        return NULL;
    memcpy(longer, *list, *count * sizeof *longer);
    *list = longer;
    *count += more;
    return longer + *count - more;
}

/* Hands what one of a node's blocks captures to both, since they take the same inputs. A loop also
 * carries it from turn to turn, and returns it. */
static void pass_captures(struct reader *reader, struct block *block, struct node *node, int side)
{
    const struct scope *scope = reader->called[node->attr.blocks[side]->id];
    struct block *own = scope->block, *other = node->attr.blocks[!side],
                 *body = node->attr.blocks[1];
    size_t count = scope->n_captures;
    if (count && (scope->n_calls > 1 || reader->called[other->id]->n_calls > 1))
        refuse(reader, node, TOSA_UNSUPPORTED,
               "block '%s' uses '%s' from outside, so it and its twin can have only one caller",
               own->name, scope->captures[0].outer->name);
    if (!count || reader->source.failed)
        return;
    bool loop = node->op == OP_WHILE_LOOP;
    struct value **in = extend(reader, &node->in, &node->n_in, count);
    struct value **used = extend(reader, &own->inputs, &own->n_inputs, count);
    struct value **unused = extend(reader, &other->inputs, &other->n_inputs, count);
    struct value **carried = loop ? extend(reader, &body->outputs, &body->n_outputs, count) : NULL;
    struct value **out = loop ? extend(reader, &node->out, &node->n_out, count) : NULL;
    for (size_t i = 0; i < count && !reader->source.failed; i++) {
        in[i] = scope->captures[i].outer;
        used[i] = scope->captures[i].inner;
        unused[i] = add_like(reader, other, in[i], "");
        if (loop && (out[i] = add_like(reader, block, in[i], ""))) {
            out[i]->producer = node;
            carried[i] = own == body ? used[i] : unused[i];
        }
    }
}

void read_blocks(struct reader *reader)
{
    const tosa_graph *graph = reader->graph;
    struct scope *main = list_regions(reader);
    if (main)
        call(reader, main);
    else
        source_fail(&reader->source, TOSA_INVALID, "the graph has no block");
    for (size_t i = 0; i < graph->n_blocks && !reader->source.failed; i++) {
        reader->scope = reader->called[i];
        read_block(reader);
    }
    for (size_t i = 0; i < graph->n_blocks && !reader->source.failed; i++) {
        struct block *block = graph->blocks[i];
        for (size_t k = 0; k < block->n_nodes; k++)
            for (int side = 0; side < 2 && block->nodes[k]->attr.blocks[side]; side++)
                pass_captures(reader, block, block->nodes[k], side);
    }
}
