#include "service/build.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "service/log.h"
#include "service/size.h"

/* Copies `text` to `*space` and moves that on. */
static const char *place_text(char **space, const char *text)
{
    const char *copy = *space;
    *space = stpcpy(*space, text) + 1;
    return copy;
}

struct variant *variant_copy(const struct variant *variant, size_t *size)
{
    size_t total = sizeof *variant + variant->n_inputs * sizeof(tosa_tensor);
    for (size_t i = 0; i < variant->n_outputs; i++)
        total += sizeof(char *) + strlen(variant->outputs[i]) + 1;
    struct variant *copy = malloc(total);
    if (!copy)
        return NULL;
    tosa_tensor *inputs = (tosa_tensor *)(copy + 1);
    const char **outputs = (const char **)(inputs + variant->n_inputs);
    char *space = (char *)(outputs + variant->n_outputs);
    for (size_t i = 0; i < variant->n_inputs; i++) {
        inputs[i] = variant->inputs[i]; /* the name is the model's, which outlives its variants */
        inputs[i].data = NULL;
    }
    for (size_t i = 0; i < variant->n_outputs; i++)
        outputs[i] = place_text(&space, variant->outputs[i]);
    *copy = *variant;
    copy->inputs = inputs;
    copy->outputs = outputs;
    *size += total;
    return copy;
}

bool variant_equal(const struct variant *a, const struct variant *b)
{
    if (a->strict != b->strict || a->n_outputs != b->n_outputs || a->n_inputs != b->n_inputs)
        return false;
    for (size_t i = 0; i < a->n_inputs; i++) {
        const tosa_tensor *x = &a->inputs[i], *y = &b->inputs[i];
        if (x->rank != y->rank || memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) != 0)
            return false;
    }
    for (size_t i = 0; i < a->n_outputs; i++)
        if (strcmp(a->outputs[i], b->outputs[i]) != 0)
            return false;
    return true;
}

bool variant_names_defaults(const struct variant *variant, const struct service_model *model)
{
    if (!model || variant->n_outputs != model->signature.n_outputs)
        return false;
    for (size_t i = 0; i < variant->n_outputs; i++)
        if (strcmp(variant->outputs[i], model->signature.outputs[i].name) != 0)
            return false;
    return true;
}

static const tosa_tensor *nth_tensor(const tosa_signature *signature, size_t i)
{
    return i < signature->n_inputs ? &signature->inputs[i]
                                   : &signature->outputs[i - signature->n_inputs];
}

static bool describe(struct build *build, const tosa_graph_info *info)
{
    const tosa_signature *signature = &info->signature;
    size_t count = signature->n_inputs + signature->n_outputs;
    size_t size = sizeof(struct service_model) + strlen(info->version) + 1;
    for (size_t i = 0; i < count; i++)
        size += sizeof(tosa_tensor) + strlen(nth_tensor(signature, i)->name) + 1;
    struct service_model *model = malloc(size);
    if (!model)
        return false;
    tosa_tensor *tensors = (tosa_tensor *)(model + 1);
    char *space = (char *)(tensors + count);
    for (size_t i = 0; i < count; i++) {
        tensors[i] = *nth_tensor(signature, i);
        tensors[i].name = place_text(&space, tensors[i].name);
    }
    *model = (struct service_model){
        .version = place_text(&space, info->version),
        .signature = {signature->n_inputs, signature->n_outputs, tensors,
                      tensors + signature->n_inputs},
        .dynamic = info->dynamic,
        .state_size = info->state_size,
        .size = build->file.size,
    };
    memcpy(model->id, build->file.id, sizeof model->id);
    build->description = model;
    build->description_size = size;
    return true;
}

/* The compiler's limit leaves out the inputs and outputs, which a run must hold too. */
static bool check_runnable(const struct build *build, struct service_error *error)
{
    const tosa_plan_info *info = tosa_plan_describe(build->plan);
    const tosa_signature *signature = &info->signature;
    size_t size = add_sizes(total_size(signature->n_inputs, signature->inputs),
                            total_size(signature->n_outputs, signature->outputs));
    size = add_sizes(size, info->size + info->arena_size);
    return size < build->config->memory ||
           service_fail(error, SERVICE_TOO_LARGE, "too_large",
                        "one run of this graph needs %zu bytes, but the server has %" PRIu64
                        " (--memory)",
                        size, build->config->memory);
}

static bool compile(struct build *build, const tosa_graph *graph, struct service_error *error)
{
    const struct service_config *config = build->config;
    const struct variant *variant = build->variant;
    tosa_compile_options options = {
        .isa = config->isa,
        .threads = (int)config->workers,
        .strict = variant->strict,
        .inputs = variant->n_inputs ? variant->inputs : NULL,
        .n_outputs = variant->n_outputs,
        .outputs = variant->outputs,
        .memory_limit = config->memory - build->file.size, /* the file is in memory meanwhile */
    };
    tosa_error cause;
    if ((build->plan = tosa_compile(graph, &options, &cause)))
        return check_runnable(build, error);
    if (cause.status != TOSA_TOO_LARGE)
        return service_fail_tosa(error, &cause);
    return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                        "%s (the server's --memory is %" PRIu64 " bytes)", cause.message,
                        config->memory);
}

static bool build_from(struct build *build, const void *bytes, struct service_error *error)
{
    tosa_error cause;
    tosa_graph *graph = tosa_graph_load(bytes, build->file.size, &cause);
    if (!graph)
        return service_fail_tosa(error, &cause);
    const tosa_graph_info *info = tosa_graph_describe(graph);
    bool unbound = info->dynamic && !build->variant->n_inputs;
    bool ok = (describe(build, info) || service_fail_no_memory(error)) &&
              (unbound || compile(build, graph, error));
    tosa_graph_free(graph);
    return ok;
}

void *build_read(const struct graph_file *file, int fd, struct service_error *error)
{
    struct graph_file found;
    void *bytes = file_read(fd, &found.size);
    if (!bytes) {
        service_fail(error, SERVICE_INTERNAL, "store_failed", "cannot read model %s: %m", file->id);
        return NULL;
    }
    file_hash(bytes, found.size, found.id);
    if (found.size == file->size && strcmp(found.id, file->id) == 0)
        return bytes;
    free(bytes);
    service_fail(error, SERVICE_INTERNAL, "corrupt",
                 "the file of model %s is corrupt, as it no longer has that hash: upload it again, "
                 "or reload the server if it is from the command line",
                 file->id);
    log_line(LOG_ERR, "%s", error->message);
    return NULL;
}

bool build_run(struct build *build, struct service_error *error)
{
    uint64_t start = uv_hrtime();
    void *copy = build->bytes ? NULL : build_read(&build->file, build->fd, error);
    const void *bytes = build->bytes ? build->bytes : copy;
    bool ok = bytes && build_from(build, bytes, error);
    free(copy);
    build->ns = uv_hrtime() - start;
    return ok;
}
