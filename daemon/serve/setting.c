#include "serve/setting.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "serve/listen.h"
#include "serve/value.h"
#include "util/log.h"

#define AT(field) .offset = offsetof(struct options, field)
#define DAY_MS (24 * 3600 * 1000)

const struct setting settings[] = {
    {"config", "FILE", TEXT, AT(config), "read options from this file (" CONFIG_FILE ")"},
    {"model", "GRAPH", LIST, AT(models), "serve a [NAME=]GRAPH or FOLDER, as an argument does"},
    {"http", "ADDR", ADDRESS, AT(http), "HOST:PORT or unix:PATH; port 0 picks one"},
    {"grpc", "ADDR", ADDRESS, AT(grpc), "the same, or off"},
    {"store", "DIR", TEXT, AT(service.store), "where uploads and names are kept"},
    {"workers", "N", NUMBER, AT(service.workers), "threads that compute (the CPUs allowed)", 1,
     1000},
    {"memory", "SIZE", SIZE, AT(service.memory),
     "for models, arenas and bodies (half of all allowed)", 1 << 20, 0},
    {"isa", "LEVEL", ISA, AT(service.isa), "highest level of kernels: portable, avx2, ..."},
    {"inline-us", "N", NUMBER, AT(service.inline_us),
     "runs this quick skip the workers; 0 for none", 0, 0},
    {"token-file", "FILE", TEXT, AT(token_file), "bearer tokens that may run models"},
    {"admin-token-file", "FILE", TEXT, AT(admin_token_file),
     "bearer tokens that may also change them"},
    {"allow-anonymous", NULL, SWITCH, AT(allow_anonymous),
     "listen beyond loopback without a token"},
    {"allow-host", "NAME", LIST, AT(hosts), "accept this Host, such as a proxy's name"},
    {"allow-origin", "URL", ORIGINS, AT(origins), "accept requests from this site's pages"},
    {"tls-cert", "FILE", TEXT, AT(tls_cert), "serve TLS with this PEM certificate chain"},
    {"tls-key", "FILE", TEXT, AT(tls_key), "its private key"},
    {"max-body", "SIZE", SIZE, AT(max_body), "largest request", 1, 0},
    {"max-pixels", "N", NUMBER, AT(service.max_pixels), "largest picture in a run", 1, 0},
    {"max-connections", "N", NUMBER, AT(max_connections), "for each protocol", 1, 1000000},
    {"max-sessions", "N", NUMBER, AT(service.max_sessions), "sessions at one time", 0, 0},
    {"queue", "N", NUMBER, AT(service.queue), "requests that may wait for one model", 0, 0},
    {"store-quota", "SIZE", SIZE, AT(service.store_quota), "for the graphs and cards in the store",
     0, 0},
    {"timeout", "TIME", TIME, AT(service.timeout_ms), "to wait, compile and compute; 0 for none", 0,
     0},
    {"session-idle", "TIME", TIME, AT(service.session_idle_ms), "an unused session ends after this",
     1, 0},
    {"idle-timeout", "TIME", TIME, AT(idle_timeout_ms), "an unused connection closes after this", 1,
     DAY_MS},
    {"read-timeout", "TIME", TIME, AT(read_timeout_ms), "for headers, or a pause in a body", 1,
     DAY_MS},
    {"drain-timeout", "TIME", TIME, AT(drain_timeout_ms), "for requests to finish after SIGTERM", 0,
     0},
    {"access-log", NULL, SWITCH, AT(access_log), "a line of JSON per request on standard output"},
    {"log-level", "LEVEL", LEVEL, AT(log_level), "error, warning, info or debug (info)"},
};

_Static_assert(sizeof settings / sizeof *settings == N_SETTINGS, "count the settings again");

static const struct unit *units_of(enum kind kind)
{
    return kind == SIZE ? size_units : kind == TIME ? time_units : plain_units;
}

/* Strings */

static void *or_exit(void *allocation)
{
    if (!allocation) {
        log_line(LOG_ERR, "out of memory");
        exit(1);
    }
    return allocation;
}

void text_list_append(struct text_list *list, const char *text)
{
    list->items = or_exit(reallocarray(list->items, list->count + 2, sizeof *list->items));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

char *options_keep(struct options *options, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    text_list_append(&options->owned, or_exit(length < 0 ? NULL : text));
    return text;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->owned.count; i++)
        free((char *)options->owned.items[i]);
    free(options->owned.items);
    free(options->models.items);
    free(options->hosts.items);
    free(options->origins.items);
}

/* Values. Each function returns NULL, or what it wanted instead. */

static const char *set_quantity(struct options *options, const struct setting *setting,
                                const char *text, uint64_t *field)
{
    const char *unit = setting->kind == SIZE ? " bytes" : setting->kind == TIME ? " ms" : "";
    if (!value_read_quantity(text, units_of(setting->kind), field))
        return setting->kind == SIZE   ? "a size such as 512M or 2G"
               : setting->kind == TIME ? "a time such as 500ms, 30s or 5m"
                                       : "a whole number";
    if (*field < setting->least)
        return options_keep(options, "at least %" PRIu64 "%s", setting->least, unit);
    if (setting->most && *field > setting->most)
        return options_keep(options, "at most %" PRIu64 "%s", setting->most, unit);
    return NULL;
}

/* A browser sends an origin without the path that people copy along with it. */
static const char *add_origin(struct text_list *origins, char *url)
{
    char *host = strstr(url, "://");
    if (!host && strcmp(url, "*") != 0)
        return "a URL such as https://example.org";
    if (host)
        *strchrnul(host + 3, '/') = '\0';
    text_list_append(origins, url);
    return NULL;
}

const char *setting_apply(struct options *options, const struct setting *setting, const char *value)
{
    void *field = (char *)options + setting->offset;
    char *text = options_keep(options, "%s", value);
    switch (setting->kind) {
    case SWITCH:
        return value_read_switch(text, field) ? NULL : "yes or no";
    case LEVEL:
        return value_read_level(text, field) ? NULL : "error, warning, info or debug";
    case ORIGINS:
        return add_origin(field, text);
    case LIST:
        text_list_append(field, text);
        return *text ? NULL : "a value";
    case ADDRESS:
        *(const char **)field = text;
        return listen_is_address(text) || (field == &options->grpc && !strcmp(text, "off"))
                   ? NULL
                   : "HOST:PORT or unix:PATH";
    case ISA:
        *(const char **)field = text;
        return tosa_isa_resolve(text) ? NULL : "a level such as portable, avx2, avx512 or neon";
    case TEXT:
        *(const char **)field = text;
        return *text ? NULL : "a path";
    default:
        return set_quantity(options, setting, text, field);
    }
}

void setting_print(const struct options *defaults, const struct setting *setting)
{
    const void *field = (const char *)defaults + setting->offset;
    int width = printf("  --%s %s", setting->name, setting->argument ? setting->argument : "");
    printf("%*s%s", 27 - width, "", setting->help);
    if (setting->kind >= NUMBER && !strchr(setting->help, '(')) {
        fputs(" (", stdout);
        value_print_quantity(stdout, units_of(setting->kind), *(const uint64_t *)field);
        putchar(')');
    } else if (setting->kind == ADDRESS) {
        printf(" (%s)", *(const char *const *)field);
    }
    putchar('\n');
}
