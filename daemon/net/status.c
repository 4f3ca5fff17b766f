#include "net/status.h"

struct net_status net_status_of(int status)
{
    static const struct net_status table[] = {
        [SERVICE_BAD_REQUEST] = {400, "3"},   /* INVALID_ARGUMENT */
        [NET_UNAUTHENTICATED] = {401, "16"},  /* UNAUTHENTICATED */
        [NET_FORBIDDEN] = {403, "7"},         /* PERMISSION_DENIED */
        [SERVICE_READ_ONLY] = {403, "7"},     /* PERMISSION_DENIED */
        [SERVICE_NOT_FOUND] = {404, "5"},     /* NOT_FOUND */
        [NET_WRONG_METHOD] = {405, "13"},     /* INTERNAL */
        [NET_TOO_SLOW] = {408, "4"},          /* DEADLINE_EXCEEDED */
        [SERVICE_CONFLICT] = {409, "9"},      /* FAILED_PRECONDITION */
        [SERVICE_UNLOADED] = {409, "9"},      /* FAILED_PRECONDITION */
        [SERVICE_TOO_LARGE] = {413, "8"},     /* RESOURCE_EXHAUSTED */
        [NET_WRONG_TYPE] = {415, "13"},       /* INTERNAL */
        [SERVICE_UNPROCESSABLE] = {422, "3"}, /* INVALID_ARGUMENT */
        [SERVICE_CANCELLED] = {499, "1"},     /* CANCELLED */
        [SERVICE_INTERNAL] = {500, "13"},     /* INTERNAL */
        [NET_UNIMPLEMENTED] = {501, "12"},    /* UNIMPLEMENTED */
        [SERVICE_BUSY] = {503, "14"},         /* UNAVAILABLE */
        [SERVICE_DEADLINE] = {504, "4"},      /* DEADLINE_EXCEEDED */
        [SERVICE_STORE_FULL] = {507, "8"},    /* RESOURCE_EXHAUSTED */
    };
    return table[table[status].http ? status : SERVICE_INTERNAL];
}
