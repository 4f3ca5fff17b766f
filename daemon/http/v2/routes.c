/* The routes under /v2, and the document that describes all of HTTP. */
#include <stdlib.h>
#include <string.h>

#include "http/rest.h"
#include "http/v2/exchange.h"
#include "oip/methods.h"

static void await(struct oip_call *call, struct service_job *job)
{
    http_await(((struct v2_exchange *)call)->http, job);
}

static void send_answer(struct v2_exchange *exchange)
{
    const char *type = "application/json";
    if (exchange->answer_json_size) {
        char length[sizeof "18446744073709551615"];
        sprintf(length, "%zu", exchange->answer_json_size);
        http_add_header(exchange->http, V2_JSON_LENGTH, length);
        type = REST_RAW_TYPE;
    }
    http_reply(exchange->http, 200, type, exchange->answer, exchange->answer_size, free,
               exchange->answer);
}

static void on_done(struct oip_call *call, const struct service_error *error)
{
    struct v2_exchange *exchange = (struct v2_exchange *)call;
    exchange->http->subject = call->subject;
    if (error) {
        free(exchange->answer);
        http_fail_service(exchange->http, error);
    } else {
        send_answer(exchange);
    }
    json_decref(exchange->envelope);
    oip_clear(call);
    free(exchange);
}

/* Answers are never compressed: some clients offer encodings that they cannot decode. */
static void start(struct http_request *http, const ProtobufCMessageDescriptor *type,
                  oip_method *method)
{
    static const struct oip_codec codec = {
        .read = v2_read,
        .add_input = v2_add_input,
        .find_files = v2_find_files,
        .add_bare = v2_add_bare,
        .write = v2_write,
        .await = await,
        .done = on_done,
    };
    const char *encoding = http->body_size ? http_header(http, "Content-Encoding") : NULL;
    bool compressed = encoding && strcasecmp(encoding, "identity") != 0;
    if (compressed && strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "deflate") != 0) {
        http_fail(http, 415, "unsupported_encoding",
                  "the Content-Encoding '%s' is not gzip or deflate", encoding);
        return;
    }
    struct v2_exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        http_fail_no_memory(http);
        return;
    }
    exchange->http = http;
    exchange->type = type;
    exchange->model = http->parameters[0];
    exchange->version = http->parameters[1];
    exchange->media_type = http_header(http, "Content-Type");
    exchange->json_length = method == oip_model_infer ? http_header(http, V2_JSON_LENGTH) : NULL;
    oip_start(&exchange->call, http->service,
              &(struct oip_input){
                  .codec = &codec,
                  .method = method,
                  .body = http->body,
                  .body_size = http->body_size,
                  .max_body = http->endpoint->max_body,
                  .compressed = compressed,
              });
}

#define HANDLER(method, request)                                                                   \
    static void method(struct http_request *http)                                                  \
    {                                                                                              \
        start(http, &inference__##request##_request__descriptor, oip_##method);                    \
    }

HANDLER(server_live, server_live)
HANDLER(server_metadata, server_metadata)
HANDLER(model_ready, model_ready)
HANDLER(model_metadata, model_metadata)
HANDLER(model_config, model_config)
HANDLER(model_statistics, model_statistics)
HANDLER(model_infer, model_infer)
HANDLER(repository_index, repository_index)
HANDLER(repository_load, repository_model_load)
HANDLER(repository_unload, repository_model_unload)

/* HTTP says no with a status. */
static void server_ready(struct http_request *http)
{
    if (service_ready(http->service))
        start(http, &inference__server_ready_request__descriptor, oip_server_ready);
    else
        http_fail_unready(http);
}

static void get_openapi(struct http_request *http)
{
    static const uint8_t document[] =
#include "daemon/http/openapi.json.inc"
        ;
    http_reply(http, 200, "application/json", document, sizeof document - 1, NULL, NULL);
}

const struct http_route v2_routes[] = {
    {"POST", "/v2/models/*/infer", model_infer, ACCESS_RUN, .runs = true},
    {"POST", "/v2/models/*/versions/*/infer", model_infer, ACCESS_RUN, .runs = true},
    {"GET", "/v2", server_metadata, ACCESS_RUN},
    {"GET", "/v2/health/live", server_live, ACCESS_PROBE},
    {"GET", "/v2/health/ready", server_ready, ACCESS_PROBE},
    {"GET", "/v2/models/stats", model_statistics, ACCESS_RUN},
    {"GET", "/v2/models/*", model_metadata, ACCESS_RUN},
    {"GET", "/v2/models/*/ready", model_ready, ACCESS_RUN},
    {"GET", "/v2/models/*/config", model_config, ACCESS_RUN},
    {"GET", "/v2/models/*/stats", model_statistics, ACCESS_RUN},
    {"GET", "/v2/models/*/versions/*", model_metadata, ACCESS_RUN},
    {"GET", "/v2/models/*/versions/*/ready", model_ready, ACCESS_RUN},
    {"GET", "/v2/models/*/versions/*/config", model_config, ACCESS_RUN},
    {"GET", "/v2/models/*/versions/*/stats", model_statistics, ACCESS_RUN},
    {"POST", "/v2/repository/index", repository_index, ACCESS_RUN},
    {"POST", "/v2/repository/models/*/load", repository_load, ACCESS_MANAGE},
    {"POST", "/v2/repository/models/*/unload", repository_unload, ACCESS_MANAGE},
    {"GET", "/openapi.json", get_openapi, ACCESS_PUBLIC},
    {0},
};
