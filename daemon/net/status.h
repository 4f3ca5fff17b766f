/* What each kind of failure is called on the wire. */
#pragma once

#include "service/error.h"

/* Kinds of service_error that only a transport finds. */
enum {
    NET_UNAUTHENTICATED = SERVICE_STATUSES,
    NET_FORBIDDEN,
    NET_WRONG_METHOD,
    NET_WRONG_TYPE,
    NET_TOO_SLOW,
    NET_UNIMPLEMENTED,
};

struct net_status {
    int http;
    const char *grpc; /* its number, as a trailer holds it */
};

/* `status` is that of a service_error. */
struct net_status net_status_of(int status);
