/* GET /models/<id>/example. An input can be large, so its text is written on a worker. */
#include "http/rest.h"

#include <stdlib.h>
#include <string.h>

#include "util/size.h"

#define OPENING "{\"inputs\": "
#define CLOSING "}\n"

struct rest_example {
    struct http_request *request;
    size_t reserved;
    struct rest_answer answer;
    size_t count;
    tosa_tensor tensors[]; /* their names and data are from malloc */
};

static void free_example(struct rest_example *example)
{
    for (size_t i = 0; i < example->count; i++) {
        free((char *)example->tensors[i].name);
        free(example->tensors[i].data);
    }
    service_release(example->request->service, example->reserved);
    free(example);
}

/* Each open dimension becomes 1. */
static struct rest_example *new_example(struct http_request *request,
                                        const tosa_signature *signature)
{
    struct rest_example *example =
        calloc(1, sizeof *example + signature->n_inputs * sizeof *example->tensors);
    if (!example)
        return NULL;
    example->request = request;
    while (example->count < signature->n_inputs) {
        tosa_tensor *tensor = &example->tensors[example->count];
        *tensor = signature->inputs[example->count++];
        for (int axis = 0; axis < tensor->rank; axis++)
            if (tensor->shape[axis] < 0)
                tensor->shape[axis] = 1;
        tensor->name = strdup(tensor->name);
        if (!tensor->name) {
            free_example(example);
            return NULL;
        }
    }
    return example;
}

static size_t text_bound(const struct rest_example *example)
{
    return tosa_json_tensors_bound(example->count, example->tensors);
}

static void write_example(void *context, const tosa_guard *guard)
{
    struct rest_example *example = context;
    for (tosa_tensor *tensor = example->tensors; tensor < example->tensors + example->count;
         tensor++) {
        tensor->data = malloc(tosa_tensor_size(tensor) + 1);
        if (!tensor->data)
            return;
        tosa_tensor_fill_example(tensor);
    }
    char *text = malloc(text_bound(example) + sizeof OPENING CLOSING);
    if (!text)
        return;
    char *end = tosa_encode(stpcpy(text, OPENING), TOSA_JSON_TENSORS, example->count,
                            example->tensors, guard);
    if (end)
        example->answer = (struct rest_answer){.bytes = text, .size = stpcpy(end, CLOSING) - text};
    else
        free(text);
}

static void send_example(void *context, const struct service_reply *reply)
{
    struct rest_example *example = context;
    struct rest_answer answer = example->answer;
    if (answer.bytes)
        http_reply(example->request, 200, "application/json", answer.bytes, answer.size, free,
                   answer.bytes);
    else if (reply->error)
        http_fail_service(example->request, reply->error);
    else
        http_fail_no_memory(example->request);
    free_example(example);
}

static void start_example(void *context, const struct service_reply *reply)
{
    struct http_request *request = context;
    if (rest_failed(request, reply))
        return;
    struct rest_example *example = new_example(request, &reply->model->signature);
    if (!example) {
        http_fail_no_memory(request);
        return;
    }
    /* The values take less room than their text's bound. */
    size_t size = size_multiply(text_bound(example), 2);
    struct service_error error;
    if (service_reserve(request->service, size, &error)) {
        example->reserved = size;
        http_await(request,
                   service_offload(request->service, write_example, send_example, example));
    } else {
        http_fail_service(request, &error);
        free_example(example);
    }
}

void rest_example(struct http_request *request)
{
    http_await(request,
               service_describe(request->service, request->parameters[0], start_example, request));
}
