#include "service/models/plan.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/size.h"
#include "util/text.h"

/* Packing gives a mapping's pages back as it goes, but the system maps them 2 MB at a time. */
enum { PAGED_IN = 4 << 20 };

static struct cached_graph *graph_of(const struct cached_plan *plan)
{
    return (struct cached_graph *)plan->entry.parent;
}

/* Any total order will do. */
static int compare_variants(const void *first, const void *second)
{
    const struct plan_variant *a = first, *b = second;
    if (a->strict != b->strict)
        return a->strict - b->strict;
    if (a->n_outputs != b->n_outputs)
        return a->n_outputs < b->n_outputs ? -1 : 1;
    int order = 0; /* the graph fixes the number of inputs, and their ranks */
    for (size_t i = 0; !order && i < a->n_inputs; i++)
        order = memcmp(a->inputs[i].shape, b->inputs[i].shape, a->inputs[i].rank * sizeof(int64_t));
    for (size_t i = 0; !order && i < a->n_outputs; i++)
        order = strcmp(a->outputs[i], b->outputs[i]);
    return order;
}

struct cached_plan *plan_find(const struct cached_graph *graph, const struct plan_variant *variant)
{
    struct plan_variant **node = tfind(variant, &graph->plans, compare_variants);
    return node ? CONTAINER_OF(*node, struct cached_plan, variant) : NULL;
}

/* The compiler's limit leaves out the inputs and outputs, which a run must hold too. */
static bool check_runnable(const struct cached_plan *plan, uint64_t memory,
                           struct service_error *error)
{
    const tosa_signature *signature = &plan->info->signature;
    size_t size = size_add(total_size(signature->n_inputs, signature->inputs),
                           total_size(signature->n_outputs, signature->outputs));
    size = size_add(size, plan->loaded_size + plan->info->size + plan->info->arena_size);
    return size < memory || service_fail(error, SERVICE_TOO_LARGE, "too_large",
                                         "one run of this graph needs %zu bytes, but the server "
                                         "has %" PRIu64 " (--memory)",
                                         size, memory);
}

static bool compile(struct cache_entry *entry, const tosa_guard *guard, size_t *size,
                    struct service_error *error)
{
    struct cached_plan *plan = (struct cached_plan *)entry;
    const struct cached_graph *graph = graph_of(plan);
    const struct service_config *config = graph->model->models->config;
    const struct plan_variant *variant = &plan->variant;
    tosa_compile_options options = {
        .isa = config->isa,
        .threads = (int)config->workers,
        .strict = variant->strict,
        .inputs = variant->n_inputs ? variant->inputs : NULL,
        .n_outputs = variant->n_outputs,
        .outputs = variant->outputs,
        .memory_limit = config->memory,
    };
    if (!guard->reserve(guard->context, plan->paged_in))
        return service_fail_no_memory(error);
    tosa_error cause;
    plan->compiled = tosa_model_compile(graph->loaded, &options, guard, &cause);
    plan->loaded_size = tosa_model_size(graph->loaded);
    if (plan->compiled) {
        plan->info = tosa_plan_describe(plan->compiled);
        *size += plan->info->size;
        return check_runnable(plan, config->memory, error);
    }
    if (cause.status != TOSA_TOO_LARGE)
        return service_fail_tosa(error, &cause);
    return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                        "%s (the server's --memory is %" PRIu64 " bytes)", cause.message,
                        config->memory);
}

/* The weights that it packed are the graph's, even if it then failed. */
static void note_compiled(struct cache_entry *entry)
{
    const struct cached_plan *plan = (struct cached_plan *)entry;
    struct cached_graph *graph = graph_of(plan);
    size_t growth = size_subtract(plan->loaded_size, graph->loaded_size);
    graph->loaded_size += growth;
    cache_grow(&graph->entry, growth);
    graph->interrupted = entry->build->error.status == SERVICE_CANCELLED;
    if (plan->compiled) {
        graph->compiled = true;
        histogram_add(&graph->model->models->metrics->compile, entry->build->ns);
    }
}

static void forget_plan(struct cache_entry *entry)
{
    struct cached_plan *plan = (struct cached_plan *)entry;
    tdelete(&plan->variant, &graph_of(plan)->plans, compare_variants);
}

static void free_plan(struct cache_entry *entry)
{
    struct cached_plan *plan = (struct cached_plan *)entry;
    graph_of(plan)->model->models->n_plans--;
    tosa_plan_free(plan->compiled);
    free(plan);
}

/* One block, with a copy of the variant. */
static struct cached_plan *new_plan(struct cached_graph *graph, const struct plan_variant *variant)
{
    static const struct cache_kind kind = {compile, note_compiled, forget_plan, free_plan};
    size_t size = sizeof(struct cached_plan) + variant->n_inputs * sizeof(tosa_tensor) +
                  text_list_size(variant->n_outputs, variant->outputs);
    struct cached_plan *plan = malloc(size);
    if (!plan)
        return NULL;
    *plan = (struct cached_plan){.entry = {.kind = &kind, .parent = &graph->entry, .size = size},
                                 .variant = *variant};
    tosa_tensor *inputs = (tosa_tensor *)(plan + 1);
    for (size_t i = 0; i < variant->n_inputs; i++) {
        inputs[i] = tosa_model_describe(graph->loaded)->signature.inputs[i];
        memcpy(inputs[i].shape, variant->inputs[i].shape, sizeof inputs[i].shape);
    }
    plan->variant.inputs = inputs;
    plan->variant.outputs =
        text_list_copy(inputs + variant->n_inputs, variant->n_outputs, variant->outputs);
    return plan;
}

struct cached_plan *plan_start(struct cached_graph *graph, const struct plan_variant *variant,
                               struct cache_build *build)
{
    struct known_model *model = graph->model;
    struct cached_plan *plan = new_plan(graph, variant);
    if (!plan || !tsearch(&plan->variant, &graph->plans, compare_variants)) {
        free(plan);
        cache_discard_build(build);
        return NULL;
    }
    if (graph->mapped && !graph->compiled)
        plan->paged_in = MIN(graph->file.size, PAGED_IN);
    model->models->n_plans++;
    model->models->metrics->misses++;
    /* A second try goes on, or a client whose deadline is shorter would never get an answer. */
    if (graph->interrupted && model->present)
        build->persists_ms = graph_build_limit_ms(model->models->config);
    graph_schedule(model, build);
    if (graph->compiled) {
        build->task.lane = &model->lane;
        build->task.resumes = true;
    }
    cache_start(model->models->cache, &plan->entry, build);
    return plan;
}
