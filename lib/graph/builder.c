#include "graph/builder.h"

#include <stdio.h>

#include "base/arith.h"
#include "graph/check.h"

bool emit_fail(struct graph_builder *b, tosa_status status, const char *format, ...)
{
    if (b->failed)
        return false;
    b->failed = true;
    error_set(b->error, status, "%s%s", b->location ? b->location : "", b->location ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    error_vappend(b->error, format, arguments);
    va_end(arguments);
    return false;
}

bool emit_poll(struct graph_builder *b)
{
    if (!b->failed && pool_cancelled(&b->graph->pool))
        emit_checked(b, NULL);
    return !b->failed;
}

void emit_missing(struct graph_builder *b, const char *name)
{
    if (b->failed || names_find(&b->missing, name))
        return;
    struct pool *pool = &b->scratch;
    char *copy = emit_checked(b, pool_string(pool, name, strlen(name)));
    void **slot = copy ? emit_checked(b, names_slot(&b->missing, pool, copy)) : NULL;
    const char **names =
        emit_checked(b, pool_grow(pool, b->missing_names, b->n_missing, sizeof *names));
    if (slot && names) {
        b->missing_names = names;
        *slot = copy;
        names[b->n_missing++] = copy;
    }
}

bool emit_check_missing(struct graph_builder *b, const char *way_out)
{
    if (b->failed || !b->n_missing)
        return !b->failed;
    b->failed = true;
    error_set(b->error, TOSA_UNSUPPORTED, "the graph uses %s that tosad lacks: ",
              b->n_missing == 1 ? "an operator" : "operators");
    /* The way out must still fit. */
    size_t used = strlen(way_out) + 100, shown = 0;
    for (; shown < b->n_missing; shown++) {
        used += strlen(b->missing_names[shown]) + 2;
        if (shown && used > sizeof b->error->message)
            break;
        error_append(b->error, "%s%s", shown ? ", " : "", b->missing_names[shown]);
    }
    if (shown < b->n_missing)
        error_append(b->error, " and %zu more", b->n_missing - shown);
    error_append(b->error, "; %s", way_out);
    return false;
}

void *emit_checked(struct graph_builder *b, void *memory)
{
    if (!memory && !b->failed) {
        b->failed = true;
        pool_explain(b->scratch.refusal ? &b->scratch : &b->graph->pool, b->error);
    }
    return b->failed ? NULL : memory;
}

void *emit_alloc(struct graph_builder *b, size_t count, size_t size)
{
    return b->failed ? NULL : emit_checked(b, pool_alloc(&b->graph->pool, count, size));
}

void *emit_scratch(struct graph_builder *b, size_t count, size_t size)
{
    return b->failed ? NULL : emit_checked(b, pool_alloc(&b->scratch, count, size));
}

bool emit_spend(struct graph_builder *b, size_t size)
{
    if (size > b->expansion)
        return emit_fail(b, TOSA_TOO_LARGE,
                         "the graph repeats so much that it unfolds past the limit of %d MiB and "
                         "%d times the file's size",
                         FREE_EXPANSION >> 20, EXPANSION_PER_BYTE);
    b->expansion -= size;
    return !b->failed;
}

void *emit_expanded(struct graph_builder *b, size_t size)
{
    return emit_spend(b, size) ? emit_alloc(b, size, 1) : NULL;
}

const char *emit_text(struct graph_builder *b, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = emit_alloc(b, size, 1);
    if (!text)
        return "";
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

struct block *emit_block(struct graph_builder *b, const char *name)
{
    return b->block = b->failed ? NULL : emit_checked(b, graph_add_block(b->graph, name));
}

static bool admits_rank(struct graph_builder *b, int rank)
{
    if (rank > TOSA_MAX_RANK)
        emit_fail(b, TOSA_UNSUPPORTED, "a tensor has rank %d, and the limit is %d", rank,
                  TOSA_MAX_RANK);
    return !b->failed;
}

struct value *emit_result(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                          const int64_t shape[])
{
    return !admits_rank(b, rank)
               ? NULL
               : emit_checked(b, graph_add_value(b->graph, b->block, name, dtype, rank, shape));
}

size_t emit_variable(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                     const int64_t shape[], const void *data)
{
    tosa_graph *graph = b->graph;
    struct variable *variables = emit_checked(
        b, pool_grow(&graph->pool, graph->variables, graph->n_variables, sizeof *variables));
    if (!variables || !admits_rank(b, rank))
        return 0;
    graph->variables = variables;
    struct value *value = &variables[graph->n_variables].value;
    *value = (struct value){.name = name, .dtype = dtype, .rank = rank, .data = data};
    for (int axis = 0; axis < rank; axis++)
        value->shape[axis] = shape[axis];
    return graph->n_variables++;
}

static void append(struct graph_builder *b, struct value ***list, size_t *count,
                   struct value *value)
{
    struct value **grown =
        emit_checked(b, pool_grow(&b->graph->pool, *list, *count, sizeof *grown));
    if (grown) {
        *list = grown;
        grown[(*count)++] = value;
    }
}

struct value *emit_input(struct graph_builder *b, const char *name, tosa_dtype dtype, int rank,
                         const int64_t shape[])
{
    struct value *value = emit_result(b, name, dtype, rank, shape);
    if (value)
        append(b, &b->block->inputs, &b->block->n_inputs, value);
    return b->failed ? NULL : value;
}

void emit_output(struct graph_builder *b, struct value *value)
{
    if (emit_checked(b, value))
        append(b, &b->block->outputs, &b->block->n_outputs, value);
}

struct value *emit_constant(struct graph_builder *b, tosa_dtype dtype, int rank,
                            const int64_t shape[], const void *data)
{
    struct value *value = emit_result(b, "", dtype, rank, shape);
    if (!value)
        return NULL;
    if ((uintptr_t)data % tosa_dtype_size(dtype))
        data = pool_copy(&b->graph->pool, data, value_size(value));
    value->data = emit_checked(b, (void *)data);
    return value->data ? value : NULL;
}

static const int64_t ones[TOSA_MAX_RANK] = {1, 1, 1, 1, 1, 1};

struct value *emit_int(struct graph_builder *b, tosa_dtype dtype, int rank, int64_t number)
{
    void *data = emit_alloc(b, 1, tosa_dtype_size(dtype));
    if (data)
        store_int(dtype, data, 0, number);
    return emit_constant(b, dtype, rank, ones, data);
}

struct value *emit_float(struct graph_builder *b, tosa_dtype dtype, int rank, double number)
{
    void *data = emit_alloc(b, 1, tosa_dtype_size(dtype));
    if (data)
        store_float(dtype, data, 0, number);
    return emit_constant(b, dtype, rank, ones, data);
}

struct value *emit_shape(struct graph_builder *b, int length, const int64_t entries[])
{
    const void *data = pool_copy(&b->graph->pool, entries, (size_t)length * sizeof *entries);
    return emit_constant(b, TOSA_SHAPE, 1, (int64_t[]){length}, data);
}

struct node *emit_unchecked(struct graph_builder *b, enum op op, const struct attributes *attr,
                            size_t n_in, struct value *const in[], size_t n_out,
                            struct value *const out[])
{
    struct node *node =
        b->failed ? NULL
                  : emit_checked(b, graph_add_node(b->graph, b->block, op, n_in, in, n_out, out));
    if (!node)
        return NULL;
    if (attr)
        node->attr = *attr;
    node->spelling = b->spelling;
    node->location = b->location;
    return node;
}

struct value *emit_op(struct graph_builder *b, enum op op, tosa_dtype dtype,
                      const struct attributes *attr, size_t n_in, struct value *const in[])
{
    struct value *out = emit_result(b, "", dtype, -1, NULL);
    struct node *node = emit_unchecked(b, op, attr, n_in, in, 1, &out);
    if (node)
        b->failed = !check_node(&(struct check){node, b->graph, b->error, .dynamic = true});
    if (b->failed)
        return NULL;
    if (out->data) {
        out->producer = NULL;
        b->block->n_nodes--;
    }
    return out;
}
