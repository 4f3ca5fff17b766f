#include "serve/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "serve/setting.h"
#include "util/log.h"

/* Flags */

enum { HELP = N_SETTINGS, VERSION };
_Static_assert(VERSION < ':', "a flag's index must differ from what else getopt returns");

static void print_help(const struct options *defaults)
{
    puts(
        "Usage: tosad serve [OPTION]... [[NAME=]GRAPH | FOLDER]...\n"
        "Serve TOSA graphs over HTTP and gRPC: those given here, under NAME or their file's stem,\n"
        "and those that clients upload.\n\nOptions:");
    for (size_t i = 0; i < N_SETTINGS; i++)
        setting_print(defaults, &settings[i]);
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
        const char *wanted = setting_apply(options, &settings[flag], optarg ? optarg : "yes");
        if (wanted) {
            log_line(LOG_ERR, "--%s needs %s, not '%s'", settings[flag].name, wanted, optarg);
            return false;
        }
    }
    while (optind < argc)
        text_list_append(&options->models, argv[optind++]);
    return true;
}

/* The environment */

static const char *default_store(struct options *options)
{
    const char *state = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (state && *state)
        return options_keep(options, "%.*s", (int)strcspn(state, ":"), state);
    if (xdg && *xdg == '/')
        return options_keep(options, "%s/tosad", xdg);
    return home && *home ? options_keep(options, "%s/.local/state/tosad", home) : NULL;
}

/* An empty credential is a unit's placeholder for one that the operator has not supplied. */
static void use_credential(struct options *options, const char *name, const char **path)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    if (*path || !folder)
        return;
    const char *file = options_keep(options, "%s/%s", folder, name);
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
    bool ok = (!options->config || config_read(options, options->config)) &&
              read_flags(options, argc, argv) && complete(options);
    return ok ? OPTIONS_READY : OPTIONS_WRONG;
}
