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

/* The first plan is going to put each constant that is still in use in the cache, in some form. */
static void expect_constants(struct compiler *c)
{
    size_t total = 0;
    for (size_t i = 0; c->is_first && i < c->block->n_values; i++)
        if (is_constant(c, c->block->values[i]) && c->facts[i].uses)
            total = size_add(total, value_size(c->block->values[i]));
    if (!pool_expect(&c->cache->pool, total))
        checked(c, NULL);
}

/* Test builds check that each pass leaves a sound block. */
static void verify_pass(struct compiler *c)
{
#ifdef VERIFY_PASSES
    static const char stand_in; /* for the elements of a constant that has a recipe */
    struct value **values = c->block->values;
    for (size_t i = 0; i < c->block->n_values; i++)
        if (!values[i]->data && is_constant(c, values[i]))
            values[i]->data = &stand_in;
    c->failed = c->failed || !block_verify(c->graph, c->block, c->error);
    for (size_t i = 0; i < c->block->n_values; i++)
        if (values[i]->data == &stand_in)
            values[i]->data = NULL;
#else
    (void)c;
#endif
}

static void optimise(struct compiler *c)
{
    static void (*const passes[])(struct compiler *) = {
        widen_floats,
        /* Shared weights are folded once, and the next pass needs them constant. */
        merge_common_subexpressions,
        fold_constants,
        expand_convolutions,
        pick_rows_early,
        simplify_layout,
        /* Again, for what those added and uncovered. */
        fold_constants,
        merge_common_subexpressions,
        spare_variable_copies,
        find_ranges,
        tabulate_chains,
        expect_constants,
        find_attention,
        find_layers,
    };
    for (size_t i = 0; i < COUNT_OF(passes) && may_go_on(c); i++) {
        passes[i](c);
        if (!c->failed)
            verify_pass(c);
    }
}

static bool start_facts(struct compiler *c)
{
    /* The capacity that pool_grow implies, since passes add values. */
    size_t capacity = 4;
    while (capacity < c->block->n_values)
        capacity *= 2;
    c->facts = temporary(c, capacity, sizeof *c->facts);
    const struct block *original =
        c->block->id < c->original->n_blocks ? c->original->blocks[c->block->id] : NULL;
    for (size_t i = 0; c->facts && i < c->block->n_values; i++) {
        const struct value *value = c->block->values[i];
        c->facts[i].range = (struct range){dtype_min(value->dtype), dtype_max(value->dtype)};
        c->facts[i].original = original && i < original->n_values && value->data &&
                               value->data == original->values[i]->data;
        c->facts[i].follows_shapes = value->data && !c->facts[i].original;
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

const struct program *compile_part(struct compiler *outer, struct block *block,
                                   struct value *const wholes[])
{
    struct compiler c = *outer;
    c.block = block;
    c.n_drafts = c.n_sinks = 0;
    c.drafts = NULL;
    if (start_facts(&c) && c.options->strict)
        find_sinks(&c);
    for (size_t i = 0; wholes && !c.failed && i < block->n_inputs; i++)
        facts(&c, block->inputs[i])->range = facts(outer, wholes[i])->range;
    if (!c.failed)
        drop_dead_nodes(&c);
    if (!c.options->plain)
        optimise(&c);
    if (!c.failed)
        lower_block(&c);
    const struct program *program = c.failed ? NULL : place_operands(&c);
    if (program && block->id == 0)
        describe_steps(&c);
    outer->failed = c.failed;
    return c.failed ? NULL : program;
}

const struct program *compile_block(struct compiler *outer, struct block *block)
{
    if (!outer->programs[block->id])
        outer->programs[block->id] = compile_part(outer, block, NULL);
    return outer->programs[block->id];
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
    info->size = sizeof *plan + plan->pool.size + plan->cache.pool.size;
    plan->batch_area = size_add(plan->main->arena_size, size_aligned(plan->state_size));
    size_t n_buffers = info->signature.n_inputs + info->signature.n_outputs;
    info->arena_size = size_add(plan->batch_area, size_aligned(n_buffers * sizeof(void *) +
                                                               info->n_steps * sizeof(double)));
    info->cost_us = plan->main->cost / 1000;

    size_t limit = c->options->memory_limit ? c->options->memory_limit : PTRDIFF_MAX;
    size_t held = info->size + (c->cache == &plan->cache ? 0 : c->cache->pool.size);
    size_t needed = size_add(size_add(held, info->arena_size),
                             total_size(info->signature.n_outputs, info->signature.outputs));
    return needed <= limit ||
           FAIL(c->error, TOSA_TOO_LARGE, "the graph needs %zu bytes, more than the limit of %zu",
                needed, limit);
}

/* A long run gains from helpers anyway, and trying it without them would hold up a request. */
static bool plan_trials(struct compiler *c)
{
    enum { LONGEST_TRIAL = 5000000 };
    if (c->plan->threads > 1 && !c->plan->info.branches && c->plan->main->cost < LONGEST_TRIAL)
        c->plan->trials = lasting(c, 1, sizeof *c->plan->trials);
    return !c->failed;
}

static bool build_plan(struct compiler *c)
{
    c->plan->threads = clamp_int(c->options->threads, 1, MAX_THREADS);
    c->programs = temporary(c, c->graph->n_blocks, sizeof *c->programs);
    plan_variables(c);
    if (c->failed || !choose_signature(c))
        return false;
    c->plan->main = compile_block(c, c->graph->blocks[0]);
    return c->plan->main && plan_trials(c) && finish(c);
}

static void bound_pools(const struct compiler *c, size_t limit, const tosa_guard *guard)
{
    struct pool *pools[] = {&c->graph->pool, &c->plan->pool, &c->plan->cache.pool, &c->cache->pool};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pools[i]->limit = limit;
        pools[i]->guard = guard;
        pools[i]->refusal = TOSA_OK;
    }
}

tosa_plan *compile_plan(const tosa_graph *graph, struct cache *cache,
                        const tosa_compile_options *options, const tosa_guard *guard,
                        tosa_error *error)
{
    static const tosa_compile_options defaults;
    struct compiler c = {
        .original = graph, .options = options ? options : &defaults, .error = error};
    if (!level_choose(c.options->isa, &c.level)) {
        error_set(error, TOSA_BAD_INPUT,
                  "there is no ISA level \"%s\"; they are portable, avx2, avxvnni, avx512 and neon",
                  c.options->isa);
        return NULL;
    }
    c.graph = graph_specialize(graph, c.options->inputs, error);
    if (!c.graph)
        return NULL;
    c.plan = calloc(1, sizeof *c.plan);
    bool built = c.plan || FAIL_NO_MEMORY(error);
    if (built) {
        c.cache = cache ? cache : &c.plan->cache;
        c.is_first = c.cache->n_entries == 0;
        bound_pools(&c, c.options->memory_limit, guard);
        built = pool_claim(&c.graph->pool) ? build_plan(&c) : FAIL_POOL(&c.graph->pool, error);
        bound_pools(&c, 0, NULL);
    }
    tosa_graph_free(c.graph);
    if (built)
        return c.plan;
    tosa_plan_free(c.plan);
    return NULL;
}

tosa_plan *tosa_compile(const tosa_graph *graph, const tosa_compile_options *options,
                        tosa_error *error)
{
    return compile_plan(graph, NULL, options, NULL, error);
}

const tosa_plan_info *tosa_plan_describe(const tosa_plan *plan)
{
    return &plan->info;
}

void tosa_plan_free(tosa_plan *plan)
{
    if (!plan)
        return;
    pool_free(&plan->pool);
    pool_free(&plan->cache.pool);
    free(plan);
}
