#include "cli/runner/client.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "cli/files/files.h"
#include "service/file.h"

enum { CONNECT_MS = 10000, BUSY_MS = 30000, FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000 };

enum { TOKEN_FILE = 0x400, CA_FILE };

static const struct argp_option argp_options[] = {
    {"token-file", TOKEN_FILE, "FILE", 0, "send the bearer token in FILE (default: $TOSAD_TOKEN)",
     0},
    {"ca-file", CA_FILE, "FILE", 0, "trust the certificates in FILE for an https URL", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct client_options *options = state->input;
    if (key != TOKEN_FILE && key != CA_FILE)
        return ARGP_ERR_UNKNOWN;
    *(key == TOKEN_FILE ? &options->token_file : &options->ca_file) = value;
    return 0;
}

const struct argp client_argp = {.options = argp_options, .parser = parse_option};

/* libcurl is loaded on first use. Linking it would cost every daemon 18 more libraries and 3 MB. */
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
} curl;

static void load_curl(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!library)
        fail("a call to a daemon needs libcurl: %s", dlerror());
#define LOAD(name) curl.name = need(dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(LOAD)
}

struct client {
    CURL *handle;
    const char *url; /* as it was given */
    char *base;
    char error[CURL_ERROR_SIZE];
};

static void set_token(CURL *handle, const char *path)
{
    const char *from_environment = getenv("TOSAD_TOKEN");
    char *text =
        path ? text_read(path, NULL) : text_format("%s", from_environment ? from_environment : "");
    char *token = strtok_r(text, " \t\r\n", &(char *){NULL});
    if (token) {
        curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, token);
    }
    free(text);
}

struct client *client_new(const struct client_options *options)
{
    if (!curl.easy_init)
        load_curl();
    struct client *client = allocate(1, sizeof *client);
    CURL *handle = client->handle = need(curl.easy_init());
    const char *url = client->url = options->url;
    if (strncmp(url, "unix:", strlen("unix:")) == 0) {
        curl.easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, url + strlen("unix:"));
        url = "http://localhost";
    }
    size_t length = strlen(url);
    client->base = need(strndup(url, length - (length && url[length - 1] == '/')));
    if (options->ca_file)
        curl.easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->error);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    set_token(handle, options->token_file);
    return client;
}

void client_free(struct client *client)
{
    curl.easy_cleanup(client->handle);
    free(client->base);
    free(client);
}

static struct reply perform(struct client *client)
{
    struct reply reply = {0};
    FILE *stream = need(open_memstream(&reply.body, &reply.size));
    curl.easy_setopt(client->handle, CURLOPT_WRITEDATA, stream);
    CURLcode code = curl.easy_perform(client->handle);
    if (code != CURLE_OK)
        fail("%s: %s", client->url, *client->error ? client->error : curl.easy_strerror(code));
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply.status);
    fclose(stream);
    need(reply.body);
    return reply;
}

struct reply client_call(struct client *client, struct request request)
{
    char *url = text_format("%s%s", client->base, request.path);
    char *header = text_format("Content-Type: %s", request.type ? request.type : "");
    struct curl_slist *headers = need(curl.slist_append(NULL, header));
    curl.easy_setopt(client->handle, CURLOPT_URL, url);
    curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request.size);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, request.body);
    curl.easy_setopt(client->handle, CURLOPT_POST, (long)(request.type != NULL));
    curl.easy_setopt(client->handle, CURLOPT_CUSTOMREQUEST, request.method);

    struct reply reply = perform(client);
    double start = now_ms();
    for (unsigned pause = FIRST_PAUSE_MS; reply.status == 503 && now_ms() - start < BUSY_MS;) {
        free(reply.body);
        uv_sleep(pause);
        pause *= pause < LONGEST_PAUSE_MS ? 2 : 1;
        reply = perform(client);
    }
    curl.slist_free_all(headers);
    free(header);
    free(url);
    return reply;
}

/* Fills in the error unless the request succeeded. */
static bool succeeded(const struct reply *reply, tosa_error *error)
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
    return false;
}

void reply_check(const struct reply *reply, const char *place)
{
    tosa_error error;
    if (!succeeded(reply, &error))
        fail_with(place, &error);
}

void fail_reply(const struct client *client)
{
    fail("%s: the answer is not a tosad's", client->url);
}

json_t *reply_to_json(const struct client *client, struct reply reply, const char *place)
{
    reply_check(&reply, place);
    json_t *json = reply.size ? json_loadb(reply.body, reply.size, 0, NULL) : json_null();
    if (!json)
        fail_reply(client);
    free(reply.body);
    return json;
}

/* Asking first spares the upload, and the right to make one. */
json_t *client_upload(struct client *client, const char *path)
{
    struct contents file = contents_read(path);
    char id[SERVICE_ID_LENGTH + 1];
    file_hash(file.bytes, file.size, NULL, id);
    char *by_id = path_with("/models/", id, "");
    struct reply reply = client_call(client, (struct request){"GET", by_id});
    if (reply.status == 404) {
        free(reply.body);
        reply = client_call(client, (struct request){"POST", "/models", "application/octet-stream",
                                                     file.bytes, file.size});
    }
    free(by_id);
    contents_free(&file);
    tosa_error error;
    if (!succeeded(&reply, &error))
        fail_graph(path, &error);
    return reply_to_json(client, reply, path);
}

char *path_with(const char *before, const char *text, const char *after)
{
    char *escaped = allocate(3 * strlen(text) + 1, 1), *out = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        out += sprintf(out, isalnum(*at) || strchr("_-.", *at) ? "%c" : "%%%02X", *at);
    char *path = text_format("%s%s%s", before, escaped, after);
    free(escaped);
    return path;
}
