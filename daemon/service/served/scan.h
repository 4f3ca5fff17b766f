/* Looking at the command line's files and folders. All of it blocks, so it is for a worker. */
#pragma once

#include <limits.h>

#include "service/served/served.h"

enum sighting_state {
    SIGHTING_CHANGING, /* it is not yet as the scan before saw it */
    SIGHTING_OTHER,    /* no graph */
    SIGHTING_READY,    /* meant as a graph, and not being served */
    SIGHTING_SERVED,
    SIGHTING_BAD,
};

/* A file that might be served. All that is known of it passes from scan to scan until it changes.
 */
struct sighting {
    char *name, *path;
    size_t argument;
    bool given;      /* it is that argument itself, and not in a folder */
    int64_t version; /* in Triton's layout; or -1 */
    struct file_stamp stamp, card_stamp;
    uint64_t since_ms; /* when it was first seen so */
    enum sighting_state state;
    bool doubtful;                 /* it is to be read again: its stamps may hide a change */
    bool is_news;                  /* the scan itself found the problem, and for the first time */
    struct service_error *problem; /* why it is passed over; or NULL */
};

/* Sorted by name. Within one name, those with the better claim to it come first. */
struct sightings {
    size_t count;
    struct sighting *items;
    bool *unreadable; /* for each argument */
};

/* In a `hurry`, a file need not have stayed as it is since `before`. False means no memory; free
 * `now` even then. */
bool scan_arguments(const struct service_config *config, const struct sightings *before, bool hurry,
                    struct sightings *now);
void sightings_free(struct sightings *sightings);

/* The first sighting of a name, and through `end` the one after its last. */
struct sighting *sightings_find(const struct sightings *sightings, const char *name,
                                struct sighting **end);

/* Whether the problem is news. */
bool sighting_set_problem(struct sighting *sighting, const struct service_error *problem);
void sighting_clear_problem(struct sighting *sighting);

/* The path of the card beside a file. */
struct card_path {
    char text[PATH_MAX + sizeof ".card.json"];
};

struct card_path card_path_of(const char *path);

/* How sure a snapshot must be that nobody is writing the file. */
enum caution {
    CAUTION_NONE,
    CAUTION_WRITERS, /* no process is known to have it open for writing */
    CAUTION_QUIET,   /* that, or where that cannot be known, it has not changed for a while */
};

#define STILL_WRITING "still_writing" /* an error's code */

/* Copies a file, and reads its card. SERVICE_BUSY means that a later try may do. Free the snapshot
 * even then. */
bool snapshot_take(const struct store *store, const struct sighting *sighting, enum caution caution,
                   const tosa_guard *guard, struct snapshot *snapshot, struct service_error *error);
