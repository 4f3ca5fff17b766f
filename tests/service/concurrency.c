/* Two replicas upload, run, evict, rename, cancel and delete at once. Every answer must be right.
 * CI also runs this under ThreadSanitizer. */
#include <stdlib.h>

#include "rig.h"
#include "support/random.h"

enum { MODELS = 24, SIZE = 4096, CALLS_AT_ONCE = 16, CALLS = 1500 };

struct slot {
    struct call call;
    int model;
    bool used, runs;
};

struct client {
    struct rig *rig;
    uint64_t seed;
    size_t right_answers;
    double evictions;
};

static int pick(struct client *client, int count)
{
    return (int)random_int(&client->seed, 0, count - 1);
}

/* Every third model is dynamic, and one is large enough to get helpers. */
static char *make_graph(int model)
{
    if (model == 0)
        return graph_square(400);
    return model % 3 ? graph_adder(model, SIZE, SIZE) : graph_adder(model, -1, 1);
}

static void start_run(struct client *client, struct slot *slot, const char *name)
{
    struct call *call = &slot->call;
    size_t samples = slot->model % 3 && pick(client, 4) == 0 ? 8 : 1;
    call->input = pick(client, 1000);
    call->count = !slot->model      ? 400
                  : slot->model % 3 ? SIZE * samples
                                    : 1 + (size_t)pick(client, 20);
    call->request.batch = samples > 1 ? samples : 0;
    call->request.strict = pick(client, 8) == 0;
    call->request.session = pick(client, 8) == 0 ? "s" : NULL;
    call->request.session_start = pick(client, 2);
    call->request.timeout_ms = pick(client, 16) == 0;
    slot->runs = true;
    call_start_run(client->rig, call, name);
}

static void start(struct client *client, struct slot *slot)
{
    struct service *service = client->rig->service;
    struct call *call = &slot->call;
    *slot = (struct slot){.used = true, .model = pick(client, MODELS)};
    char name[16];
    snprintf(name, sizeof name, "m%d", slot->model);
    int action = pick(client, 20);
    if (action < 3)
        call_start_upload(client->rig, call, make_graph(slot->model), name);
    else if (action == 3)
        call->job = service_delete(service, name, call_done, call);
    else if (action == 4)
        call->job = service_set_name(service, name, name, call_done, call);
    else if (action == 5)
        call->job = service_list(service, call_done, call);
    else
        start_run(client, slot, name);
}

static void check(struct client *client, const struct slot *slot)
{
    const struct call *call = &slot->call;
    int status = call->status;
    if (status != 200 && status != 404 && status != 499 && status != 503 && status != 504)
        fail_msg("%d %s", status, call->error.message);
    if (status != 200 || !slot->runs)
        return;
    assert_int_equal(call->n_elements, call->count);
    assert_int_equal(call->first, call->input + slot->model);
    assert_int_equal(call->last, call->input + slot->model + call->count - 1);
    client->right_answers++;
}

static void drive(void *context)
{
    struct client *client = context;
    struct slot slots[CALLS_AT_ONCE] = {0};
    for (size_t calls = 0; calls < CALLS; uv_run(&client->rig->loop, UV_RUN_ONCE))
        for (struct slot *slot = slots; slot < slots + CALLS_AT_ONCE; slot++) {
            if (slot->used && slot->call.done)
                check(client, slot);
            if (!slot->used || slot->call.done) {
                start(client, slot);
                calls++;
            } else if (pick(client, 500) == 0) {
                service_cancel(slot->call.job);
            }
        }
    client->evictions = rig_metric(client->rig, "tosad_cache_evictions_total");
    service_stop(client->rig->service); /* with calls in flight */
    uv_run(&client->rig->loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < CALLS_AT_ONCE; i++)
        check(client, &slots[i]);
}

static void everything_at_once(void **state)
{
    struct rig *rig = *state, other;
    rig->config.memory = 2 << 20;
    rig_start(rig);
    rig_start_replica(&other, rig);
    struct client clients[] = {{.rig = rig, .seed = 1}, {.rig = &other, .seed = 2}};
    uv_thread_t thread;
    assert_int_equal(uv_thread_create(&thread, drive, &clients[1]), 0);
    drive(&clients[0]);
    uv_thread_join(&thread);
    rig_stop(&other); /* only now: libuv closes descriptors unseen by ThreadSanitizer */
    for (size_t i = 0; i < 2; i++) {
        assert_true(clients[i].right_answers > CALLS / 10);
        assert_true(clients[i].evictions > 0);
    }
    assert_int_equal(rig_count_files(rig, "store/drafts"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(everything_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
