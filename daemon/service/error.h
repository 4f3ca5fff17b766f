/* The one error type that the service gives to every protocol. */
#pragma once

#include <tosa/tosa.h>

/* The kinds of error. Each protocol has its own way to say them. */
enum service_status {
    SERVICE_BAD_REQUEST = 1, /* 0 is no error */
    SERVICE_READ_ONLY,       /* the store cannot be changed */
    SERVICE_NOT_FOUND,
    SERVICE_CONFLICT,
    SERVICE_TOO_LARGE,
    SERVICE_UNPROCESSABLE,
    SERVICE_UNLOADED, /* the model is not ready until it is loaded again */
    SERVICE_CANCELLED,
    SERVICE_INTERNAL,
    SERVICE_BUSY, /* worth trying again shortly */
    SERVICE_DEADLINE,
    SERVICE_STORE_FULL,
    SERVICE_STATUSES, /* a protocol numbers its own kinds from here */
};

struct service_error {
    int status;         /* a service_status, or one of a protocol's own */
    const char *code;   /* a literal in snake_case */
    char message[1024]; /* valid UTF-8, whatever the arguments held */
};

/* Each fills `error` in and returns false. No argument may point into `error`. */
__attribute__((format(printf, 4, 5))) bool service_fail(struct service_error *error, int status,
                                                        const char *code, const char *format, ...);
bool service_fail_tosa(struct service_error *error, const tosa_error *cause);
bool service_fail_no_memory(struct service_error *error);
