#include "cli/client.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "cli/files.h"

enum { CONNECT_MS = 10000, BUSY_MS = 30000, FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000 };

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
        fail("--url needs libcurl: %s", dlerror());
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

struct reply client_call(struct client *client, const char *path, const char *type,
                         const void *body, size_t size)
{
    char *url = text_format("%s%s", client->base, path);
    char *header = text_format("Content-Type: %s", type ? type : "");
    struct curl_slist *headers = need(curl.slist_append(NULL, header));
    curl.easy_setopt(client->handle, CURLOPT_URL, url);
    curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, body);
    curl.easy_setopt(client->handle, CURLOPT_POST, (long)(type != NULL));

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

void print_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(stream, isalnum(*at) || strchr("_-.", *at) ? "%c" : "%%%02X", *at);
}
