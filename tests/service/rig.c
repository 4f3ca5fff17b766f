#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/status.h"
#include "service/file.h"

int rig_setup(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    size_t size = sizeof rig->folder / 2;
    uv_os_tmpdir(rig->folder, &size);
    snprintf(rig->folder + size, sizeof rig->folder - size, "/tosad-test-XXXXXX");
    if (!mkdtemp(rig->folder))
        return -1;
    snprintf(rig->store, sizeof rig->store, "%s/store", rig->folder);
    rig->config = service_default_config();
    rig->config.store = rig->store;
    rig->config.workers = 2; /* in every test, since libuv sizes its pool only once */
    rig->config.memory = 256 << 20;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    if (rig->service)
        rig_stop(rig);
    int result = nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(rig);
    return result;
}

void rig_try_start(struct rig *rig, int status, const char *words)
{
    struct service_error error;
    assert_int_equal(uv_loop_init(&rig->loop), 0);
    if (!(rig->service = service_new(&rig->loop, &rig->config, &error)))
        fail_msg("%s", error.message);
    EXPECT_PLAIN(rig, status, words, service_start);
    if (status != 200)
        rig_stop(rig);
}

void rig_start(struct rig *rig)
{
    rig_try_start(rig, 200, "");
    EXPECT_PLAIN(rig, 200, "", service_warm);
}

void rig_start_replica(struct rig *replica, const struct rig *rig)
{
    *replica = (struct rig){.config = rig->config};
    rig_start(replica);
}

void rig_stop(struct rig *rig)
{
    service_stop(rig->service);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    assert_int_equal(service_jobs(rig->service), 0);
    assert_true(rig_metric(rig, "tosad_memory_bytes{use=\"runs\"}") == 0);
    service_free(rig->service);
    rig->service = NULL;
    assert_int_equal(uv_loop_close(&rig->loop), 0);
}

void rig_pause(struct rig *rig, uint64_t ms)
{
    for (uint64_t i = 0; i < ms; i++) {
        uv_sleep(1);
        uv_run(&rig->loop, UV_RUN_NOWAIT);
    }
}

double rig_metric(const struct rig *rig, const char *series)
{
    char *text, start[128];
    size_t size;
    FILE *out = open_memstream(&text, &size);
    service_write_metrics(rig->service, out);
    fclose(out);
    snprintf(start, sizeof start, "\n%s ", series);
    const char *line = strstr(text, start);
    assert_non_null(line);
    double value = line ? strtod(line + strlen(start), NULL) : 0;
    free(text);
    return value;
}

const char *rig_path(const struct rig *rig, const char *relative)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", rig->folder, relative);
    return path;
}

void rig_write(const struct rig *rig, const char *relative, const char *text)
{
    int fd = open(rig_path(rig, relative), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    assert_true(file_write(fd, text, strlen(text), NULL));
    close(fd);
}

void rig_write_adder(const struct rig *rig, const char *relative, int value)
{
    char *graph = graph_adder(value, 1, 1);
    rig_write(rig, relative, graph);
    free(graph);
}

static bool count_file(void *count, const char *name)
{
    (void)name;
    return ++*(size_t *)count;
}

size_t rig_count_files(const struct rig *rig, const char *relative)
{
    size_t count = 0;
    assert_true(file_each(AT_FDCWD, rig_path(rig, relative), count_file, &count));
    return count;
}

static void write_list(struct call *call, const struct service_reply *reply)
{
    FILE *out = fmemopen(call->list, sizeof call->list, "w");
    for (size_t i = 0; i < reply->n_entries; i++) {
        for (size_t j = 0; j < reply->entries[i].n_names; j++)
            fprintf(out, j ? " %s" : "%s", reply->entries[i].names[j]);
        fputc(';', out);
    }
    fclose(out);
}

void call_done(void *context, const struct service_reply *reply)
{
    struct call *call = context;
    assert_false(call->done);
    call->done = true;
    call->status = reply->error ? net_status_of(reply->error->status).http : 200;
    call->created = reply->created;
    if (reply->error)
        call->error = *reply->error;
    if (reply->model) {
        memcpy(call->id, reply->model->id, sizeof call->id);
        call->statistics = *reply->statistics;
        call->n_labels = tosa_card_find_output(reply->model->card, "y")->n_labels;
    }
    call->has_previous = reply->previous_id;
    call->changes_signature = reply->signature_change;
    call->n_history = reply->n_names ? reply->names->n_history : 0;
    for (size_t i = 0; i < call->n_history && i < sizeof call->history / sizeof *call->history; i++)
        call->history[i] = reply->names->history[i];
    write_list(call, reply);
    call->unloaded = reply->unloaded;
    free(call->graph);
    free(call->inputs);
}

void call_start_upload(struct rig *rig, struct call *call, char *graph, const char *name)
{
    *call = (struct call){.graph = graph};
    call->job = service_upload(rig->service, graph, strlen(graph), name, call_done, call);
}

static bool read_inputs(void *context, const struct service_reading *reading,
                        struct service_error *error)
{
    struct call *call = context;
    if (call->hold)
        uv_sem_wait(&call->gate);
    tosa_error cause;
    return tosa_inputs_add_raw(reading->inputs, "x", call->inputs, call->request.body_size,
                               &cause) ||
           service_fail_tosa(error, &cause);
}

static bool encode(void *context, const struct service_result *result, struct service_error *error)
{
    struct call *call = context;
    if (call->refuses)
        return service_fail(error, SERVICE_BAD_REQUEST, "refused", "the answer is refused");
    const int32_t *values = result->outputs[0].data;
    call->n_elements = tosa_tensor_count(&result->outputs[0]);
    call->first = values[0];
    call->last = values[call->n_elements - 1];
    call->n_steps = result->n_steps;
    snprintf(call->output, sizeof call->output, "%s", result->outputs[0].name);
    return true;
}

void call_start_run(struct rig *rig, struct call *call, const char *reference)
{
    size_t count = call->count ? call->count : 1;
    call->inputs = malloc(count * sizeof(int32_t));
    for (size_t i = 0; i < count; i++)
        call->inputs[i] = call->input + (int32_t)i;
    if (call->hold)
        uv_sem_init(&call->gate, 0);
    call->request.reference = reference;
    call->request.body_size = count * sizeof(int32_t);
    call->request.read_inputs = read_inputs;
    call->request.encode = encode;
    call->job = service_run(rig->service, &call->request, call_done, call);
    assert_true(call->done == !call->job);
}

void call_expect(struct rig *rig, struct call *call, int status, const char *words)
{
    while (!call->done)
        assert_true(uv_run(&rig->loop, UV_RUN_ONCE) || call->done);
    if (call->status != status || !strstr(call->error.message, words))
        fail_msg("expected %d '%s' but got %d '%s'", status, words, call->status,
                 call->error.message);
}

struct call rig_upload(struct rig *rig, char *graph, const char *name, int status,
                       const char *words)
{
    struct call call;
    call_start_upload(rig, &call, graph, name);
    call_expect(rig, &call, status, words);
    return call;
}

struct call rig_call(struct rig *rig, const char *reference, struct call run, int status,
                     const char *words)
{
    call_start_run(rig, &run, reference);
    call_expect(rig, &run, status, words);
    return run;
}

int32_t rig_run(struct rig *rig, const char *reference, int32_t input)
{
    return rig_call(rig, reference, (struct call){.input = input}, 200, "").first;
}

struct call rig_describe(struct rig *rig, const char *reference)
{
    struct call call = {0};
    service_describe(rig->service, reference, call_done, &call);
    call_expect(rig, &call, 200, "");
    return call;
}

struct call rig_history(struct rig *rig, const char *name)
{
    struct call call = {0};
    service_list_names(rig->service, name, call_done, &call);
    call_expect(rig, &call, 200, "");
    return call;
}

void rig_set_card(struct rig *rig, const char *reference, const char *json, int status,
                  const char *words)
{
    EXPECT(rig, status, words, service_set_card, reference, json, json ? strlen(json) : 0);
}

void rig_expect_missing(struct rig *rig, const char *reference)
{
    rig_call(rig, reference, (struct call){0}, 404, "no model");
}

static size_t count_models(const char *list)
{
    size_t count = 0;
    for (; (list = strchr(list, ';')); list++)
        count++;
    return count;
}

/* The models come in the order of their hashes, which a test does not know. */
void rig_expect_list(struct rig *rig, const char *list)
{
    struct call call = {0};
    service_list(rig->service, call_done, &call);
    call_expect(rig, &call, 200, "");
    assert_int_equal(count_models(call.list), count_models(list));
    char found[sizeof call.list + 1], wanted[64];
    snprintf(found, sizeof found, ";%s", call.list);
    for (const char *end; (end = strchr(list, ';')); list = end + 1) {
        snprintf(wanted, sizeof wanted, ";%.*s;", (int)(end - list), list);
        if (!strstr(found, wanted))
            fail_msg("'%s' is not in '%s'", wanted, found);
    }
}
