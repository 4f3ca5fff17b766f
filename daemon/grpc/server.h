/* gRPC: nghttp2, driven by the loop. net/endpoint.h has the contract of these calls. */
#pragma once

#include "net/endpoint.h"

struct grpc_server;

struct grpc_server *grpc_start(const struct endpoint *endpoint);
void grpc_drain(struct grpc_server *server, void (*done)(void *context), void *context);
void grpc_stop(struct grpc_server *server);
