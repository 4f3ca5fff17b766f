#include "compile/signature.h"

#include <string.h>

#include "base/names.h"
#include "graph/packed.h"
#include "graph/verify.h"

struct choice {
    struct compiler *c;
    struct names by_name;
    bool *chosen; /* by value */
    size_t count;
    struct value **values;
};

static void choose(struct choice *choice, struct value *value)
{
    struct compiler *c = choice->c;
    c->failed = c->failed || !value_unpack(c->graph, value, c->error);
    if (!choice->chosen[value->id])
        choice->values[choice->count++] = value;
    choice->chosen[value->id] = true;
}

/* Each use of a variable is a value with its name, and none of them is a result. */
static void choose_every_result(struct choice *choice, const struct block *block)
{
    for (size_t i = 0; i < block->n_nodes; i++)
        for (size_t k = 0; k < block->nodes[i]->n_out; k++) {
            struct value *result = block->nodes[i]->out[k];
            if (names_find(&choice->by_name, result->name) == result &&
                block->nodes[i]->op != OP_VARIABLE_READ && result->dtype != TOSA_SHAPE)
                choose(choice, result);
        }
    for (size_t i = 0; i < block->n_outputs; i++)
        choose(choice, block->outputs[i]);
}

/* Indexes the values that a run can return: some are declared and never written. */
static void index_values(struct choice *choice, size_t count, struct value *const values[],
                         bool inputs)
{
    struct compiler *c = choice->c;
    for (size_t i = 0; i < count; i++) {
        if (!values[i]->name[0] || !(inputs || values[i]->producer || values[i]->data))
            continue;
        void **slot = checked(c, names_slot(&choice->by_name, &c->graph->pool, values[i]->name));
        if (slot)
            *slot = values[i];
    }
}

/* Reads each variable at the end, so that its name stands for its last value. */
static bool read_variables(struct compiler *c, struct block *block)
{
    for (size_t i = 0; i < c->graph->n_variables; i++) {
        const struct variable *variable = &c->graph->variables[i];
        if (!variable->tensor_name)
            continue;
        struct value *last =
            graph_add_value(c->graph, block, variable->tensor_name, variable->value.dtype,
                            variable->value.rank, variable->value.shape);
        struct node *read =
            checked(c, graph_add_node(c->graph, block, OP_VARIABLE_READ, 0, NULL, 1, &last));
        if (!read)
            return false;
        last->declared_unsigned = variable->value.declared_unsigned;
        read->attr.variable = i;
    }
    return true;
}

static bool choose_outputs(struct compiler *c, struct block *block)
{
    struct choice choice = {
        .c = c,
        .chosen = temporary(c, block->n_values, sizeof(bool)),
        .values = temporary(c, block->n_values, sizeof(struct value *)),
    };
    index_values(&choice, block->n_values, block->values, false);
    index_values(&choice, block->n_inputs, block->inputs, true);
    if (c->failed)
        return false;
    bool everything = false;
    for (size_t i = 0; i < c->options->n_outputs; i++) {
        const char *name = c->options->outputs[i];
        struct value *value = names_find(&choice.by_name, name);
        if (strcmp(name, "*") == 0)
            everything = true;
        else if (value)
            choose(&choice, value);
        else
            return FAIL(c->error, TOSA_BAD_INPUT, "the graph has no tensor named \"%s\"", name);
    }
    if (everything)
        choose_every_result(&choice, block);
    block->outputs = choice.values;
    block->n_outputs = choice.count;
    return true;
}

static tosa_tensor *describe(struct compiler *c, size_t count, struct value *const values[],
                             const tosa_dtype shown[])
{
    tosa_tensor *tensors = lasting(c, count, sizeof *tensors);
    for (size_t i = 0; tensors && i < count; i++) {
        tensors[i].name = lasting_string(c, values[i]->name);
        tensors[i].dtype = shown[values[i]->id];
        tensors[i].rank = values[i]->rank;
        memcpy(tensors[i].shape, values[i]->shape, sizeof values[i]->shape);
    }
    return tensors;
}

bool choose_signature(struct compiler *c)
{
    struct block *block = c->graph->blocks[0];
    if (c->options->n_outputs && !read_variables(c, block))
        return false;
    tosa_dtype *shown = temporary(c, block->n_values, sizeof *shown);
    if (!shown)
        return false;
    graph_shown_dtypes(c->graph, shown);
    if (c->options->n_outputs && !choose_outputs(c, block))
        return false;
    c->plan->info.signature = (tosa_signature){
        .n_inputs = block->n_inputs,
        .n_outputs = block->n_outputs,
        .inputs = describe(c, block->n_inputs, block->inputs, shown),
        .outputs = describe(c, block->n_outputs, block->outputs, shown),
    };
    return !c->failed;
}
