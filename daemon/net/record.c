#include "net/record.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <jansson.h>
#include <uv.h>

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

void access_record_write(const struct access_record *record)
{
    json_t *line = json_pack(
        "{so ss ss so so so si sI sI sf}", "time", current_time(), "id", record->id, "protocol",
        record->protocol, "peer", peer_address(record->peer), "method", client_text(record->method),
        "path", client_text(record->path), "status", record->status, "bytes_in",
        (json_int_t)record->bytes_in, "bytes_out", (json_int_t)record->bytes_out, "ms",
        (double)(uv_hrtime() - record->started_ns) / 1e6);
    if (json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6)) == 0) {
        putchar('\n');
        fflush(stdout);
    }
    json_decref(line);
}
