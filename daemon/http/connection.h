/* The server's own view of its connections and their requests. Routes see only request.h. */
#pragma once

#include <microhttpd.h>

#include "http/request.h"
#include "net/record.h"
#include "net/server.h"

#define HTTP_MAX_PATH 512
/* libmicrohttpd reads this much at a time, into a buffer twice as large that also holds the
 * headers. It clears that for each request, so a larger one favours large bodies at the cost of
 * small ones. */
#define HTTP_READ_SIZE (8 << 10)

enum http_phase {
    PHASE_IDLE,    /* between requests */
    PHASE_READING, /* from the request line to the end of the body */
    PHASE_WORKING, /* suspended until its route answers, or while a refusal is held back */
    PHASE_SENDING, /* answered */
};

/* The request in progress, which is all zero when it starts. */
struct http_exchange {
    struct http_request request;
    const char *method;    /* NULL until the headers are in */
    const char *authority; /* of an absolute URL, up to its path; or NULL */
    const struct http_route *route;
    uint64_t started_ns;
    uint64_t length;         /* of the body; MHD_SIZE_UNKNOWN if it comes in chunks */
    char *body;              /* what has arrived */
    size_t capacity;         /* of `body`, and reserved with the service */
    struct service_job *job; /* to cancel if the client leaves */
    bool answered;
    int status;
    const struct service_error *error; /* while it is being answered with one */
    struct MHD_Response *response;     /* NULL in an answered exchange closes the connection */
    size_t response_size, charged;
    size_t headers_size;
};

struct http_connection {
    struct http_exchange exchange;
    struct net_connection net;
    struct http_server *server;
    struct MHD_Connection *mhd;
    struct tls_identity *identity;
    int fd;
    enum http_phase phase;
    uint64_t deadline; /* of the phase, in the loop's time */
    uint64_t retry_at; /* when its last 503 said to come back */
    bool dropped;      /* its socket is shut down, so it is about to close */
    bool unread;       /* a request was refused before its body */
    /* The exchange's text, apart from it so that none need be cleared. */
    char id[REQUEST_ID_SIZE];
    char segments[HTTP_MAX_PATH + 1]; /* what the parameters point into */
    char headers[1024]; /* of the answer: a name and a value, each ended by NUL, ... */
};

struct http_server {
    struct net_server net; /* first, so that it converts */
    struct MHD_Daemon *mhd;
    uv_poll_t poll;
    uv_idle_t again;
    int hangups; /* an epoll set of the sockets, for the clients that have closed theirs */
    double refusing_until; /* when the 503s so far would be done, at their allowed rate */
};

static inline struct http_connection *connection_of(const struct http_request *request)
{
    return (struct http_connection *)request;
}

/* server.c */

/* Has libmicrohttpd run in the loop's next turn. */
void server_wake(struct http_server *server);

/* connection.c */

void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode event);
void connection_enter(struct http_connection *connection, enum http_phase phase);
/* Gives a body more time for the bytes that came. */
void connection_progress(struct http_connection *connection, size_t size);
/* While a route works. */
void connection_suspend(struct http_connection *connection);
void connection_resume(struct http_connection *connection);
/* Suspends a connection with a 503 to send, if it came back too soon in a flood of them. */
void connection_pace_refusal(struct http_connection *connection);
/* Ends the requests of clients that have left. */
void connections_notice_hangups(struct http_server *server);
/* Resumes all that wait with a refusal. */
void connections_release_refusals(struct http_server *server);

/* request.c: libmicrohttpd's callbacks, in the order of a request */

void *request_begin(void *server, const char *target, struct MHD_Connection *mhd);
enum MHD_Result request_continue(void *server, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **context);
void request_end(void *server, struct MHD_Connection *mhd, void **context,
                 enum MHD_RequestTerminationCode why);

/* route.c */

/* Finds the exchange's route and parameters and checks its access, or else answers it. */
void route_request(struct http_connection *connection);
