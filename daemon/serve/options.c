#include "serve/options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ini.h>

#include "net/text_file.h"
#include "serve/listen.h"
#include "serve/value.h"
#include "service/log.h"

enum kind { TEXT, ADDRESS, ISA, LIST, ORIGINS, SWITCH, LEVEL, NUMBER, SIZE, TIME };

struct setting {
    const char *name, *argument;
    enum kind kind;
    size_t offset;
    const char *help;     /* it may end with the default, in parentheses */
    uint64_t least, most; /* of a quantity; 0 for no upper limit */
};

#define AT(field) .offset = offsetof(struct options, field)
#define DAY_MS (24 * 3600 * 1000)

/* Each row is a flag, a line of --help and a key of the configuration file. */
static const struct setting settings[] = {
    {"config", "FILE", TEXT, AT(config), "read options from this file (" CONFIG_FILE ")"},
    {"model", "GRAPH", LIST, AT(models), "serve a [NAME=]GRAPH or FOLDER, as an argument does"},
    {"http", "ADDR", ADDRESS, AT(http), "HOST:PORT or unix:PATH; port 0 picks one"},
    {"grpc", "ADDR", ADDRESS, AT(grpc), "the same, or off"},
    {"store", "DIR", TEXT, AT(service.store), "where uploads and names are kept"},
    {"workers", "N", NUMBER, AT(service.workers), "threads that compute (the CPUs allowed)", 1,
     1000},
    {"memory", "SIZE", SIZE, AT(service.memory),
     "for plans, arenas and bodies (half of all allowed)", 1 << 20, 0},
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
    {"max-connections", "N", NUMBER, AT(max_connections), "for each protocol", 1, 1000000},
    {"max-sessions", "N", NUMBER, AT(service.max_sessions), "sessions at one time", 0, 0},
    {"queue", "N", NUMBER, AT(service.queue), "requests that may wait for one model", 0, 0},
    {"store-quota", "SIZE", SIZE, AT(service.store_quota), "for the graphs in the store", 0, 0},
    {"timeout", "TIME", TIME, AT(service.timeout_ms), "for a run to wait and compute; 0 for none",
     0, 0},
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

enum { N_SETTINGS = sizeof settings / sizeof *settings, HELP = N_SETTINGS, VERSION };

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

static void append(struct text_list *list, const char *text)
{
    list->items = or_exit(reallocarray(list->items, list->count + 2, sizeof *list->items));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

/* A string that lasts as long as the options. */
__attribute__((format(printf, 2, 3))) static char *keep(struct options *options, const char *format,
                                                        ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    append(&options->owned, or_exit(length < 0 ? NULL : text));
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
        return keep(options, "at least %" PRIu64 "%s", setting->least, unit);
    if (setting->most && *field > setting->most)
        return keep(options, "at most %" PRIu64 "%s", setting->most, unit);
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
    append(origins, url);
    return NULL;
}

static const char *set(struct options *options, const struct setting *setting, const char *value)
{
    void *field = (char *)options + setting->offset;
    char *text = keep(options, "%s", value);
    switch (setting->kind) {
    case SWITCH:
        return value_read_switch(text, field) ? NULL : "yes or no";
    case LEVEL:
        return value_read_level(text, field) ? NULL : "error, warning, info or debug";
    case ORIGINS:
        return add_origin(field, text);
    case LIST:
        append(field, text);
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

/* The configuration file */

struct config {
    struct options *options;
    struct text_file file;
    int set_at[N_SETTINGS]; /* the line */
    bool failed;
};

__attribute__((format(printf, 2, 3))) static bool complain(struct config *config,
                                                           const char *format, ...)
{
    char sentence[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    log_line(LOG_ERR, "%s, line %d: %s", config->file.path, config->file.line, sentence);
    config->failed = true;
    return false;
}

/* Without its indent, inih does not take a line for the rest of the one before. */
static char *next_line(char *out, int size, void *context)
{
    struct config *config = context;
    const char *line = config->failed ? NULL : text_file_next(&config->file);
    if (line && snprintf(out, size, "%s", *line == '#' || *line == ';' ? "" : line) >= size)
        complain(config, "a line holds up to %d bytes", size - 1);
    return line && !config->failed ? out : NULL;
}

/* Removes quotes and a trailing comment. NULL if the quotes do not enclose the value. */
static char *bare_value(char *value)
{
    char *end = value;
    if (*value == '"' || *value == '\'') {
        end = strchr(value + 1, *value);
        if (!end || !strchr("#", end[1 + strspn(end + 1, " \t")]))
            return NULL;
        value++;
    } else if (*value != '#') {
        while (*end && !(strchr(" \t", *end) && end[strspn(end, " \t")] == '#'))
            end++;
    }
    *end = '\0';
    return value;
}

/* Takes "--max-body" and "MAX_BODY" too. */
static const struct setting *find_setting(struct options *options, const char *key)
{
    char *name = keep(options, "%s", key + strspn(key, "-"));
    for (char *underscore; (underscore = strchr(name, '_'));)
        *underscore = '-';
    for (const struct setting *setting = settings + 1; setting < settings + N_SETTINGS; setting++)
        if (!strcasecmp(name, setting->name))
            return setting;
    return NULL;
}

static int read_entry(void *context, const char *section, const char *key, const char *written)
{
    struct config *config = context;
    const struct setting *setting = find_setting(config->options, key);
    const char *value = bare_value(keep(config->options, "%s", written));
    if (*section && strcasecmp(section, "serve") != 0 && strcasecmp(section, "tosad") != 0)
        return complain(config, "this is in the section [%s], but options need none", section);
    if (!setting)
        return complain(config, "there is no option '%s'; tosad serve --help lists them", key);
    if (!value)
        return complain(config, "the quotes must enclose the whole value of %s", key);
    int *set_at = &config->set_at[setting - settings];
    if (*set_at && setting->kind != LIST && setting->kind != ORIGINS)
        return complain(config, "%s is already set on line %d", key, *set_at);
    *set_at = config->file.line;
    const char *wanted = set(config->options, setting, value);
    return !wanted || complain(config, "%s needs %s, not '%s'", key, wanted, value);
}

static bool read_config(struct options *options, const char *path)
{
    struct config config = {.options = options};
    if (!text_file_open(&config.file, path))
        return false;
    int line = ini_parse_stream(next_line, &config, read_entry, &config);
    if (line != 0 && (!config.failed || line != config.file.line)) {
        config.file.line = line;
        complain(&config, "expected OPTION = VALUE, or a comment that starts with #");
    }
    text_file_close(&config.file);
    return !config.failed;
}

/* Flags */

static void print_setting(const struct options *options, const struct setting *setting)
{
    const void *field = (const char *)options + setting->offset;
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

static void print_help(const struct options *defaults)
{
    puts(
        "Usage: tosad serve [OPTION]... [[NAME=]GRAPH | FOLDER]...\n"
        "Serve TOSA graphs over HTTP and gRPC: those given here, under NAME or their file's stem,\n"
        "and those that clients upload.\n\nOptions:");
    for (size_t i = 0; i < N_SETTINGS; i++)
        print_setting(defaults, &settings[i]);
    puts(
        "  --help                   show this help\n"
        "  --version                show the version\n\n"
        "A SIZE is like 512M or 2G, and a TIME like 500ms, 30s or 5m. In the file, an option is a\n"
        "line such as 'memory = 2G'; flags win over it. SIGHUP rereads tokens, certificates and\n"
        "the served graphs. SIGTERM finishes the requests in flight, then exits.");
}

/* The next flag's index in `settings`, HELP, VERSION, '?' or ':' for a mistake, or -1 at the end.
 */
static int next_flag(int argc, char **argv)
{
    struct option flags[N_SETTINGS + 3] = {
        [HELP] = {"help", no_argument, NULL, HELP},
        [VERSION] = {"version", no_argument, NULL, VERSION},
    };
    for (int i = 0; i < N_SETTINGS; i++)
        flags[i] =
            (struct option){settings[i].name,
                            settings[i].argument ? required_argument : optional_argument, NULL, i};
    int flag = getopt_long(argc, argv, ":hV", flags, NULL);
    return flag == 'h' ? HELP : flag == 'V' ? VERSION : flag;
}

/* The first pass finds --help, --config and mistakes; the file is read before the second. */
static enum options_outcome scan_flags(struct options *options, int argc, char **argv)
{
    optind = 0;
    for (int flag; (flag = next_flag(argc, argv)) != -1;) {
        if (flag == HELP) {
            print_help(options);
            return OPTIONS_SHOWN;
        }
        if (flag == VERSION) {
            printf("tosad %s\n", tosa_version());
            return OPTIONS_SHOWN;
        }
        if (flag == '?' || flag == ':') {
            log_line(LOG_ERR, "%s %s; see tosad serve --help", argv[optind - 1],
                     flag == ':' ? "needs a value" : "is not an option");
            return OPTIONS_WRONG;
        }
        if (settings[flag].offset == offsetof(struct options, config))
            options->config = optarg;
    }
    return OPTIONS_READY;
}

static bool read_flags(struct options *options, int argc, char **argv)
{
    optind = 0;
    for (int flag; (flag = next_flag(argc, argv)) != -1;) {
        const char *wanted = set(options, &settings[flag], optarg ? optarg : "yes");
        if (wanted) {
            log_line(LOG_ERR, "--%s needs %s, not '%s'", settings[flag].name, wanted, optarg);
            return false;
        }
    }
    while (optind < argc)
        append(&options->models, argv[optind++]);
    return true;
}

/* The environment */

static const char *default_store(struct options *options)
{
    const char *state = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (state && *state)
        return keep(options, "%.*s", (int)strcspn(state, ":"), state);
    if (xdg && *xdg == '/')
        return keep(options, "%s/tosad", xdg);
    return home && *home ? keep(options, "%s/.local/state/tosad", home) : NULL;
}

/* An empty credential is a unit's placeholder for one that the operator has not supplied. */
static void use_credential(struct options *options, const char *name, const char **path)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    if (*path || !folder)
        return;
    const char *file = keep(options, "%s/%s", folder, name);
    struct stat status;
    if (stat(file, &status) == 0 && status.st_size > 0)
        *path = file;
}

static bool complete(struct options *options)
{
    use_credential(options, "token", &options->token_file);
    use_credential(options, "admin-token", &options->admin_token_file);
    use_credential(options, "tls-cert", &options->tls_cert);
    use_credential(options, "tls-key", &options->tls_key);
    options->service.graphs = options->models.items;
    options->service.n_graphs = options->models.count;
    if (!options->service.store)
        options->service.store = default_store(options);
    const char *lack = !options->service.store ? "--store is needed where HOME is not set"
                       : !options->tls_cert != !options->tls_key
                           ? "TLS needs both --tls-cert and --tls-key"
                           : NULL;
    if (lack)
        log_line(LOG_ERR, "%s", lack);
    return !lack;
}

enum options_outcome options_read(struct options *options, int argc, char **argv)
{
    *options = (struct options){
        .config = access(CONFIG_FILE, F_OK) == 0 || errno != ENOENT ? CONFIG_FILE : NULL,
        .http = "127.0.0.1:8080",
        .grpc = "127.0.0.1:9000",
        .service = service_default_config(),
        .max_body = 2ull << 30,
        .max_connections = 10000,
        .idle_timeout_ms = 75000, /* above the 60 s of common proxies, so that they close first */
        .read_timeout_ms = 30000,
        .drain_timeout_ms = 30000,
        .log_level = LOG_INFO,
    };
    enum options_outcome outcome = scan_flags(options, argc, argv);
    if (outcome != OPTIONS_READY)
        return outcome;
    bool ok = (!options->config || read_config(options, options->config)) &&
              read_flags(options, argc, argv) && complete(options);
    return ok ? OPTIONS_READY : OPTIONS_WRONG;
}
