/* The server's own view of its connections and their requests. Routes see only request.h. */
#pragma once

#include <sys/queue.h>

#include <microhttpd.h>

#include "http/request.h"
#include "net/record.h"

#define HTTP_MAX_PATH 512
#define HTTP_TICK_MS 100 /* between two looks at the deadlines */
/* libmicrohttpd reads this much at a time, into a buffer twice as large that also holds the
 * headers. It clears that for each request, so a larger one favours large bodies at the cost of
 * small ones. */
#define HTTP_READ_SIZE (8 << 10)

enum phase {
    PHASE_IDLE,      /* between requests */
    PHASE_READING,   /* from the request line to the end of the body */
    PHASE_WORKING,   /* suspended until its route answers, or while a refusal is held back */
    PHASE_SENDING,   /* answered */
    PHASE_LINGERING, /* done with, but a refused body may still be arriving */
};

/* The request in progress, which is all zero when it starts. */
struct exchange {
    struct http_request request;
    const char *method; /* NULL until the headers are in */
    const struct http_route *route;
    uint64_t started_ns;
    uint64_t length;         /* of the body; MHD_SIZE_UNKNOWN if it comes in chunks */
    char *body;              /* what has arrived */
    size_t capacity;         /* of `body`, and reserved with the service */
    struct service_job *job; /* to cancel if the client leaves */
    bool answered;
    int status;
    struct MHD_Response *response; /* NULL in an answered exchange closes the connection */
    size_t response_size, charged;
    size_t headers_size;
};

struct connection {
    struct exchange exchange;
    struct http_server *server;
    struct MHD_Connection *mhd;
    struct tls_identity *identity;
    int fd;
    enum phase phase;
    uint64_t deadline; /* of the phase, in the loop's time */
    uint64_t retry_at; /* when its last 503 said to come back */
    bool dropped;      /* its socket is shut down, so it is about to close */
    bool unread;       /* a request was refused before its body */
    uv_poll_t linger;
    TAILQ_ENTRY(connection) link;
    /* The exchange's text, apart from it so that none need be cleared. */
    char id[REQUEST_ID_SIZE];
    char segments[HTTP_MAX_PATH + 1]; /* what the parameters point into */
    char headers[1024]; /* of the answer: a name and a value, each ended by NUL, ... */
};

struct http_server {
    struct endpoint endpoint;
    struct MHD_Daemon *mhd;
    uv_poll_t poll;
    uv_idle_t again;
    uv_timer_t tick;
    int open_handles;
    TAILQ_HEAD(, connection) connections; /* the one that has been quiet the longest is first */
    size_t n_kept;                        /* connections that are not dropped */
    size_t n_in[PHASE_LINGERING + 1];     /* connections by phase */
    double refusing_until; /* when the 503s so far would be done, at their allowed rate */
    bool draining, stopping;
    uint64_t grace_end; /* of a drain: requests that begin later are refused */
    void (*drained)(void *context);
    void *drained_context;
};

static inline struct connection *connection_of(const struct http_request *request)
{
    return (struct connection *)request;
}

/* server.c */

/* Has libmicrohttpd run in the loop's next turn. */
void server_wake(struct http_server *server);
/* Keeps the deadlines watched for as long as there are connections. */
void server_watch(struct http_server *server);

/* connection.c */

void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode event);
void connection_enter(struct connection *connection, enum phase phase);
/* Gives a body more time for the bytes that came. */
void connection_progress(struct connection *connection, size_t size);
/* While a route works. */
void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);
/* Suspends a connection with a 503 to send, if it came back too soon in a flood of them. */
void connection_pace_refusal(struct connection *connection);
/* Drops the connections that are late, and cancels the work of clients that have left. */
void connections_sweep(struct http_server *server);

/* request.c: libmicrohttpd's callbacks, in the order of a request */

void *request_begin(void *server, const char *target, struct MHD_Connection *mhd);
enum MHD_Result request_continue(void *server, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **context);
void request_end(void *server, struct MHD_Connection *mhd, void **context,
                 enum MHD_RequestTerminationCode why);

/* route.c */

/* Finds the exchange's route and parameters and checks its access, or else answers it. */
void route_request(struct connection *connection);
