/* The inside of the service. */
#pragma once

#include "service/models/catalog.h"
#include "service/served/follower.h"

struct service {
    uv_loop_t *loop;
    struct service_config config;
    struct scheduler scheduler;
    struct cache cache;
    struct models models;
    struct sessions sessions;
    struct catalog catalog;
    struct follower follower;
    struct metrics metrics;
    struct lane writing, staging, reading, indexing, offloading;

    struct list jobs;
    struct list woken;   /* jobs to take a step at the loop's next turn */
    struct list starved; /* jobs that wait for memory */
    atomic_bool any_starved;
    size_t n_jobs;
    size_t n_management, n_offloads, n_lookups; /* the queues of the jobs that are not runs */
    uv_idle_t stepper;
    uv_timer_t alarm, ticker;
    uint64_t alarm_ms; /* the earliest deadline */
    unsigned quiet_ticks;

    struct store_listing to_warm;
    bool warming, draining, stopped;
};
