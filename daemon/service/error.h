/* The one error type that the service gives to every protocol. */
#pragma once

#include <tosa/tosa.h>

/* The numbers are HTTP's. */
enum service_status {
    SERVICE_BAD_REQUEST = 400,
    SERVICE_READ_ONLY = 403, /* the store cannot be changed */
    SERVICE_NOT_FOUND = 404,
    SERVICE_CONFLICT = 409,
    SERVICE_TOO_LARGE = 413,
    SERVICE_UNPROCESSABLE = 422,
    SERVICE_UNLOADED = 424, /* the model is not ready until it is loaded again */
    SERVICE_CANCELLED = 499,
    SERVICE_INTERNAL = 500,
    SERVICE_BUSY = 503, /* worth trying again shortly */
    SERVICE_DEADLINE = 504,
    SERVICE_STORE_FULL = 507,
    SERVICE_STATUSES = 600, /* a protocol numbers its own kinds from here */
};

struct service_error {
    int status;         /* a service_status, or any other status that a protocol needs */
    const char *code;   /* a literal in snake_case */
    char message[1024]; /* valid UTF-8, whatever the arguments held */
};

/* Each fills `error` in and returns false. No argument may point into `error`. */
__attribute__((format(printf, 4, 5))) bool service_fail(struct service_error *error, int status,
                                                        const char *code, const char *format, ...);
bool service_fail_tosa(struct service_error *error, const tosa_error *cause);
bool service_fail_no_memory(struct service_error *error);
