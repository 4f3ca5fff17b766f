/* Decides where each value lives. Values whose lives do not overlap share bytes of the arena. */
#include "base/arith.h"
#include "compile/arena.h"
#include "compile/lower/lower.h"

struct home {
    struct place place;
    bool fixed;       /* outside the arena */
    size_t last_step; /* that touches it; SIZE_MAX once its bytes are given back */
};

struct placer {
    struct compiler *c;
    struct home *homes; /* by value */
    struct arena arena;
};

/* The value that owns the bytes. */
static struct value *owner(const struct compiler *c, struct value *value)
{
    return facts(c, value)->viewed ? facts(c, value)->viewed : value;
}

/* Points each view straight at its owner. Nodes are in order, so one look is enough. */
static void shorten_views(const struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes; i++) {
        const struct node *node = c->block->nodes[i];
        struct facts *result = node->n_out ? facts(c, node->out[0]) : NULL;
        if (result && result->viewed)
            result->viewed = owner(c, result->viewed);
    }
}

static void fix(struct home *home, int kind, size_t index)
{
    *home = (struct home){.place = {kind, .index = index}, .fixed = true};
}

/* A step writes an output in place, unless its bytes already have another home. */
static void fix_edges(struct placer *p)
{
    struct compiler *c = p->c;
    for (size_t i = 0; i < c->block->n_inputs; i++)
        fix(&p->homes[c->block->inputs[i]->id], IN_INPUT, i);
    for (size_t i = 0; i < c->block->n_values; i++)
        if (c->facts[i].held_in)
            p->homes[i] = (struct home){{IN_STATE, .variable = c->facts[i].held_in}, .fixed = true};
    for (size_t i = 0; i < c->block->n_outputs; i++) {
        struct value *output = c->block->outputs[i], *target = owner(c, output);
        if (is_constant(c, target) || p->homes[target->id].fixed) {
            target = add_buffer(c, value_size(output));
            if (!target)
                return;
            target->name = output->name;
            add_copy(c, output, target);
        }
        fix(&p->homes[target->id], IN_OUTPUT, i);
    }
}

static struct value *operand(const struct placer *p, const struct draft *draft, size_t index)
{
    return owner(p->c, index < draft->n_in ? draft->in[index] : draft->out[index - draft->n_in]);
}

/* Returns the most operands that a step has. */
static size_t find_lives(struct placer *p)
{
    size_t most = 0;
    for (size_t i = 0; i < p->c->n_drafts; i++) {
        const struct draft *draft = &p->c->drafts[i];
        for (size_t k = 0; k < draft->n_in + draft->n_out; k++)
            p->homes[operand(p, draft, k)->id].last_step = i;
        most = max_int(most, draft->n_in + draft->n_out);
    }
    return most;
}

static struct place place_operand(struct placer *p, const struct value *value, bool written)
{
    struct home *home = &p->homes[value->id];
    if (is_constant(p->c, value) && !written)
        return (struct place){IN_PLAN, .data = lasting_data(p->c, value)};
    if (written && !home->fixed)
        home->place.offset = arena_take(&p->arena, size_aligned(value_size(value)));
    return home->place;
}

static void release_operands(struct placer *p, size_t index)
{
    const struct draft *draft = &p->c->drafts[index];
    for (size_t k = 0; k < draft->n_in + draft->n_out; k++) {
        const struct value *value = operand(p, draft, k);
        struct home *home = &p->homes[value->id];
        if (!is_constant(p->c, value) && !home->fixed && home->last_step == index) {
            arena_give_back(&p->arena, home->place.offset, size_aligned(value_size(value)));
            home->last_step = SIZE_MAX;
        }
    }
}

static struct step place_step(struct placer *p, size_t index)
{
    const struct draft *draft = &p->c->drafts[index];
    struct step step = {draft->kernel, draft->params, draft->units,
                        draft->cost,   draft->n_in,   draft->n_out};
    step.operands = lasting(p->c, step.n_in + step.n_out, sizeof *step.operands);
    for (size_t k = 0; step.operands && k < step.n_in + step.n_out; k++)
        step.operands[k] = place_operand(p, operand(p, draft, k), k >= step.n_in);
    release_operands(p, index);
    return step;
}

static void place_scratch(const struct placer *p, struct program *program)
{
    tosa_plan_info *info = &p->c->plan->info;
    size_t most = 0;
    for (size_t i = 0; i < program->n_steps; i++) {
        size_t size = size_aligned(p->c->drafts[i].scratch_size);
        most = size > most ? size : most;
        if (step_is_shared(&program->steps[i], FINEST_GRAIN) && p->c->plan->threads > 1) {
            info->shareable |= step_is_shared(&program->steps[i], USUAL_GRAIN);
            info->scratch_size = size > info->scratch_size ? size : info->scratch_size;
        }
    }
    program->scratch = p->arena.size;
    program->arena_size = size_add(p->arena.size, most);
}

struct program *place_operands(struct compiler *c)
{
    struct placer p = {.c = c};
    p.homes = temporary(c, c->block->n_values + c->block->n_outputs, sizeof *p.homes);
    if (!p.homes)
        return NULL;
    shorten_views(c);
    fix_edges(&p);
    struct program *program = lasting(c, 1, sizeof *program);
    struct step *steps = lasting(c, c->n_drafts, sizeof *steps);
    if (c->failed)
        return NULL;
    *program = (struct program){.n_steps = c->n_drafts, .steps = steps};
    arena_take(&p.arena, size_aligned((find_lives(&p) + 1) * sizeof(void *)));
    for (size_t i = 0; i < c->n_drafts; i++) {
        steps[i] = place_step(&p, i);
        program->cost += steps[i].cost;
    }
    place_scratch(&p, program);
    return program;
}
