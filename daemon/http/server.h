/* HTTP/1.1: libmicrohttpd, driven by the loop. net/endpoint.h has the contract of these calls. */
#pragma once

#include "net/endpoint.h"

struct http_server;

struct http_server *http_start(const struct endpoint *endpoint);
void http_drain(struct http_server *server, void (*done)(void *context), void *context);
void http_stop(struct http_server *server);
