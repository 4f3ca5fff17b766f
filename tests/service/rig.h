/* A service on a loop and a store of its own, and calls to it that a test can wait for. */
#pragma once

#include "graphs.h"
#include "service/service.h"
#include "support/unit.h"

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

struct rig {
    uv_loop_t loop;
    char folder[256], store[300];
    struct service_config config; /* change it before rig_start */
    struct service *service;
};

struct call {
    struct service_job *job;
    char *graph;
    struct service_error error;
    struct service_statistics statistics;
    size_t n_labels;  /* of the output `y`, in the card */
    size_t n_history; /* of the first name */
    struct service_version history[3];
    int status; /* HTTP's, with 200 for success */
    bool done, created, unloaded, has_previous, changes_signature;
    char id[SERVICE_ID_LENGTH + 1];
    char list[256]; /* "name name;name;" with a ';' after each model */

    /* A run of a graph whose input `x` is INT32. Set these before call_start_run: */
    bool hold;     /* reading the inputs blocks its worker until `gate` is posted */
    bool refuses;  /* to write the answer, with 400 */
    int32_t input; /* of the first element, and each later one is 1 more */
    size_t count;  /* of elements; 0 means 1 */
    struct service_request request;

    uv_sem_t gate;
    int32_t *inputs;
    int32_t first, last; /* of the first output */
    size_t n_elements, n_steps;
    char output[16]; /* its name */
};

int rig_setup(void **state);
int rig_teardown(void **state);
void rig_start(struct rig *rig);

/* Starts it without warming, and stops it again unless the status is 200. */
void rig_try_start(struct rig *rig, int status, const char *words);
void rig_stop(struct rig *rig);

/* A second service on the store of `rig`, to end with rig_stop. */
void rig_start_replica(struct rig *replica, const struct rig *rig);

/* Runs the loop for at least that long. */
void rig_pause(struct rig *rig, uint64_t ms);

/* The value of the line of the metrics that starts with `series`. */
double rig_metric(const struct rig *rig, const char *series);

/* Paths and files under the rig's folder. A path lasts until the next call. */
const char *rig_path(const struct rig *rig, const char *relative);
void rig_write(const struct rig *rig, const char *relative, const char *text);
void rig_write_adder(const struct rig *rig, const char *relative, int value);
size_t rig_count_files(const struct rig *rig, const char *relative);

service_done call_done;
void call_start_upload(struct rig *rig, struct call *call, char *graph, const char *name);
void call_start_run(struct rig *rig, struct call *call, const char *reference);

/* Waits for the call, and checks its status and that its error holds `words`. */
void call_expect(struct rig *rig, struct call *call, int status, const char *words);

/* Makes a call of the service, whose last two arguments are supplied, and checks it likewise. */
#define EXPECT(rig, status, words, function, ...)                                                  \
    do {                                                                                           \
        struct call call_ = {0};                                                                   \
        function((rig)->service, __VA_ARGS__, call_done, &call_);                                  \
        call_expect(rig, &call_, status, words);                                                   \
    } while (0)

#define EXPECT_PLAIN(rig, status, words, function)                                                 \
    do {                                                                                           \
        struct call call_ = {0};                                                                   \
        function((rig)->service, call_done, &call_);                                               \
        call_expect(rig, &call_, status, words);                                                   \
    } while (0)

/* Each waits for its call. An upload takes its graph. */
struct call rig_upload(struct rig *rig, char *graph, const char *name, int status,
                       const char *words);
struct call rig_call(struct rig *rig, const char *reference, struct call run, int status,
                     const char *words);
int32_t rig_run(struct rig *rig, const char *reference, int32_t input);
struct call rig_describe(struct rig *rig, const char *reference);
struct call rig_history(struct rig *rig, const char *name);
void rig_set_card(struct rig *rig, const char *reference, const char *json, int status,
                  const char *words);
void rig_expect_missing(struct rig *rig, const char *reference);
void rig_expect_list(struct rig *rig, const char *list);
