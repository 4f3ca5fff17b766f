#include "net/record.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <jansson.h>

#include "util/log.h"

static bool is_plain(const char *id)
{
    size_t length = 0;
    while (isalnum((unsigned char)id[length]) || (id[length] && strchr("-_.:=/+", id[length])))
        length++;
    return length > 0 && length < REQUEST_ID_SIZE && !id[length];
}

void request_id_choose(char id[REQUEST_ID_SIZE], const char *given)
{
    /* Counting from a random start keeps the ids of replicas and restarts apart. */
    static uint64_t next;
    if (given && is_plain(given)) {
        memcpy(id, given, strlen(given) + 1);
        return;
    }
    if (!next)
        uv_random(NULL, NULL, &next, sizeof next, 0, NULL);
    uint64_t number = next++;
    for (int i = 15; i >= 0; i--, number >>= 4)
        id[i] = "0123456789abcdef"[number & 15];
    id[16] = '\0';
}

/* What a client wrote, cut short and percent-encoded down to ASCII. */
static json_t *client_text(const char *text)
{
    char ascii[512];
    size_t length = 0;
    for (; *text && length + sizeof "%FF" <= sizeof ascii; text++) {
        unsigned char byte = *text;
        length += sprintf(ascii + length, byte < 0x7f ? "%c" : "%%%02X", byte);
    }
    return json_stringn(ascii, length);
}

static json_t *current_time(void)
{
    struct timespec now;
    struct tm fields;
    char text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &fields));
    return json_sprintf("%s.%03ldZ", text, now.tv_nsec / 1000000);
}

static json_t *peer_address(const struct sockaddr *peer)
{
    char text[INET6_ADDRSTRLEN];
    return peer && uv_ip_name(peer, text, sizeof text) == 0 ? json_string(text) : json_null();
}

/* A name that exists is UTF-8. NULL if there is none. */
static json_t *model_name(const struct net_record *record, const struct service_subject *subject)
{
    if (*subject->id)
        return json_string(subject->name);
    return record->reference ? client_text(record->reference) : NULL;
}

static void write_access_line(const struct net_record *record,
                              const struct service_subject *subject)
{
    json_t *line =
        json_pack("{so ss ss so so so so* ss* si ss* sI sI sf}", "time", current_time(), "id",
                  record->id, "protocol", record->protocol == SERVICE_HTTP ? "http" : "grpc",
                  "peer", peer_address(record->peer), "method", client_text(record->method), "path",
                  client_text(record->path), "model", model_name(record, subject), "model_id",
                  *subject->id ? subject->id : NULL, "status", record->status, "code",
                  record->error ? record->error->code : NULL, "bytes_in",
                  (json_int_t)record->bytes_in, "bytes_out", (json_int_t)record->bytes_out, "ms",
                  (double)(uv_hrtime() - record->started_ns) / 1e6);
    if (json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6)) == 0) {
        putchar('\n');
        fflush(stdout);
    }
    json_decref(line);
}

static void log_fault(const struct net_record *record, const struct service_subject *subject)
{
    const char *id = *record->id ? record->id : "without an id";
    const struct service_error *error = record->error;
    if (*subject->id)
        log_line(LOG_ERR, "request %s, model %s (%s): %s: %s", id, subject->name, subject->id,
                 error->code, error->message);
    else
        log_line(LOG_ERR, "request %s: %s: %s", id, error->code, error->message);
}

void net_record(const struct endpoint *endpoint, const struct net_record *record)
{
    service_count_request(endpoint->service, record->protocol, record->status);
    bool faulty = record->error && (record->error->status == SERVICE_INTERNAL ||
                                    record->error->status == SERVICE_STORE_FULL);
    if (!record->runs && !faulty && !endpoint->access_log)
        return;
    struct service_subject subject = {0};
    if (record->subject && *record->subject->id)
        subject = *record->subject;
    else if (record->reference)
        subject = service_identify(endpoint->service, record->reference);
    if (record->runs)
        service_count_run(endpoint->service, &subject, record->status,
                          uv_hrtime() - record->started_ns);
    if (faulty)
        log_fault(record, &subject);
    if (endpoint->access_log)
        write_access_line(record, &subject);
}
