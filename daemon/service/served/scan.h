/* Looking at the command line's files and folders. All of it blocks, so it is for a worker. */
#pragma once

#include <limits.h>

#include "service/served/served.h"

enum candidate_state {
    CANDIDATE_CHANGING, /* it is not yet as the scan before saw it */
    CANDIDATE_OTHER,    /* no graph */
    CANDIDATE_READY,    /* meant as a graph, and not being served */
    CANDIDATE_SERVED,
    CANDIDATE_BAD,
};

/* A file that might be served. What is known of it passes from scan to scan until it changes. */
struct candidate {
    char *name, *path;
    size_t argument;
    bool given;      /* it is that argument itself, and not in a folder */
    int64_t version; /* in Triton's layout; or -1 */
    struct file_stamp stamp, card_stamp;
    uint64_t since_ms; /* when it was first seen so */
    enum candidate_state state;
    bool reread;                   /* it is to be read again: its stamps may hide a change */
    bool is_new_problem;           /* the scan itself found the problem, and for the first time */
    struct service_error *problem; /* why it is passed over; or NULL */
};

/* Sorted by name. Within one name, those with the better claim to it come first. */
struct candidates {
    size_t count;
    struct candidate *items;
    bool *unreadable; /* for each argument */
};

/* If it is `urgent`, a file need not have stayed as it is since `before`. False means no memory;
 * free `now` even then. */
bool scan_arguments(const struct service_config *config, const struct candidates *before,
                    bool urgent, struct candidates *now);
void candidates_free(struct candidates *candidates);

/* The first candidate of a name, and through `end` the one after its last. */
struct candidate *candidates_find(const struct candidates *candidates, const char *name,
                                  struct candidate **end);

/* Whether the problem is new. */
bool candidate_set_problem(struct candidate *candidate, const struct service_error *problem);
void candidate_clear_problem(struct candidate *candidate);

/* The path of the card beside a file. */
struct card_path {
    char text[PATH_MAX + sizeof ".card.json"];
};

struct card_path card_path_of(const char *path);

/* How sure a snapshot must be that nobody is writing the file. */
enum rest_check {
    REST_UNCHECKED,
    REST_NO_WRITER, /* no process is known to have it open for writing */
    REST_QUIET,     /* that, or where that cannot be known, it has not changed for a while */
};

#define STILL_WRITING "still_writing" /* an error's code */

/* Copies a file, and reads its card. SERVICE_BUSY means that a later try may do. Free the snapshot
 * even then. */
bool snapshot_take(const struct store *store, const struct candidate *candidate,
                   enum rest_check check, const tosa_guard *guard, struct snapshot *snapshot,
                   struct service_error *error);
