#include "serve/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <systemd/sd-daemon.h>

#include "util/log.h"

#define UNIX_PREFIX "unix:"
#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un file;
};

static const char *unix_path(const char *text)
{
    return strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)) ? NULL : text + strlen(UNIX_PREFIX);
}

/* Returns the port, or NULL. */
static const char *split_address(const char *text, char host[NI_MAXHOST])
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    int length = colon ? (int)(colon - text) : 0;
    if (length >= 2 && text[0] == '[' && colon[-1] == ']')
        snprintf(host, NI_MAXHOST, "%.*s", length - 2, text + 1);
    else if (length == 0)
        snprintf(host, NI_MAXHOST, "%s", colon ? "0.0.0.0" : "127.0.0.1");
    else if (strcspn(text, ":/ ") == (size_t)length)
        snprintf(host, NI_MAXHOST, "%.*s", length, text);
    else
        return NULL;
    bool is_port = *port && !port[strspn(port, "0123456789")] && strtol(port, NULL, 10) <= 65535;
    return is_port ? port : NULL;
}

bool listen_is_address(const char *text)
{
    char host[NI_MAXHOST];
    return unix_path(text) ? *unix_path(text) != '\0' : split_address(text, host) != NULL;
}

static bool is_loopback(const union address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return address->any.sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(v6) ||
            (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET));
}

/* Takes the address from the socket itself, which knows the port that it was given. */
static void adopt(struct listener *listener, int fd)
{
    union address address;
    socklen_t size = sizeof address;
    memset(&address, 0, size);
    getsockname(fd, &address.any, &size);
    listener->fd = fd;
    listener->local = address.any.sa_family == AF_UNIX || is_loopback(&address);
    if (address.any.sa_family == AF_UNIX) {
        snprintf(listener->address, sizeof listener->address, UNIX_PREFIX "%.*s",
                 (int)sizeof address.file.sun_path, address.file.sun_path);
        return;
    }
    char host[INET6_ADDRSTRLEN + 16] = "?", port[sizeof "65535"] = "?";
    getnameinfo(&address.any, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->address, sizeof listener->address,
             address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

/* Each returns why it failed, or NULL. */
static const char *bind_to(struct listener *listener, const struct sockaddr *address,
                           socklen_t size)
{
    int fd = socket(address->sa_family, SOCKET_TYPE, 0);
    if (fd < 0)
        return strerror(errno);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, address, size) != 0 || listen(fd, SOMAXCONN) != 0) {
        const char *cause = strerror(errno);
        close(fd);
        return cause;
    }
    adopt(listener, fd);
    return NULL;
}

static const char *open_tcp(struct listener *listener, const char *text)
{
    char host[NI_MAXHOST];
    const char *port = split_address(text, host), *cause = "the host has no address";
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(host, port, &hints, &found);
    if (status != 0)
        return gai_strerror(status);
    /* "localhost" is both ::1 and 127.0.0.1, and every client can reach the second. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each;
    if (chosen)
        cause = bind_to(listener, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return cause;
}

/* A socket's file that nobody listens on is what a killed daemon leaves behind. */
static void remove_if_stale(const union address *address)
{
    struct stat status;
    if (lstat(address->file.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd < 0)
        return;
    if (connect(fd, &address->any, sizeof address->file) != 0 && errno == ECONNREFUSED)
        unlink(address->file.sun_path);
    close(fd);
}

static const char *open_unix(struct listener *listener, const char *path)
{
    union address address = {.file = {.sun_family = AF_UNIX}};
    if (strlen(path) >= sizeof address.file.sun_path)
        return strerror(ENAMETOOLONG);
    memcpy(address.file.sun_path, path, strlen(path) + 1);
    remove_if_stale(&address);
    const char *cause = bind_to(listener, &address.any, sizeof address.file);
    listener->made_file = !cause;
    return cause;
}

bool listen_open(struct listener *listener, const char *address)
{
    const char *path = unix_path(address);
    const char *cause = path ? open_unix(listener, path) : open_tcp(listener, address);
    if (cause)
        log_line(LOG_ERR, "cannot listen on %s: %s; --%s sets the address", address, cause,
                 listener->protocol);
    return !cause;
}

void listen_unlink(struct listener *listener)
{
    if (listener->made_file)
        unlink(unix_path(listener->address));
    listener->made_file = false;
}

/* A socket with none of the protocols' names goes to the first one that has no socket yet. */
static bool inherit(struct listener listeners[], int count, int fd, const char *name)
{
    struct listener *chosen = NULL;
    for (struct listener *each = listeners; each < listeners + count; each++)
        if (!strcmp(name, each->protocol) || (!chosen && each->fd < 0))
            chosen = each;
    if (!chosen || chosen->fd >= 0 || sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0) {
        log_line(LOG_ERR,
                 "cannot use the inherited socket '%s': pass one listening stream socket "
                 "named http and one named grpc",
                 name);
        return false;
    }
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    adopt(chosen, fd);
    return true;
}

bool listen_inherit(struct listener listeners[], int count)
{
    char **names = NULL;
    int passed = sd_listen_fds_with_names(true, &names);
    bool ok = passed >= 0;
    if (!ok)
        log_line(LOG_ERR, "cannot take the inherited sockets: %s", strerror(-passed));
    for (int i = 0; i < passed; i++) {
        ok = ok && inherit(listeners, count, SD_LISTEN_FDS_START + i, names[i]);
        free(names[i]);
    }
    free(names);
    return ok;
}
