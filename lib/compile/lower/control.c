/* Control flow and variables, which become steps that the executor does itself. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/lower.h"

static void plan_blocks(struct compiler *c, const struct node *node, struct control *control,
                        struct draft *draft)
{
    for (int i = 0; i < 2 && !c->failed; i++) {
        const struct program *program = compile_block(c, node->attr.blocks[i]);
        control->programs[i] = program;
        if (!program)
            return;
        draft->cost = fmax(draft->cost, program->cost);
        if (program->arena_size > draft->scratch_size)
            draft->scratch_size = program->arena_size;
    }
}

/* A loop's body writes to a second set of buffers, which follow its results. */
static void plan_loop(struct compiler *c, const struct node *node, struct draft *draft)
{
    struct value **out = temporary(c, node->n_out, 2 * sizeof *out);
    for (size_t i = 0; out && i < node->n_out; i++) {
        out[i] = node->out[i];
        out[node->n_out + i] = add_buffer(c, value_size(node->out[i]));
    }
    draft->out = out;
    draft->n_out = out ? 2 * node->n_out : 0;
    draft->cost = INFINITY;
}

static void plan_variable(struct compiler *c, const struct node *node, struct control *control,
                          struct draft *draft)
{
    const struct variable *variable = &c->graph->variables[node->attr.variable];
    const struct value *value = &variable->value;
    control->variable = *variable;
    if (value->data)
        control->variable.value.data = lasting_original(c, value->data, value_size(value));
    control->variable.value.name = lasting_string(c, value->name);
    draft->cost = (double)value_size(value) / 16;
}

bool lower_control(struct compiler *c, const struct node *node)
{
    bool nests = node->op == OP_COND_IF || node->op == OP_WHILE_LOOP;
    if (!nests && node->op != OP_VARIABLE_READ && node->op != OP_VARIABLE_WRITE)
        return false;
    struct control control = {.node = lasting_node(c, node)};
    struct draft draft = {nests ? "control" : "variable", .n_in = node->n_in, .in = node->in,
                          .n_out = node->n_out, .out = node->out};
    c->plan->info.branches |= nests;
    if (nests)
        plan_blocks(c, node, &control, &draft);
    else
        plan_variable(c, node, &control, &draft);
    if (node->op == OP_WHILE_LOOP)
        plan_loop(c, node, &draft);
    draft.params = lasting_copy(c, &control, sizeof control);
    add_step(c, &draft);
    return true;
}
