#include "grpc/server.h"

#include "grpc/connection.h"

static void on_flush(uv_prepare_t *flusher)
{
    grpc_connections_flush(flusher->data);
}

static void stop(struct net_server *net)
{
    struct grpc_server *server = (struct grpc_server *)net;
    grpc_connections_flush(server); /* the refusals of what the service dropped */
    net_server_close_handle(net, &server->flusher);
}

void *grpc_start(const struct endpoint *endpoint)
{
    static const struct net_transport transport = {"gRPC", SERVICE_GRPC, grpc_connection_accept,
                                                   .stop = stop};
    struct grpc_server *server =
        (struct grpc_server *)net_server_new(sizeof *server, &transport, endpoint);
    if (!server)
        return NULL;
    list_init(&server->woken);
    uv_prepare_init(endpoint->loop, &server->flusher);
    server->flusher.data = server;
    uv_prepare_start(&server->flusher, on_flush);
    return &server->net;
}
