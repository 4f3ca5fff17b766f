/* Request ids and the access log, for every protocol. Both are for the loop's thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define REQUEST_ID_SIZE 129

/* Takes the client's X-Request-Id if it is short and plain, and otherwise makes an id. */
void request_id_choose(char id[REQUEST_ID_SIZE], const char *given);

struct access_record {
    const char *id, *protocol, *method, *path;
    const struct sockaddr *peer; /* or NULL */
    int status;                  /* HTTP's */
    size_t bytes_in, bytes_out;
    uint64_t started_ns; /* from uv_hrtime */
};

/* Writes one line of JSON to standard output. */
void access_record_write(const struct access_record *record);
