/* The daemon's life: start, reload, drain and stop, and what systemd is told of each. */
#include "serve/serve.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include <systemd/sd-daemon.h>

#include "grpc/server.h"
#include "http/server.h"
#include "net/tls.h"
#include "serve/listen.h"
#include "serve/options.h"
#include "util/log.h"

enum { HTTP, GRPC, PROTOCOLS };
enum state { STARTING, SERVING, DRAINING, STOPPING };

static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
#define N_SIGNALS (sizeof signals / sizeof *signals)

struct daemon {
    struct options options;
    enum state state;
    uv_loop_t loop;
    uv_signal_t signals[N_SIGNALS];
    uv_timer_t watchdog, starting;
    uv_timer_t ending; /* the end of a drain, and then the wait for cancelled jobs */
    struct listener listeners[PROTOCOLS];
    struct access *access;
    struct tls *tls;
    struct service *service;
    struct net_server *http, *grpc;
    int undrained; /* servers */
    bool start_failed;
    bool reload_failed; /* in the part that comes before the service's */
};

static void announce_ready(const struct daemon *daemon, const char *remark)
{
    const struct listener *grpc = &daemon->listeners[GRPC];
    sd_notifyf(false, "READY=1\nSTATUS=Serving HTTP on %s and gRPC on %s%s",
               daemon->listeners[HTTP].address, grpc->fd < 0 ? "no address" : grpc->address,
               remark);
}

/* Stopping */

static void close_when_idle(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    if (daemon->service && service_jobs(daemon->service) > 0)
        return;
    if (daemon->http)
        net_server_stop(daemon->http);
    if (daemon->grpc)
        net_server_stop(daemon->grpc);
    /* Closing a signal's handle restores its default action, which would spoil the exit status. */
    for (size_t i = 0; i < N_SIGNALS; i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
        signal(signals[i], SIG_IGN);
    }
    uv_close((uv_handle_t *)&daemon->watchdog, NULL);
    uv_close((uv_handle_t *)&daemon->starting, NULL);
    uv_close((uv_handle_t *)&daemon->ending, NULL);
}

static void stop(struct daemon *daemon)
{
    if (daemon->state == STOPPING)
        return;
    daemon->state = STOPPING;
    for (int i = 0; i < PROTOCOLS; i++)
        listen_unlink(&daemon->listeners[i]);
    if (daemon->service)
        service_stop(daemon->service);
    uv_timer_start(&daemon->ending, close_when_idle, 0, 5);
}

static void on_drained(void *context)
{
    struct daemon *daemon = context;
    if (--daemon->undrained == 0)
        stop(daemon);
}

static void on_drain_timeout(uv_timer_t *timer)
{
    log_line(LOG_WARNING, "--drain-timeout has passed: ending the requests that remain");
    stop(timer->data);
}

static void drain(struct daemon *daemon)
{
    log_line(LOG_INFO, "draining");
    sd_notify(false, "STOPPING=1\nSTATUS=Draining");
    daemon->state = DRAINING;
    uv_timer_stop(&daemon->starting);
    service_drain(daemon->service);
    for (int i = 0; i < PROTOCOLS; i++)
        listen_unlink(&daemon->listeners[i]);
    uv_timer_start(&daemon->ending, on_drain_timeout, daemon->options.drain_timeout_ms, 0);
    daemon->undrained = daemon->grpc ? 2 : 1;
    net_server_drain(daemon->http, on_drained, daemon);
    if (daemon->grpc)
        net_server_drain(daemon->grpc, on_drained, daemon);
}

/* Reloading */

static void on_reloaded(void *context, const struct service_reply *reply)
{
    struct daemon *daemon = context;
    if (daemon->state != SERVING)
        return;
    bool failed = daemon->reload_failed || reply->error;
    if (reply->error)
        log_line(LOG_WARNING, "%s", reply->error->message);
    if (failed)
        log_line(LOG_WARNING, "reloaded in part: what could not be read stays as it was");
    else
        log_line(LOG_INFO, "reloaded");
    if (service_ready(daemon->service))
        announce_ready(daemon, failed ? "; the last reload failed in part" : "");
}

static void reload(struct daemon *daemon)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
    daemon->reload_failed = !access_reload(daemon->access);
    if (daemon->tls && !tls_reload(daemon->tls))
        daemon->reload_failed = true;
    service_reload(daemon->service, on_reloaded, daemon);
}

/* A second request to end does not wait for the drain. */
static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    if (daemon->state == SERVING && number == SIGHUP)
        reload(daemon);
    else if (daemon->state == SERVING)
        drain(daemon);
    else if (number != SIGHUP)
        stop(daemon);
}

/* Starting */

static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

/* Many models may take longer to compile than systemd waits for a start. */
static void ask_for_time(uv_timer_t *timer)
{
    sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%" PRIu64 "\nSTATUS=Compiling models",
               3 * uv_timer_get_repeat(timer) * 1000);
}

static void start_handles(struct daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a store past RLIMIT_FSIZE gives an error, as a full one does */
    for (size_t i = 0; i < N_SIGNALS; i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, signals[i]);
    }
    uv_timer_init(&daemon->loop, &daemon->ending);
    daemon->ending.data = daemon;
    uv_timer_init(&daemon->loop, &daemon->starting);
    uv_timer_start(&daemon->starting, ask_for_time, 5000, 5000);
    uv_timer_init(&daemon->loop, &daemon->watchdog);
    uint64_t limit_us;
    if (sd_watchdog_enabled(false, &limit_us) > 0)
        uv_timer_start(&daemon->watchdog, feed_watchdog, 0, limit_us / 3000 + 1);
}

/* Connections must never take the descriptors that the store needs. */
static void fit_connections_to_descriptors(struct options *options)
{
    enum { RESERVED = 128 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    uint64_t room = limit.rlim_cur > RESERVED + 2 ? (limit.rlim_cur - RESERVED) / PROTOCOLS : 1;
    if (room < options->max_connections) {
        options->max_connections = room;
        log_line(LOG_NOTICE, "the limit on open files lowers --max-connections to %" PRIu64, room);
    }
}

static bool load_secrets(struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    daemon->access =
        access_new(&(struct access_options){options->token_file, options->admin_token_file,
                                            options->hosts.items, options->origins.items});
    if (daemon->access && options->tls_cert)
        daemon->tls = tls_new(options->tls_cert, options->tls_key);
    return daemon->access && (daemon->tls || !options->tls_cert);
}

static bool may_listen(const struct daemon *daemon, const struct listener *listener)
{
    if (listener->local || access_is_guarded(daemon->access) || daemon->options.allow_anonymous)
        return true;
    log_line(LOG_ERR,
             "refusing to serve %s on %s, which other machines can reach, without a token: set "
             "--token-file or --admin-token-file, or let anyone run and change models with "
             "--allow-anonymous",
             listener->protocol, listener->address);
    return false;
}

static bool open_listeners(struct daemon *daemon)
{
    const char *addresses[PROTOCOLS] = {daemon->options.http, daemon->options.grpc};
    if (!listen_inherit(daemon->listeners, PROTOCOLS))
        return false;
    for (int i = 0; i < PROTOCOLS; i++) {
        struct listener *listener = &daemon->listeners[i];
        if (listener->fd < 0 && strcmp(addresses[i], "off") != 0 &&
            !listen_open(listener, addresses[i]))
            return false;
        if (listener->fd >= 0 && !may_listen(daemon, listener))
            return false;
    }
    return true;
}

static bool start_servers(struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    struct endpoint endpoint = {
        .loop = &daemon->loop,
        .service = daemon->service,
        .access = daemon->access,
        .tls = daemon->tls,
        .fd = daemon->listeners[HTTP].fd,
        .max_body = options->max_body,
        .memory = service_body_limit(daemon->service),
        .max_connections = options->max_connections,
        .idle_timeout_ms = options->idle_timeout_ms,
        .read_timeout_ms = options->read_timeout_ms,
        .access_log = options->access_log,
    };
    daemon->http = http_start(&endpoint);
    endpoint.fd = daemon->listeners[GRPC].fd;
    if (daemon->http && endpoint.fd >= 0)
        daemon->grpc = grpc_start(&endpoint);
    return daemon->http && (daemon->grpc || endpoint.fd < 0);
}

static void fail_to_start(struct daemon *daemon, const struct service_error *error)
{
    if (error)
        log_line(LOG_ERR, "%s", error->message);
    daemon->start_failed = true;
    stop(daemon);
}

static void on_warm(void *context, const struct service_reply *reply)
{
    struct daemon *daemon = context;
    if (daemon->state != SERVING)
        return;
    uv_timer_stop(&daemon->starting);
    if (reply->error) {
        fail_to_start(daemon, reply->error);
        return;
    }
    log_line(LOG_INFO, "ready");
    announce_ready(daemon, "");
}

/* Requests are answered from here on, but the daemon is ready only once it is warm. */
static void on_started(void *context, const struct service_reply *reply)
{
    struct daemon *daemon = context;
    if (daemon->state != STARTING)
        return;
    if (reply->error || !start_servers(daemon)) {
        fail_to_start(daemon, reply->error);
        return;
    }
    for (const struct listener *each = daemon->listeners; each < daemon->listeners + PROTOCOLS;
         each++)
        if (each->fd >= 0)
            log_line(LOG_INFO, "%s listening on %s%s", each->protocol, each->address,
                     daemon->tls ? " with TLS" : "");
    daemon->state = SERVING;
    service_warm(daemon->service, on_warm, daemon);
}

static void start(struct daemon *daemon)
{
    struct service_error error;
    log_set_level(daemon->options.log_level);
    start_handles(daemon);
    fit_connections_to_descriptors(&daemon->options);
    if (!load_secrets(daemon) || !open_listeners(daemon))
        fail_to_start(daemon, NULL);
    else if (!(daemon->service = service_new(&daemon->loop, &daemon->options.service, &error)))
        fail_to_start(daemon, &error);
    else
        service_start(daemon->service, on_started, daemon);
}

static int serve(struct daemon *daemon)
{
    int status = uv_loop_init(&daemon->loop);
    if (status != 0) {
        log_line(LOG_ERR, "cannot start the event loop: %s", uv_strerror(status));
        return 1;
    }
    start(daemon);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    if (daemon->service)
        service_free(daemon->service);
    tls_free(daemon->tls);
    access_free(daemon->access);
    uv_loop_close(&daemon->loop);
    return daemon->start_failed;
}

int serve_main(int argc, char **argv)
{
    struct daemon daemon = {
        .listeners =
            {[HTTP] = {.protocol = "http", .fd = -1}, [GRPC] = {.protocol = "grpc", .fd = -1}},
    };
    enum options_outcome outcome = options_read(&daemon.options, argc, argv);
    int status = outcome == OPTIONS_READY ? serve(&daemon) : outcome == OPTIONS_WRONG ? 2 : 0;
    options_free(&daemon.options);
    return status;
}
