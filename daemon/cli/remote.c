/* The runner's backend on a daemon: one request for each sample. */
#include <stdlib.h>
#include <string.h>

#include "cli/runner.h"
#include "service/file.h"

struct remote {
    json_t *model; /* the daemon's description, which the signature's names point into */
    struct client *clients[];
};

/* Frees the reply if it is an error. */
static bool check_reply(struct reply *reply, tosa_error *error)
{
    if (reply->status / 100 == 2)
        return true;
    json_t *body = json_loadb(reply->body, reply->size, 0, NULL);
    const char *message = "no explanation; is that a tosad?", *code = "";
    json_unpack(body, "{s:s, s:s}", "error", &message, "code", &code);
    snprintf(error->message, sizeof error->message, "%s (HTTP %ld)", message, reply->status);
    error->status = TOSA_CANCELLED;
    while (error->status && strcmp(code, tosa_status_name(error->status)) != 0)
        error->status--;
    json_decref(body);
    free(reply->body);
    return false;
}

static _Noreturn void fail_reply(const struct runner *runner)
{
    fail("%s: the answer is not a tosad's", runner->daemon.url);
}

static void read_type(const struct runner *runner, json_t *dtype, json_t *shape,
                      tosa_tensor *tensor)
{
    if (!json_is_string(dtype) || !tosa_dtype_find(json_string_value(dtype), &tensor->dtype) ||
        !json_is_array(shape) || json_array_size(shape) > TOSA_MAX_RANK)
        fail_reply(runner);
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
}

static const tosa_tensor *read_tensors(const struct runner *runner, json_t *list, size_t *count)
{
    *count = json_array_size(list);
    tosa_tensor *tensors = allocate(*count, sizeof *tensors);
    for (size_t i = 0; i < *count; i++) {
        json_t *dtype, *shape;
        if (json_unpack(json_array_get(list, i), "{s:s, s:o, s:o}", "name", &tensors[i].name,
                        "dtype", &dtype, "shape", &shape) != 0)
            fail_reply(runner);
        read_type(runner, dtype, shape, &tensors[i]);
    }
    return tensors;
}

static struct reply get_model(struct client *client, const char *name)
{
    char *path;
    FILE *stream = need(open_memstream(&path, &(size_t){0}));
    fputs("/models/", stream);
    print_escaped(stream, name);
    fclose(stream);
    struct reply reply = client_call(client, need(path), NULL, NULL, 0);
    free(path);
    return reply;
}

/* Asking first spares the upload, and the right to make one. */
static struct reply get_or_upload(struct client *client, const char *path)
{
    struct contents file = contents_read(path);
    char id[SERVICE_ID_LENGTH + 1];
    file_hash(file.bytes, file.size, id);
    struct reply reply = get_model(client, id);
    if (reply.status == 404) {
        free(reply.body);
        reply = client_call(client, "/models", "application/octet-stream", file.bytes, file.size);
    }
    contents_free(&file);
    return reply;
}

static void remote_open(struct runner *runner)
{
    struct remote *remote =
        allocate(1, sizeof *remote + (size_t)runner->threads * sizeof(struct client *));
    runner->state = remote;
    for (int i = 0; i < runner->threads; i++)
        remote->clients[i] = client_new(&runner->daemon);

    const char *graph = runner->model.path;
    struct reply reply = (is_file(graph) ? get_or_upload : get_model)(remote->clients[0], graph);
    tosa_error error;
    if (!check_reply(&reply, &error)) {
        error.status = error.status == TOSA_MALFORMED ? TOSA_INVALID : error.status;
        fail_with(graph, &error);
    }
    remote->model = json_loadb(reply.body, reply.size, 0, NULL);
    free(reply.body);
    json_t *inputs, *outputs;
    if (json_unpack(remote->model, "{s:s, s:s, s:o, s:o}", "id", &(const char *){NULL},
                    "tosa_version", &runner->version, "inputs", &inputs, "outputs", &outputs) != 0)
        fail_reply(runner);
    runner->signature.inputs = read_tensors(runner, inputs, &runner->signature.n_inputs);
    runner->signature.outputs = read_tensors(runner, outputs, &runner->signature.n_outputs);
}

/* By id, so that a name that moves meanwhile does not mix two models' results. */
static char *run_path(const struct runner *runner)
{
    const tosa_compile_options *options = &runner->model.options;
    char *path;
    FILE *stream = need(open_memstream(&path, &(size_t){0}));
    fputs("/models/", stream);
    print_escaped(
        stream, json_string_value(json_object_get(((struct remote *)runner->state)->model, "id")));
    fprintf(stream, "/run?strict=%d", options->strict);
    for (size_t i = 0; i < options->n_outputs; i++) {
        fputs(strcmp(options->outputs[i], "*") == 0 ? "&outputs=" : "&output=", stream);
        print_escaped(stream, options->outputs[i]);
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
    struct reply reply =
        client_call(client, path, as_json ? "application/json" : "application/octet-stream", body,
                    (size_t)(end - body));
    free(path);
    free(body);
    free(tensors);
    return reply;
}

/* The answer as a tree in which each list of data is replaced by its offset in the text. */
static json_t *read_outline(const struct reply *reply)
{
    char *outline;
    size_t size, copied = 0;
    FILE *stream = need(open_memstream(&outline, &size));
    /* No string holds this, since its quote would be escaped. */
    for (const char *key; (key = strstr(reply->body + copied, "\"data\":["));) {
        size_t start = (size_t)(key - reply->body) + strlen("\"data\":");
        fwrite(reply->body + copied, 1, start - copied, stream);
        fprintf(stream, "%zu", start);
        copied = start + strcspn(reply->body + start, "]");
        copied += reply->body[copied] != '\0';
    }
    fputs(reply->body + copied, stream);
    fclose(stream);
    json_t *tree = json_loadb(need(outline), size, 0, NULL);
    free(outline);
    return tree;
}

static tosa_tensor read_output(const struct runner *runner, const struct reply *reply,
                               const char *name, json_t *fields)
{
    tosa_tensor tensor = {.name = need(strdup(name))};
    read_type(runner, json_object_get(fields, "dtype"), json_object_get(fields, "shape"), &tensor);
    size_t offset = (size_t)json_integer_value(json_object_get(fields, "data"));
    tosa_inputs *values =
        need(tosa_inputs_new(&(tosa_signature){1, .inputs = &tensor}, NULL, NULL));
    if (offset > reply->size || !tosa_inputs_add_json(values, NULL, tensor.rank, tensor.shape,
                                                      reply->body, reply->size, &offset, NULL))
        fail_reply(runner);
    size_t size = tosa_tensor_size(&tensor);
    tensor.data = memcpy(allocate_aligned(size), values->tensors[0].data, size);
    tosa_inputs_free(values);
    return tensor;
}

static bool remote_run(struct runner *runner, int worker, const tosa_inputs *inputs, size_t sample,
                       struct tensors *outputs, tosa_error *error)
{
    struct remote *remote = runner->state;
    struct reply reply = post_sample(runner, remote->clients[worker], inputs, sample);
    if (!check_reply(&reply, error))
        return false;
    json_t *outline = read_outline(&reply), *all = json_object_get(outline, "outputs"), *fields;
    if (!json_is_object(all))
        fail_reply(runner);
    *outputs = (struct tensors){0, allocate(json_object_size(all), sizeof(tosa_tensor))};
    const char *name;
    json_object_foreach(all, name, fields) outputs->items[outputs->count++] =
        read_output(runner, &reply, name, fields);
    json_decref(outline);
    free(reply.body);
    return true;
}

static void remote_close(struct runner *runner)
{
    struct remote *remote = runner->state;
    for (int i = 0; i < runner->threads; i++)
        client_free(remote->clients[i]);
    json_decref(remote->model);
    free((void *)runner->signature.inputs);
    free((void *)runner->signature.outputs);
    free(remote);
}

const struct backend remote_backend = {remote_open, remote_run, remote_close};
