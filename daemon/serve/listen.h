/* Listening sockets: our own, or the ones that systemd passes. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

struct listener {
    const char *protocol; /* "http" or "grpc": its option, and its descriptor's name in systemd */
    int fd;               /* -1 if there is none */
    bool local;           /* only this machine can connect */
    bool made_file;       /* a Unix socket whose file is ours to remove */
    char address[sizeof "unix:" + sizeof(struct sockaddr_un)];
};

/* Whether the text has the form HOST:PORT, [IPv6]:PORT, :PORT (any host), PORT or unix:PATH. */
bool listen_is_address(const char *text);

/* These log why they fail. */
bool listen_inherit(struct listener listeners[], int count);
bool listen_open(struct listener *listener, const char *address);

/* Removes the socket's file, if it has one. Do so before closing it: after that, the file may
 * already be the next daemon's. */
void listen_unlink(struct listener *listener);
