/* Operators that call subgraphs, and variables that they share. */
#include "import/tflite/spell.h"

/* What passes into and out of a subgraph. A resource is only a name, so it needs no value. */
struct passed {
    size_t count;
    struct tensor *tensors;
};

static struct passed take(struct translator *t, struct span indices, size_t first)
{
    size_t count = indices.count > first ? indices.count - first : 0;
    struct tensor *tensors = emit_alloc(t->b, count, sizeof *tensors);
    for (size_t i = 0; i < count && !t->b->failed; i++) {
        struct tensor *tensor = tfl_tensor(t, indices, first + i);
        tensors[i].resource = tensor->resource;
        tensors[i].value = tensor->resource ? NULL : tfl_value(t, tensor);
    }
    return (struct passed){t->b->failed ? 0 : count, tensors};
}

/* Translates a subgraph into the block at hand; where that is a new one, with inputs of its own. */
static struct passed call(struct translator *t, int subgraph, struct passed arguments, bool nested)
{
    struct frame caller = t->frame;
    struct table table = tfl_enter(t, subgraph);
    t->frame.inputs = get_integers(table, "inputs", TOSA_INT32);
    if (t->frame.inputs.count != arguments.count)
        tfl_fail(t, TOSA_INVALID, "subgraph %d takes %zu inputs, but gets %zu", subgraph,
                 t->frame.inputs.count, arguments.count);
    for (size_t i = 0; i < arguments.count && !t->b->failed; i++) {
        struct value *x = arguments.tensors[i].value;
        struct tensor *parameter = tfl_in(t, i);
        if (x && x->dtype != parameter->dtype)
            tfl_fail(t, TOSA_INVALID, "input %zu of subgraph %d has another type", i, subgraph);
        parameter->resource = arguments.tensors[i].resource;
        parameter->is_empty = false;
        parameter->value = x && nested ? emit_input(t->b, "", x->dtype, x->rank, x->shape) : x;
    }
    tfl_translate(t, table);
    struct passed results = take(t, get_integers(table, "outputs", TOSA_INT32), 0);
    t->frame = caller;
    return results;
}

static struct block *call_as_block(struct translator *t, const char *option,
                                   struct passed arguments, struct passed *results)
{
    struct block *outer = t->b->block;
    struct block *block = emit_block(t->b, emit_text(t->b, "subgraph %d", tfl_int(t, option)));
    *results = call(t, tfl_int(t, option), arguments, true);
    for (size_t i = 0; i < results->count; i++)
        if (results->tensors[i].value)
            emit_output(t->b, results->tensors[i].value);
    t->b->block = outer;
    return block;
}

static void give_all(struct translator *t, struct passed results)
{
    if (results.count != t->frame.outputs.count)
        tfl_fail(t, TOSA_INVALID, "it has %zu outputs, but its subgraph gives %zu",
                 t->frame.outputs.count, results.count);
    for (size_t i = 0; i < results.count && !t->b->failed; i++)
        if (results.tensors[i].value)
            tfl_give(t, i, results.tensors[i].value);
        else
            tfl_out(t, i)->resource = results.tensors[i].resource;
}

/* Adds the node, whose results are shaped like `results` and take their place. */
static void nest(struct translator *t, enum op op, const struct attributes *attr,
                 struct passed results)
{
    struct passed operands = take(t, t->frame.inputs, 0);
    struct value **in = emit_alloc(t->b, operands.count, sizeof *in),
                 **out = emit_alloc(t->b, results.count, sizeof *out);
    size_t n_in = 0, n_out = 0;
    for (size_t i = 0; out && i < operands.count; i++)
        if (operands.tensors[i].value)
            in[n_in++] = operands.tensors[i].value;
    for (size_t i = 0; out && i < results.count; i++) {
        const struct value *like = results.tensors[i].value;
        if (like)
            out[n_out++] = results.tensors[i].value =
                emit_result(t->b, "", like->dtype, like->rank, like->shape);
    }
    emit_unchecked(t->b, op, attr, n_in, in, n_out, out);
    give_all(t, results);
}

static struct value *branch(struct translator *t, UNUSED int variant)
{
    struct passed arguments = take(t, t->frame.inputs, 1), results;
    struct attributes attr = {0};
    attr.blocks[0] = call_as_block(t, "then", arguments, &results);
    attr.blocks[1] = call_as_block(t, "else", arguments, &results);
    nest(t, OP_COND_IF, &attr, results);
    return NULL;
}

static struct value *loop(struct translator *t, UNUSED int variant)
{
    struct passed arguments = take(t, t->frame.inputs, 0), results;
    struct attributes attr = {0};
    attr.blocks[0] = call_as_block(t, "condition", arguments, &results);
    attr.blocks[1] = call_as_block(t, "body", arguments, &results);
    nest(t, OP_WHILE_LOOP, &attr, arguments);
    return NULL;
}

/* It comes with a subgraph that spells it. */
static struct value *composite(struct translator *t, UNUSED int variant)
{
    give_all(t, call(t, tfl_int(t, "subgraph"), take(t, t->frame.inputs, 0), false));
    return NULL;
}

/* What it assigns becomes the variables' initial values. Nothing calls its block. */
static struct value *call_once(struct translator *t, UNUSED int variant)
{
    struct passed results;
    bool initializes = t->initializes;
    t->initializes = true;
    call_as_block(t, "subgraph", (struct passed){0}, &results);
    t->initializes = initializes;
    return NULL;
}

static struct value *name_variable(struct translator *t, UNUSED int variant)
{
    const char *container = get_remark(t->frame.options, "container");
    const char *name = emit_text(t->b, "%s%s%s", container, *container ? "/" : "",
                                 get_remark(t->frame.options, "name"));
    void **slot = emit_checked(t->b, names_slot(&t->resources, &t->b->graph->pool, name));
    if (slot && !*slot && (*slot = emit_alloc(t->b, 1, sizeof(struct resource))))
        *(struct resource *)*slot = (struct resource){name};
    tfl_out(t, 0)->resource = slot ? *slot : NULL;
    return NULL;
}

/* The first use of a variable gives it its type and its shape. */
static struct attributes use_variable(struct translator *t, tosa_dtype dtype, int rank,
                                      const int64_t shape[])
{
    struct resource *resource = tfl_in(t, 0)->resource;
    if (!resource)
        tfl_fail(t, TOSA_INVALID, "its first input is not from VAR_HANDLE");
    else if (!resource->declared)
        *resource = (struct resource){
            resource->name, true, emit_variable(t->b, resource->name, dtype, rank, shape, NULL)};
    return (struct attributes){.variable = resource ? resource->variable : 0};
}

static struct value *read_variable(struct translator *t, UNUSED int variant)
{
    const struct tensor *out = tfl_out(t, 0);
    struct attributes attr = use_variable(t, out->dtype, out->rank, out->shape);
    return tfl_op(t, OP_VARIABLE_READ, out->dtype, &attr, 0, NULL);
}

static struct value *assign_variable(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_operand(t, 1);
    for (int axis = 0; axis < x->rank; axis++)
        tfl_fixed(t, tfl_size(t, x, axis));
    struct attributes attr = use_variable(t, x->dtype, x->rank, x->shape);
    tfl_node(t, OP_VARIABLE_WRITE, &attr, 1, &x, 0, NULL);
    if (t->initializes && !x->data)
        tfl_fail(t, TOSA_UNSUPPORTED, "a variable's initial value must be a constant");
    if (t->initializes && !t->b->failed)
        t->b->graph->variables[attr.variable].value.data = x->data;
    return NULL;
}

const struct builtin tfl_control_ops[] = {
    {"IF", branch, "then else"},
    {"WHILE", loop, "condition body"},
    {"STABLEHLO_COMPOSITE", composite, "_ subgraph"},
    {"CALL_ONCE", call_once, "subgraph"},
    {"VAR_HANDLE", name_variable, "container name"},
    {"READ_VARIABLE", read_variable},
    {"ASSIGN_VARIABLE", assign_variable},
    {0},
};
