/* Lets the program link until daemon/grpc and the /v2 routes are in; it goes when they come. */
#include "grpc/server.h"
#include "http/request.h"

const struct http_route v2_routes[] = {{0}};

struct grpc_server *grpc_start(const struct endpoint *endpoint)
{
    return (struct grpc_server *)endpoint->loop;
}

void grpc_drain(struct grpc_server *server, void (*done)(void *context), void *context)
{
    (void)server;
    done(context);
}

void grpc_stop(struct grpc_server *server)
{
    (void)server;
}
