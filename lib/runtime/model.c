/* A model: a graph, and the cache of weights that its plans borrow. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "compile/plan.h"
#include "import/import.h"

struct tosa_model {
    tosa_graph *graph;
    atomic_bool compiling; /* one plan at a time, which has the cache to itself */
    struct cache cache;
    atomic_size_t size;
};

static void measure(tosa_model *model)
{
    model->size =
        sizeof *model + sizeof *model->graph + model->graph->pool.size + model->cache.pool.size;
}

tosa_model *tosa_model_load(const void *bytes, size_t size, const tosa_model_options *options,
                            const tosa_guard *guard, tosa_error *error)
{
    static const tosa_model_options defaults;
    options = options ? options : &defaults;
    tosa_model *model = calloc(1, sizeof *model);
    if (!(model || FAIL_NO_MEMORY(error)))
        return NULL;
    model->graph = import_graph((struct file){bytes, size}, guard, error);
    if (!model->graph) {
        free(model);
        return NULL;
    }
    if (options->mapped) {
        model->cache.mapping = bytes;
        model->cache.mapping_size = size;
        cache_release_mapping(&model->cache);
    }
    measure(model);
    return model;
}

const tosa_graph_info *tosa_model_describe(const tosa_model *model)
{
    return &model->graph->info;
}

size_t tosa_model_size(const tosa_model *model)
{
    return model->size;
}

/* A mutex would not let the wait be cancelled. */
static bool wait_for_turn(tosa_model *model, const tosa_guard *guard, tosa_error *error)
{
    while (atomic_exchange(&model->compiling, true)) {
        struct pool waiting = {.guard = guard};
        if (pool_cancelled(&waiting))
            return FAIL_POOL(&waiting, error);
        nanosleep(&(struct timespec){.tv_nsec = 200 * 1000}, NULL);
    }
    return true;
}

tosa_plan *tosa_model_compile(tosa_model *model, const tosa_compile_options *options,
                              const tosa_guard *guard, tosa_error *error)
{
    if (!wait_for_turn(model, guard, error))
        return NULL;
    size_t before = model->cache.pool.size;
    tosa_plan *plan = compile_plan(model->graph, &model->cache, options, guard, error);
    if (model->cache.pool.size > before)
        cache_release_mapping(&model->cache);
    measure(model);
    model->compiling = false;
    return plan;
}

void tosa_model_free(tosa_model *model)
{
    if (!model)
        return;
    pool_free(&model->cache.pool);
    tosa_graph_free(model->graph);
    free(model);
}

void tosa_model_set_variable(const tosa_model *model, void *state, size_t index, const void *data)
{
    const struct variable *variable = &model->graph->variables[index];
    char *written = (char *)state + variable->state_offset;
    *written = true;
    if (value_size(&variable->value))
        memcpy(written + VARIABLE_HEADER, data, value_size(&variable->value));
}
