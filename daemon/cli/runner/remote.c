/* The runner's backend on a daemon: one request for each sample. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "cli/files/members.h"
#include "cli/runner/parallel.h"
#include "cli/runner/runner.h"

struct remote {
    json_t *model; /* the daemon's description, which the signature's names point into */
    char *path;    /* by id, so that a name that moves meanwhile does not mix two models' results */
    char *session; /* its name, or NULL */
    struct client *clients[];
};

static void read_type(const struct client *client, json_t *dtype, json_t *shape,
                      tosa_tensor *tensor)
{
    if (!json_is_string(dtype) || !tosa_dtype_find(json_string_value(dtype), &tensor->dtype) ||
        !json_is_array(shape) || json_array_size(shape) > TOSA_MAX_RANK)
        fail_reply(client);
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
}

static const tosa_tensor *read_tensors(const struct client *client, json_t *list, size_t *count)
{
    *count = json_array_size(list);
    tosa_tensor *tensors = allocate(*count, sizeof *tensors);
    for (size_t i = 0; i < *count; i++) {
        json_t *dtype, *shape;
        if (json_unpack(json_array_get(list, i), "{s:s, s:o, s:o}", "name", &tensors[i].name,
                        "dtype", &dtype, "shape", &shape) != 0)
            fail_reply(client);
        read_type(client, dtype, shape, &tensors[i]);
    }
    return tensors;
}

static struct reply call_model(const struct remote *remote, const char *method, const char *part,
                               const char *name)
{
    char *path = text_format("%s/%s%s", remote->path, part, name);
    struct reply reply = client_call(remote->clients[0], (struct request){method, path});
    free(path);
    return reply;
}

/* Pictures, classes and state are worked out here, by the daemon's card. */
static void fetch_card(struct runner *runner)
{
    const tosa_signature *signature = &runner->signature;
    struct reply reply = call_model(runner->state, "GET", "card", "");
    if (reply.status != 404)
        reply_check(&reply, runner->model.path);
    tosa_annotation *none = allocate(signature->n_inputs + signature->n_outputs, sizeof *none);
    tosa_graph_info graph = {
        .signature = *signature, .input_annotations = none, .output_annotations = none};
    model_load_card(&runner->model, &graph, reply.status == 404 ? "" : reply.body);
    free(none);
    free(reply.body);
}

static json_t *find_model(struct client *client, const char *graph)
{
    if (is_file(graph))
        return client_upload(client, graph);
    char *path = path_with("/models/", graph, "");
    struct reply reply = client_call(client, (struct request){"GET", path});
    free(path);
    return reply_to_json(client, reply, graph);
}

static void remote_open(struct runner *runner)
{
    struct remote *remote =
        allocate(1, sizeof *remote + (size_t)runner->threads * sizeof(struct client *));
    runner->state = remote;
    for (int i = 0; i < runner->threads; i++)
        remote->clients[i] = client_new(&runner->daemon);
    struct client *client = remote->clients[0];
    remote->model = find_model(client, runner->model.path);
    const char *id;
    json_t *inputs, *outputs;
    if (json_unpack(remote->model, "{s:s, s:s, s:o, s:o}", "id", &id, "tosa_version",
                    &runner->version, "inputs", &inputs, "outputs", &outputs) != 0)
        fail_reply(client);
    remote->path = path_with("/models/", id, "");
    runner->signature.inputs = read_tensors(client, inputs, &runner->signature.n_inputs);
    runner->signature.outputs = read_tensors(client, outputs, &runner->signature.n_outputs);
    fetch_card(runner);
    if (!runner->in_session)
        return;
    remote->session = text_format("run-%d-%ju", getpid(), (uintmax_t)uv_hrtime());
    struct reply reply = call_model(remote, "PUT", "sessions/", remote->session);
    reply_check(&reply, runner->model.path);
    free(reply.body);
}

static char *run_path(const struct runner *runner)
{
    const struct remote *remote = runner->state;
    const tosa_compile_options *options = &runner->model.options;
    char *path;
    size_t size;
    FILE *stream = need(open_memstream(&path, &size));
    fprintf(stream, "%s/run?strict=%d", remote->path, options->strict);
    if (remote->session)
        fprintf(stream, "&session=%s", remote->session);
    for (size_t i = 0; i < options->n_outputs; i++) {
        const char *name = options->outputs[i];
        char *pair = path_with(strcmp(name, "*") == 0 ? "&outputs=" : "&output=", name, "");
        fputs(pair, stream);
        free(pair);
    }
    fclose(stream);
    return need(path);
}

static bool is_dynamic(const tosa_signature *signature)
{
    for (size_t i = 0; i < signature->n_inputs; i++)
        for (int axis = 0; axis < signature->inputs[i].rank; axis++)
            if (signature->inputs[i].shape[axis] < 0)
                return true;
    return false;
}

/* Raw bytes are quicker, but only JSON has shapes. */
static struct reply post_sample(const struct runner *runner, struct client *client,
                                const tosa_inputs *inputs, size_t sample)
{
    tosa_tensor *tensors = allocate(inputs->count, sizeof *tensors);
    for (size_t i = 0; i < inputs->count; i++) {
        tensors[i] = inputs->tensors[i];
        tensors[i].data = tosa_tensor_sample(&tensors[i], sample);
    }
    bool as_json = is_dynamic(&runner->signature);
    char *body =
        need(malloc(sizeof "{\"inputs\":}" + tosa_json_tensors_bound(inputs->count, tensors)));
    char *end = body, *path = run_path(runner);
    if (as_json)
        end = stpcpy(tosa_json_write_tensors(stpcpy(body, "{\"inputs\":"), inputs->count, tensors),
                     "}");
    for (size_t i = 0; !as_json && i < inputs->count; i++)
        end = mempcpy(end, tensors[i].data, tosa_tensor_size(&tensors[i]));
    const char *type = as_json ? "application/json" : "application/octet-stream";
    struct reply reply =
        client_call(client, (struct request){"POST", path, type, body, (size_t)(end - body)});
    free(path);
    free(body);
    free(tensors);
    return reply;
}

static json_t *member_of(const struct members *output, const char *key)
{
    struct members fields = members_enter(output);
    return members_find(&fields, key) ? members_value(&fields) : NULL;
}

static tosa_tensor read_output(const struct client *client, const struct members *output)
{
    tosa_tensor tensor = {.name = need(strdup(json_string_value(output->key)))};
    json_t *dtype = member_of(output, "dtype"), *shape = member_of(output, "shape");
    read_type(client, dtype, shape, &tensor);
    json_decref(dtype);
    json_decref(shape);
    tosa_inputs *values =
        need(tosa_inputs_new(&(tosa_signature){1, .inputs = &tensor}, NULL, NULL));
    if (!tosa_inputs_add_json(values, NULL, -1, NULL, output->text, output->end,
                              &(size_t){output->start}, NULL))
        fail_reply(client);
    size_t size = tosa_tensor_size(&tensor);
    tensor.data = memcpy(allocate_aligned(size), values->tensors[0].data, size);
    tosa_inputs_free(values);
    return tensor;
}

static struct tensors read_outputs(const struct client *client, const struct reply *reply)
{
    struct members answer = {reply->body, reply->size};
    if (!members_find(&answer, "outputs"))
        fail_reply(client);
    struct tensors outputs = {0};
    for (struct members output = members_enter(&answer); members_next(&output);) {
        outputs.items = need(reallocarray(outputs.items, outputs.count + 1, sizeof(tosa_tensor)));
        outputs.items[outputs.count++] = read_output(client, &output);
    }
    return outputs;
}

struct remote_run {
    struct runner *runner;
    struct client *const *clients;
    const tosa_inputs *inputs;
    const char *place;
    pthread_mutex_t lock;
    struct tensors stacked; /* made by the first sample to finish */
};

static void run_sample(void *context, int worker, size_t sample)
{
    struct remote_run *run = context;
    size_t samples = run->inputs->samples;
    char *place = text_format(samples > 1 ? "%s: sample %zu" : "%s", run->place, sample);
    struct reply reply = post_sample(run->runner, run->clients[worker], run->inputs, sample);
    reply_check(&reply, place);
    struct tensors outputs = read_outputs(run->clients[worker], &reply);
    free(reply.body);
    free(place);
    pthread_mutex_lock(&run->lock);
    if (!run->stacked.items)
        run->stacked = stack_new(run->inputs, outputs.count, outputs.items);
    pthread_mutex_unlock(&run->lock);

    for (size_t i = 0; i < outputs.count; i++) {
        size_t size = tosa_tensor_size(&outputs.items[i]);
        if (outputs.count != run->stacked.count ||
            size * samples != tosa_tensor_size(&run->stacked.items[i]))
            fail("%s: the samples' outputs differ in shape", run->place);
        memcpy((char *)run->stacked.items[i].data + sample * size, outputs.items[i].data, size);
    }
    tensors_free(&outputs);
}

static struct tensors remote_run(struct runner *runner, int worker, const tosa_inputs *inputs,
                                 const char *place)
{
    const struct remote *remote = runner->state;
    bool spread = worker == ALL_WORKERS;
    struct remote_run run = {runner, remote->clients + (spread ? 0 : worker), inputs, place,
                             PTHREAD_MUTEX_INITIALIZER};
    parallel_for(inputs->samples, spread && !remote->session ? runner->threads : 1,
                 spread ? "samples" : NULL, run_sample, &run);
    return run.stacked;
}

static void remote_close(struct runner *runner)
{
    struct remote *remote = runner->state;
    if (remote->session)
        free(call_model(remote, "DELETE", "sessions/", remote->session).body);
    free(remote->session);
    free(remote->path);
    for (int i = 0; i < runner->threads; i++)
        client_free(remote->clients[i]);
    json_decref(remote->model);
    free((void *)runner->signature.inputs);
    free((void *)runner->signature.outputs);
    free(remote);
}

const struct backend remote_backend = {remote_open, remote_run, remote_close};
