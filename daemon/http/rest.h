/* What the files of the REST routes share. */
#pragma once

#include "http/request.h"

/* Routes: models.c, example.c and run.c */

void rest_upload(struct http_request *request);
void rest_list(struct http_request *request);
void rest_describe(struct http_request *request);
void rest_delete(struct http_request *request);
void rest_set_name(struct http_request *request);
void rest_drop_name(struct http_request *request);
void rest_start_session(struct http_request *request);
void rest_end_session(struct http_request *request);
void rest_example(struct http_request *request);
void rest_run(struct http_request *request);

/* Bodies: body.c */

/* Whether a header's value, which may be NULL, starts with this media type. */
bool media_type_is(const char *value, const char *type);

/* Answers, and returns true, if the body has a Content-Encoding. */
bool rest_refuse_encoded(struct http_request *request);

/* Answers a run or an upload with an error, and a hint if the body shows signs that it was sent in
 * the wrong way. */
void rest_fail_body(struct http_request *request, const struct service_error *error, bool of_run);

/* Adds a run's inputs from a body in any form. It may be called on any thread. */
bool rest_read_inputs(const char *type, const char *body, size_t size,
                      const tosa_signature *signature, tosa_inputs *inputs,
                      struct service_error *error);

/* Answers: answer.c */

struct answer {
    char *bytes; /* from malloc */
    size_t size;
};

struct answer_form {
    const char *type;
    bool text;
    /* It may be called on any thread. */
    bool (*write)(const struct service_result *result, struct answer *answer,
                  struct service_error *error);
};

extern const struct answer_form answer_with_profile;

/* The form that an Accept header prefers; JSON if it is NULL or names none. */
const struct answer_form *answer_form_for(const char *accept);
