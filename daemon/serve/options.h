/* The options of `tosad serve`, from its flags, its configuration file and its environment. */
#pragma once

#include "net/access.h"
#include "service/service.h"

struct text_list {
    const char **items; /* ended by NULL; NULL while there is none */
    size_t count;
};

struct options {
    const char *config;
    const char *http, *grpc;
    struct service_config service;
    struct text_list models, hosts, origins;
    const char *token_file, *admin_token_file, *tls_cert, *tls_key;
    bool allow_anonymous, access_log;
    uint64_t max_body, max_connections, idle_timeout_ms, read_timeout_ms, drain_timeout_ms;
    int log_level;
    struct text_list owned; /* the strings to free */
};

enum options_outcome { OPTIONS_READY, OPTIONS_SHOWN /* the help or the version */, OPTIONS_WRONG };

/* Logs what is wrong. Free the options whatever the outcome. */
enum options_outcome options_read(struct options *options, int argc, char **argv);
void options_free(struct options *options);
