/*
 * The follower keeps what is served in step with the command line's files and folders. It polls,
 * since that alone sees links that are swapped and file systems that others change.
 *
 * A round is a scan, and then for each name whose best file is not the one being served: a
 * snapshot, a trial in the cache, and the swap. What fails leaves the name as it was.
 */
#pragma once

#include "service/served/scan.h"

struct follower {
    struct service *service;
    uv_timer_t timer;
    struct lane lane;
    struct task task;
    struct candidates seen;
    bool *warned_empty;  /* of each argument */
    struct list waiting; /* jobs that want a round */
    bool has_started;    /* a round has ended */

    /* The round: */
    bool busy, urgent;
    struct list answering; /* jobs that it answers */
    struct candidates next;
    bool ok; /* of the task */
    uint64_t scan_ms;
    size_t at; /* the first candidate of the present name */
    struct candidate *trying;
    enum rest_check check;
    struct snapshot snapshot;
    struct service_error error;
};

/* Its timer is opened and closed with the service's other handles. */
bool follower_init(struct follower *follower, struct service *service);
void follower_free(struct follower *follower);

/* Has a job take its next step after a round that waits for no file to settle, and reads again
 * those of the job's reference, or all if that is empty. The job fails if one of these is passed
 * over; at the start, only if that is an argument itself. */
void follower_request(struct follower *follower, struct service_job *job);
