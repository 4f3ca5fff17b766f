#include "net/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <nettle/memops.h>
#include <nettle/sha2.h>

#include "net/status.h"
#include "net/text_file.h"
#include "util/log.h"

#define MAX_TOKENS 64

/* Digests have one length, so comparing them takes the same time whatever was sent. */
struct tokens {
    size_t count;
    uint8_t digests[MAX_TOKENS][SHA256_DIGEST_SIZE];
};

struct access {
    struct access_options options;
    struct tokens run, admin;
};

static void digest_token(const char *token, size_t length, uint8_t digest[SHA256_DIGEST_SIZE])
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, length, (const uint8_t *)token);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
}

static bool add_token(struct tokens *tokens, const struct text_file *file, const char *token)
{
    size_t length = 0;
    while (isgraph((unsigned char)token[length]))
        length++;
    if (token[length] || tokens->count == MAX_TOKENS) {
        log_line(LOG_ERR,
                 "%s, line %d: a file holds up to %d tokens, one a line, in ASCII without "
                 "spaces",
                 file->path, file->line, MAX_TOKENS);
        return false;
    }
    digest_token(token, length, tokens->digests[tokens->count++]);
    return true;
}

static bool read_tokens(const char *path, struct tokens *tokens)
{
    struct text_file file;
    if (!path)
        return true;
    if (!text_file_open(&file, path))
        return false;
    bool ok = true;
    for (const char *line; ok && (line = text_file_next(&file));)
        ok = !*line || *line == '#' || add_token(tokens, &file, line);
    text_file_close(&file);
    if (ok && tokens->count == 0)
        log_line(LOG_ERR, "%s holds no token", path);
    return ok && tokens->count > 0;
}

bool access_reload(struct access *access)
{
    struct access fresh = {.options = access->options};
    if (!read_tokens(fresh.options.token_file, &fresh.run) ||
        !read_tokens(fresh.options.admin_token_file, &fresh.admin))
        return false;
    *access = fresh;
    return true;
}

struct access *access_new(const struct access_options *options)
{
    struct access *access = calloc(1, sizeof *access);
    if (!access) {
        log_line(LOG_ERR, "out of memory");
        return NULL;
    }
    access->options = *options;
    if (access_reload(access))
        return access;
    free(access);
    return NULL;
}

void access_free(struct access *access)
{
    free(access);
}

bool access_is_guarded(const struct access *access)
{
    return access->run.count || access->admin.count;
}

static bool holds(const struct tokens *tokens, const uint8_t digest[SHA256_DIGEST_SIZE])
{
    int found = 0;
    for (size_t i = 0; i < tokens->count; i++)
        found |= memeql_sec(tokens->digests[i], digest, SHA256_DIGEST_SIZE);
    return found;
}

static bool check_token(const struct access *access, enum access_need need,
                        const char *authorization, struct service_error *error)
{
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return service_fail(error, NET_UNAUTHENTICATED, "unauthorized",
                            "a token is needed: send Authorization: Bearer TOKEN");
    const char *token = authorization + 7 + strspn(authorization + 7, " ");
    uint8_t digest[SHA256_DIGEST_SIZE];
    digest_token(token, strcspn(token, " \t"), digest);
    bool manages = holds(&access->admin, digest), runs = holds(&access->run, digest);
    if (!manages && !runs)
        return service_fail(error, NET_UNAUTHENTICATED, "unauthorized", "the token is wrong");
    return manages || need != ACCESS_MANAGE ||
           service_fail(error, NET_FORBIDDEN, "forbidden",
                        "changing models needs a token from --admin-token-file");
}

/* Copies a Host without its port, brackets or final dot. */
static bool host_name(const char *host, char name[256])
{
    bool bracketed = *host == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
    if (length > 255)
        return false;
    length -= length > 0 && host[bracketed + length - 1] == '.';
    *(char *)mempcpy(name, host + bracketed, length) = '\0';
    return true;
}

/* A hostile page can point a name of its own at us (DNS rebinding), but not one of these. */
static bool is_own_host(const struct access *access, const char *host)
{
    char name[256], allowed[256];
    struct in6_addr address;
    if (!host_name(host, name))
        return false;
    const char *dot = strrchr(name, '.');
    if (!strcasecmp(dot ? dot + 1 : name, "localhost") ||
        inet_pton(*host == '[' ? AF_INET6 : AF_INET, name, &address) == 1)
        return true;
    for (const char **each = access->options.hosts; each && *each; each++)
        if (!strcmp(*each, "*") || (host_name(*each, allowed) && !strcasecmp(name, allowed)))
            return true;
    return false;
}

bool access_shares_with(const struct access *access, const char *origin)
{
    for (const char **each = access->options.origins; each && *each; each++)
        if (!strcmp(*each, "*") || !strcasecmp(*each, origin))
            return true;
    return false;
}

static bool is_own_origin(const struct access_request *request)
{
    const char *authority = strstr(request->origin, "://");
    return authority && request->host && !strcasecmp(authority + 3, request->host);
}

bool access_check(const struct access *access, enum access_need need,
                  const struct access_request *request, struct service_error *error)
{
    if (need == ACCESS_PROBE)
        return true;
    bool guarded = access_is_guarded(access);
    if (!guarded && request->host && !is_own_host(access, request->host))
        return service_fail(
            error, NET_FORBIDDEN, "forbidden_host",
            "the Host is not one of this server's names; --allow-host NAME adds one");
    if (request->origin && !is_own_origin(request) && !access_shares_with(access, request->origin))
        return service_fail(
            error, NET_FORBIDDEN, "forbidden_origin",
            "the request comes from a page of another Origin; --allow-origin URL admits one");
    return !guarded || !access_needs_token(need) ||
           check_token(access, need, request->authorization, error);
}
