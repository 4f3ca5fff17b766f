/* What this process may use of the machine, and what it does use. */
#pragma once

#include <stdint.h>

struct allowance {
    uint64_t cpus, memory;
};

/* The least of the machine, the CPU affinity and the process's cgroups. */
struct allowance machine_allowance(void);

/* Lowers `allowance` to the limits of each cgroup that `membership` lists, in the form of
 * /proc/self/cgroup, and of their ancestors. Versions 1 and 2 are looked for under `mount`. */
void machine_apply_cgroups(struct allowance *allowance, const char *membership, const char *mount);

uint64_t machine_resident_size(void);
uint64_t machine_time_ms(void);        /* since the epoch */
uint64_t machine_thread_time_ms(void); /* that the calling thread has computed */
