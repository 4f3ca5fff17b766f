/* Control flow and variables, which become steps that the executor does itself. */
#include <math.h>

#include "base/arith.h"
#include "compile/lower/lower.h"
#include "graph/op.h"

static void plan_blocks(struct compiler *c, const struct node *node, struct control *control,
                        struct draft *draft)
{
    control->action = node->op == OP_COND_IF ? BRANCH : LOOP;
    draft->name = "control";
    c->plan->info.branches = true;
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

static void plan_access(struct compiler *c, const struct node *node, struct control *control,
                        struct draft *draft)
{
    control->action = node->op == OP_VARIABLE_READ ? READ_VARIABLE : WRITE_VARIABLE;
    control->variable = &c->plan->variables[node->attr.variable];
    bool copies = node->n_in || !facts(c, node->out[0])->held_in;
    draft->cost = copies * (double)control->variable->size / 8;
}

/* Its first run also copies the initial value, which the cost allows for. */
static void plan_update(const struct stored *variable, const struct node *node,
                        struct control *control, struct draft *draft)
{
    control->action = UPDATE_VARIABLE;
    control->variable = variable;
    *draft = (struct draft){"update", .n_in = 2, .in = node->in + 1};
    draft->cost = (double)variable->size / 32 +
                  20 * (double)value_size(node->in[2]) / (double)variable->update->run_size;
}

bool lower_control(struct compiler *c, const struct node *node)
{
    const struct stored *updated = node->n_out ? facts(c, node->out[0])->updated : NULL;
    if (op_kind(node->op) != CONTROL_OP && !updated)
        return false;
    struct control control = {.node = lasting_node(c, node)};
    struct draft draft = {"variable", .n_in = node->n_in, .in = node->in, .n_out = node->n_out,
                          .out = node->out};
    if (updated)
        plan_update(updated, node, &control, &draft);
    else if (node->op == OP_COND_IF || node->op == OP_WHILE_LOOP)
        plan_blocks(c, node, &control, &draft);
    else
        plan_access(c, node, &control, &draft);
    if (node->op == OP_WHILE_LOOP)
        plan_loop(c, node, &draft);
    draft.params = lasting_copy(c, &control, sizeof control);
    add_step(c, &draft);
    return true;
}

void plan_variables(struct compiler *c)
{
    tosa_plan *plan = c->plan;
    plan->variables = lasting(c, c->graph->n_variables, sizeof *plan->variables);
    for (; plan->variables && plan->n_variables < c->graph->n_variables; plan->n_variables++) {
        const struct variable *variable = &c->graph->variables[plan->n_variables];
        const struct value *value = &variable->value;
        plan->variables[plan->n_variables] = (struct stored){
            lasting_string(c, value->name), variable->state_offset, value_size(value),
            value->data ? lasting_original(c, value->data, value_size(value)) : NULL};
    }
}
