/* HTTP/1.1: libmicrohttpd, driven by the loop. */
#pragma once

#include "net/server.h"

/* Logs why, and returns NULL, if it cannot serve. */
void *http_start(const struct endpoint *endpoint);

/* Until serve.c calls net/server.h itself. */
#define http_drain(server, done, context) net_server_drain((void *)(server), done, context)
#define http_stop(server) net_server_stop((void *)(server))
