/* From a graph to a plan: the order of the work. */
#include <stdlib.h>

#include "base/arith.h"
#include "compile/lower/lower.h"
#include "compile/passes/passes.h"
#include "compile/passes/ranges.h"
#include "compile/passes/tabulate.h"
#include "compile/signature.h"
#include "graph/verify.h"

enum { MAX_THREADS = 64 };

/* The plan is going to hold each constant that is still in use, in some form. */
static void expect_constants(struct compiler *c)
{
    size_t total = 0;
    for (size_t i = 0; i < c->block->n_values; i++)
        if (c->block->values[i]->data && c->facts[i].uses)
            total = size_add(total, value_size(c->block->values[i]));
    if (!pool_expect(&c->plan->pool, total))
        checked(c, NULL);
}

static void optimise(struct compiler *c)
{
    static void (*const passes[])(struct compiler *) = {
        widen_floats,
        /* Shared weights are folded once, and the next pass needs them constant. */
        share_duplicates,
        fold_constants,
        expand_convolutions,
        simplify_layout,
        /* Again, for what those two added and uncovered. */
        fold_constants,
        share_duplicates,
        find_ranges,
        tabulate_chains,
        expect_constants,
        find_layers,
    };
    for (size_t i = 0; i < COUNT_OF(passes) && !c->failed; i++)
        passes[i](c);
}

static bool start_facts(struct compiler *c)
{
    /* The capacity that pool_grow implies, since passes add values. */
    size_t capacity = 4;
    while (capacity < c->block->n_values)
        capacity *= 2;
    c->facts = temporary(c, capacity, sizeof *c->facts);
    for (size_t i = 0; c->facts && i < c->block->n_values; i++) {
        tosa_dtype dtype = c->block->values[i]->dtype;
        c->facts[i].range = (struct range){dtype_min(dtype), dtype_max(dtype)};
    }
    return c->facts;
}

static void describe_steps(struct compiler *c)
{
    tosa_plan_info *info = &c->plan->info;
    tosa_step *steps = lasting(c, c->n_drafts, sizeof *steps);
    for (size_t i = 0; steps && i < c->n_drafts; i++) {
        const struct draft *draft = &c->drafts[i];
        const char *output = draft->n_out ? draft->out[0]->name : "";
        steps[i] =
            (tosa_step){draft->name, draft->operators, lasting_string(c, output), draft->macs};
        info->macs = size_add(info->macs, draft->macs);
    }
    info->steps = steps;
    info->n_steps = c->n_drafts;
}

const struct program *compile_block(struct compiler *outer, struct block *block)
{
    if (outer->programs[block->id])
        return outer->programs[block->id];
    struct compiler c = *outer;
    c.block = block;
    c.n_drafts = 0;
    c.drafts = NULL;
    if (start_facts(&c))
        drop_dead_nodes(&c);
    if (!c.options->plain)
        optimise(&c);
    if (!c.failed)
        lower_block(&c);
    const struct program *program = c.failed ? NULL : place_operands(&c);
    if (program && block->id == 0)
        describe_steps(&c);
    outer->failed = c.failed;
    return outer->programs[block->id] = c.failed ? NULL : program;
}

static size_t total_size(size_t count, const tosa_tensor tensors[])
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total = size_add(total, tosa_tensor_size(&tensors[i]));
    return total;
}

static bool finish(const struct compiler *c)
{
    tosa_plan *plan = c->plan;
    tosa_plan_info *info = &plan->info;
    plan->state_size = c->graph->info.state_size;
    info->isa = level_name(c->level);
    info->size = sizeof *plan + plan->pool.size;
    info->arena_size = size_add(plan->main->arena_size, size_aligned(plan->state_size));
    info->cost_us = plan->main->cost / 1000;

    size_t limit = c->options->memory_limit ? c->options->memory_limit : PTRDIFF_MAX;
    size_t needed = size_add(size_add(info->size, info->arena_size),
                             total_size(info->signature.n_outputs, info->signature.outputs));
    return needed <= limit ||
           FAIL(c->error, TOSA_TOO_LARGE, "the graph needs %zu bytes, more than the limit of %zu",
                needed, limit);
}

static bool build_plan(struct compiler *c)
{
    c->plan->threads = clamp_int(c->options->threads, 1, MAX_THREADS);
    c->plan->pool.limit = c->graph->pool.limit = c->options->memory_limit;
    c->programs = temporary(c, c->graph->n_blocks, sizeof *c->programs);
    if (!c->programs || !choose_signature(c))
        return false;
    c->plan->main = compile_block(c, c->graph->blocks[0]);
    return c->plan->main && finish(c);
}

tosa_plan *tosa_compile(const tosa_graph *graph, const tosa_compile_options *options,
                        tosa_error *error)
{
    static const tosa_compile_options defaults;
    struct compiler c = {.options = options ? options : &defaults, .error = error};
    if (!level_choose(c.options->isa, &c.level)) {
        error_set(error, TOSA_BAD_INPUT,
                  "there is no ISA level \"%s\"; they are portable, avx2, avx512 and neon",
                  c.options->isa);
        return NULL;
    }
    c.graph = graph_specialize(graph, c.options->inputs, error);
    if (!c.graph)
        return NULL;
    c.plan = calloc(1, sizeof *c.plan);
    bool built = c.plan ? build_plan(&c) : FAIL_NO_MEMORY(error);
    tosa_graph_free(c.graph);
    if (built)
        return c.plan;
    tosa_plan_free(c.plan);
    return NULL;
}

const tosa_plan_info *tosa_plan_describe(const tosa_plan *plan)
{
    return &plan->info;
}

void tosa_plan_free(tosa_plan *plan)
{
    if (plan)
        pool_free(&plan->pool);
    free(plan);
}
