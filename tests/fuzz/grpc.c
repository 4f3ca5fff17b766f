/* Sends a connection's bytes to a real service. The first byte picks a method, and the rest is its
 * stream of messages; past the last method, the rest is the HTTP/2 frames themselves. */
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <nghttp2/nghttp2.h>

#include "grpc/connection.h"
#include "grpc/server.h"
#include "net/access.h"
#include "service/service.h"
#include "util/log.h"

#define MAX_FRAME 16384
#define INFERENCE "/inference.GRPCInferenceService/"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *const paths[] = {
    INFERENCE "ModelInfer",
    INFERENCE "ModelStreamInfer",
    INFERENCE "ModelReady",
    INFERENCE "ModelMetadata",
    INFERENCE "ModelConfig",
    INFERENCE "ModelStatistics",
    INFERENCE "RepositoryIndex",
    INFERENCE "RepositoryModelLoad",
    INFERENCE "RepositoryModelUnload",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
};

/* The model "m" returns an input of each kind of number, and a variable. */
#define COPY(from, to)                                                                             \
    "{op: IDENTITY, attribute_type: IdentityAttribute, attribute: {}, inputs: [\"" from "\"], "    \
    "outputs: [\"" to "\"]},"
#define PAIR(name, type, shape)                                                                    \
    "{name: \"" name "\", type: " type ", shape: " shape "},"                                      \
    "{name: \"" name name "\", type: " type ", shape: " shape "},"
// clang-format off
static const char graph[] =
    "{version: {_major: 1, _minor: 0, _patch: 0, _draft: false},"
    "regions: [{name: \"main\", blocks: [{name: \"main\", operators: ["
    COPY("a", "aa") COPY("b", "bb") COPY("c", "cc") COPY("d", "dd") COPY("v", "vv")
    "], tensors: ["
    PAIR("a", "INT8", "[1, 3]") PAIR("b", "BOOL", "[]") PAIR("c", "FP8E4M3", "[2]")
    PAIR("d", "INT48", "[1]")
    "{name: \"v\", type: FP16, shape: [1], data: [0, 0], variable: true, variable_name: \"v\"},"
    "{name: \"vv\", type: FP16, shape: [1]}],"
    "inputs: [\"a\", \"b\", \"c\", \"d\"], outputs: [\"aa\", \"bb\", \"cc\", \"dd\"]}]}]}";
// clang-format on

static char folder[] = "/tmp/tosad-fuzz-XXXXXX";
static struct net_server *server;

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

static void start_service(void)
{
    static char path[sizeof folder + 16], store[sizeof folder + 16];
    static const char *graphs[] = {path};
    static struct access_options open;
    if (!mkdtemp(folder) || atexit(remove_folder))
        abort();
    snprintf(path, sizeof path, "%s/m.json", folder);
    snprintf(store, sizeof store, "%s/store", folder);
    FILE *file = fopen(path, "w");
    if (!file || fputs(graph, file) < 0 || fclose(file))
        abort();

    log_set_level(LOG_ERR);
    struct service_config config = service_default_config();
    config.store = store;
    config.graphs = graphs;
    config.n_graphs = config.workers = 1;
    config.memory = config.store_quota = 16 << 20;
    config.timeout_ms = config.session_idle_ms = 1000;
    struct service_error error;
    int idle[2]; /* in place of a listening socket */
    if (pipe(idle))
        abort();
    struct endpoint endpoint = {
        .fd = idle[0],
        .loop = uv_default_loop(),
        .service = service_new(uv_default_loop(), &config, &error),
        .access = access_new(&open),
        .max_body = 1 << 20,
        .idle_timeout_ms = 60000,
        .read_timeout_ms = 60000,
    };
    if (!endpoint.service) {
        log_line(LOG_ERR, "%s", error.message);
        abort();
    }
    if (!(server = grpc_start(&endpoint)))
        abort();
}

static void put_frame(FILE *out, int type, int flags, int stream, const void *payload, size_t size)
{
    uint8_t head[] = {0, size >> 8, size, type, flags, 0, 0, 0, stream};
    fwrite(head, 1, sizeof head, out);
    fwrite(payload, 1, size, out);
}

/* HPACK's plainest form: no table, and each length in one byte. */
static char *put_header(char *out, const char *name, const char *value)
{
    return out + sprintf(out, "%c%c%s%c%s", 0, (int)strlen(name), name, (int)strlen(value), value);
}

static void put_call(FILE *out, const char *path, const uint8_t *bytes, size_t size)
{
    char block[256], *end = put_header(block, ":method", "POST");
    end = put_header(put_header(end, ":scheme", "http"), ":authority", "localhost");
    end = put_header(put_header(end, ":path", path), "content-type", "application/grpc");
    end = put_header(end, "grpc-encoding", "gzip");
    put_frame(out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, block, end - block);
    put_frame(out, NGHTTP2_DATA, 0, 1, bytes, size / 2);
    put_frame(out, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 1, bytes + size / 2, size - size / 2);
}

static void send_input(int fd, const uint8_t *bytes, size_t size)
{
    FILE *out = fdopen(dup(fd), "w");
    if (!out)
        abort();
    fputs(NGHTTP2_CLIENT_MAGIC, out);
    put_frame(out, NGHTTP2_SETTINGS, 0, 0, "", 0);
    if (bytes[0] < sizeof paths / sizeof *paths)
        put_call(out, paths[bytes[0]], bytes + 1, size - 1);
    else
        fwrite(bytes + 1, 1, size - 1, out);
    fclose(out);
}

static void finish_jobs(void)
{
    for (uv_run(uv_default_loop(), UV_RUN_NOWAIT);; uv_run(uv_default_loop(), UV_RUN_ONCE)) {
        grpc_connections_flush((struct grpc_server *)server);
        if (!service_jobs(server->endpoint.service))
            return;
    }
}

/* With no connection left, no body may count in the service's memory. Asking is slow, but what is
 * lost stays lost. */
static void check_accounts(void)
{
    static unsigned inputs;
    if (inputs++ % 64)
        return;
    char *text = NULL;
    FILE *out = open_memstream(&text, &(size_t){0});
    if (out)
        service_write_metrics(server->endpoint.service, out);
    if (!out || fclose(out) || !strstr(text, "tosad_memory_bytes{use=\"bodies\"} 0\n"))
        abort();
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!server)
        start_service();
    int pair[2];
    if (size == 0 || size > MAX_FRAME || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair))
        return 0;
    send_input(pair[0], bytes, size);
    grpc_connection_accept(server, pair[1], &(struct sockaddr_storage){.ss_family = AF_UNIX}, 0);
    if (bytes[0] == UINT8_MAX) /* the client leaves while its calls are at work */
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    else
        finish_jobs();
    while (!list_empty(&server->connections)) {
        struct net_connection *first =
            CONTAINER_OF(server->connections.next, struct net_connection, link);
        first->type->check(first);
        if (server->connections.next == &first->link)
            first->type->close(first);
    }
    close(pair[0]);
    finish_jobs();
    check_accounts();
    return 0;
}
