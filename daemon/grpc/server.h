/* gRPC: nghttp2, driven by the loop. */
#pragma once

#include "net/server.h"

/* Logs why, and returns NULL, if it cannot serve. */
void *grpc_start(const struct endpoint *endpoint);

/* Until serve.c calls net/server.h itself. */
#define grpc_drain(server, done, context) net_server_drain((void *)(server), done, context)
#define grpc_stop(server) net_server_stop((void *)(server))
