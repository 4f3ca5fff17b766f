/* What the files of the REST routes share. */
#pragma once

#include "http/request.h"

/* Routes: models.c, names.c, example.c and run.c */

void rest_upload(struct http_request *request);
void rest_list(struct http_request *request);
void rest_describe(struct http_request *request);
void rest_delete(struct http_request *request);
void rest_get_graph(struct http_request *request);
void rest_get_card(struct http_request *request);
void rest_set_card(struct http_request *request);
void rest_drop_card(struct http_request *request);
void rest_get_names(struct http_request *request);
void rest_set_name(struct http_request *request);
void rest_drop_name(struct http_request *request);
void rest_start_session(struct http_request *request);
void rest_end_session(struct http_request *request);
void rest_example(struct http_request *request);
void rest_run(struct http_request *request);

/* Notes the model of a job that has ended. Answers, and returns true, if the job failed. */
bool rest_failed(struct http_request *request, const struct service_reply *reply);
service_done rest_send_nothing;

/* Both steal their JSON, and return NULL if any is, so that a failure reaches http_reply_json. The
 * second adds what a name pointed to before, and how that differs. */
json_t *rest_append(json_t *array, json_t *item);
json_t *rest_add_move(json_t *object, const struct service_reply *reply);

/* Bodies: body.c */

#define REST_RAW_TYPE "application/octet-stream"

/* Whether a header's value, which may be NULL, starts with this media type. */
bool media_type_is(const char *value, const char *type);

/* Answers, and returns true, if the body has a Content-Encoding. */
bool rest_refuse_encoded(struct http_request *request);

/* Answers a run or an upload with an error, and a hint if the body shows signs that it was sent in
 * the wrong way. */
void rest_fail_body(struct http_request *request, const struct service_error *error, bool of_run);

/* A run's body, and the options that bear on how it is read. */
struct rest_body {
    const char *type; /* or NULL */
    const char *bytes;
    size_t size;
    size_t batch;
    bool real;
};

bool rest_may_hold_pictures(const struct rest_body *body);

/* Adds a run's inputs from a body in any form. It may be called on any thread. */
bool rest_read_inputs(const struct rest_body *body, const struct service_reading *reading,
                      struct service_error *error);

/* Answers: answer.c */

struct rest_answer {
    /* What JSON is to hold: */
    size_t top; /* this many classes in place of the outputs, or 0 */
    bool batch; /* a list of the classes' lists, even for one sample */
    bool profile;

    char *bytes; /* from malloc, also after a failure */
    size_t size;
};

struct rest_form {
    const char *type;
    bool text;
    /* It may be called on any thread, and more than once. */
    bool (*write)(const struct service_result *result, struct rest_answer *answer,
                  struct service_error *error);
};

/* The form that an Accept header prefers; JSON if it is NULL or names none. */
const struct rest_form *rest_form_for(const char *accept);
