/* POST /models/<id>/run: its query, and its trip through the service. */
#include "http/rest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* All that a worker needs, for it may not ask libmicrohttpd. */
struct rest_run {
    struct http_request *request;
    struct rest_body body;
    const struct rest_form *form;
    struct rest_answer answer;
};

struct run_query {
    struct service_request options;
    uint64_t top;
    char **outputs; /* each from malloc */
    struct service_error *error;
};

static bool bad_query(struct run_query *query, const char *key, const char *value,
                      const char *wanted)
{
    return service_fail(query->error, SERVICE_BAD_REQUEST, "bad_query",
                        "the option %s must be %s, not '%s'", key, wanted, value);
}

static bool read_flag(struct run_query *query, const char *key, const char *value, bool *flag)
{
    *flag = !*value || !strcmp(value, "1") || !strcasecmp(value, "true");
    return *flag || !strcmp(value, "0") || !strcasecmp(value, "false") ||
           bad_query(query, key, value, "1 or 0");
}

static bool read_count(struct run_query *query, const char *key, const char *value, uint64_t *count)
{
    errno = 0;
    *count = strtoull(value, NULL, 10);
    return (*count > 0 && !errno && !value[strspn(value, "0123456789")]) ||
           bad_query(query, key, value, "a whole number above 0");
}

static bool add_outputs(struct run_query *query, const char *key, const char *value,
                        const char *separators)
{
    for (const char *name = value;; name++) {
        size_t length = strcspn(name, separators), count = query->options.n_outputs;
        if (length == 0)
            return bad_query(query, key, value, "names of tensors");
        char **outputs = reallocarray(query->outputs, count + 1, sizeof *outputs);
        if (!outputs)
            return service_fail_no_memory(query->error);
        query->outputs = outputs;
        outputs[count] = strndup(name, length);
        if (!outputs[count])
            return service_fail_no_memory(query->error);
        query->options.n_outputs++;
        name += length;
        if (!*name)
            return true;
    }
}

/* An unknown key is refused: a misspelt `session` or `strict` would change a result in silence. */
static bool read_option(void *context, const char *key, const char *value)
{
    struct run_query *query = context;
    struct service_request *options = &query->options;
    if (!strcmp(key, "outputs"))
        return add_outputs(query, key, value, ",");
    if (!strcmp(key, "output"))
        return add_outputs(query, key, value, "");
    if (!strcmp(key, "strict"))
        return read_flag(query, key, value, &options->strict);
    if (!strcmp(key, "profile"))
        return read_flag(query, key, value, &options->profile);
    if (!strcmp(key, "real"))
        return read_flag(query, key, value, &options->real);
    if (!strcmp(key, "top"))
        return read_count(query, key, value, &query->top);
    if (!strcmp(key, "timeout_ms"))
        return read_count(query, key, value, &options->timeout_ms);
    if (!strcmp(key, "batch")) {
        uint64_t batch;
        bool ok = read_count(query, key, value, &batch);
        options->batch = batch;
        return ok;
    }
    if (!strcmp(key, "session")) {
        options->session = value;
        return true;
    }
    return service_fail(
        query->error, SERVICE_BAD_REQUEST, "bad_query",
        "a run has no option '%s'; it takes top, real, outputs, output, strict, profile, "
        "session, timeout_ms and batch",
        key);
}

static bool read_inputs(void *context, const struct service_reading *reading,
                        struct service_error *error)
{
    return rest_read_inputs(&((const struct rest_run *)context)->body, reading, error);
}

static bool encode(void *context, const struct service_result *result, struct service_error *error)
{
    struct rest_run *run = context;
    return run->form->write(result, &run->answer, error);
}

static void finish(void *context, const struct service_reply *reply)
{
    struct rest_run *run = context;
    run->request->subject = reply->subject;
    if (reply->error) {
        free(run->answer.bytes);
        rest_fail_body(run->request, reply->error, true);
    } else {
        if (!run->form->text)
            http_add_header(run->request, "X-Model-Id", reply->model->id);
        http_reply(run->request, 200, run->form->type, run->answer.bytes, run->answer.size, free,
                   run->answer.bytes);
    }
    free(run);
}

static bool start(struct http_request *request, struct run_query *query)
{
    struct service_request *options = &query->options;
    const struct rest_form *form = rest_form_for(http_header(request, "Accept"));
    if ((options->profile || query->top) && !form->text)
        return service_fail(query->error, SERVICE_BAD_REQUEST, "bad_query",
                            "only a JSON answer can hold %s, but Accept asks for %s",
                            query->top ? "classes" : "a profile", form->type);
    struct rest_run *run = malloc(sizeof *run);
    if (!run)
        return service_fail_no_memory(query->error);
    *run = (struct rest_run){
        .request = request,
        .body = {http_header(request, "Content-Type"), request->body, request->body_size,
                 options->batch, options->real},
        .form = form,
        .answer = {query->top, options->batch > 0, options->profile},
    };
    options->reference = request->parameters[0];
    options->outputs = (const char *const *)query->outputs;
    options->body_size = request->body_size;
    options->pictures = rest_may_hold_pictures(&run->body);
    options->text_answer = form->text && !query->top;
    http_await(request, service_run(request->service, options, finish, run));
    return true;
}

void rest_run(struct http_request *request)
{
    if (rest_refuse_encoded(request))
        return;
    struct service_error error;
    struct run_query query = {.options = {.read_inputs = read_inputs, .encode = encode},
                              .error = &error};
    if (!http_each_query(request, read_option, &query) || !start(request, &query))
        http_fail_service(request, &error);
    for (size_t i = 0; i < query.options.n_outputs; i++)
        free(query.outputs[i]);
    free(query.outputs);
}
