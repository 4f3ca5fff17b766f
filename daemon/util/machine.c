#include "util/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A word of a file as a number, or 0 if it is missing or sets no limit ("max", -1). */
static uint64_t read_number(const char *folder, const char *name, int word)
{
    char path[2 * PATH_MAX], line[64], *at = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long long value = 0;
    if (fgets(line, sizeof line, file))
        for (int i = 0; i <= word; i++)
            value = strtoll(at, &at, 10);
    fclose(file);
    return value > 0 ? value : 0;
}

static void lower(uint64_t *value, uint64_t limit)
{
    if (limit && limit < *value)
        *value = limit;
}

static uint64_t whole_cpus(uint64_t quota, uint64_t period)
{
    return period ? (quota + period - 1) / period : 0;
}

static void apply_cgroup(struct allowance *allowance, const char *folder)
{
    lower(&allowance->memory, read_number(folder, "memory.max", 0));
    lower(&allowance->memory, read_number(folder, "memory.high", 0));
    lower(&allowance->memory, read_number(folder, "memory.limit_in_bytes", 0));
    lower(&allowance->cpus,
          whole_cpus(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1)));
    lower(&allowance->cpus, whole_cpus(read_number(folder, "cpu.cfs_quota_us", 0),
                                       read_number(folder, "cpu.cfs_period_us", 0)));
}

void machine_apply_cgroups(struct allowance *allowance, const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return;
    char line[PATH_MAX / 2], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group)
            continue;
        snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group);
        for (char *slash; (slash = strrchr(folder + strlen(mount), '/')); *slash = '\0')
            apply_cgroup(allowance, folder);
    }
    fclose(file);
}

/* In libuv 1.49 and 1.50, uv_available_parallelism takes a cgroup's weight for a limit. */
static uint64_t count_cpus(void)
{
    cpu_set_t sets[8]; /* for the 8,192 CPUs that Linux can have */
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}

struct allowance machine_allowance(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct allowance allowance = {count_cpus(), memory};
    machine_apply_cgroups(&allowance, "/proc/self/cgroup", "/sys/fs/cgroup");
    return allowance;
}

static uint64_t read_clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

uint64_t machine_time_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME_COARSE);
}

uint64_t machine_thread_time_ms(void)
{
    return read_clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

/* Not uv_resident_set_memory, which closes its file where ThreadSanitizer cannot see: the next use
 * of that descriptor would be reported as a race. */
uint64_t machine_resident_size(void)
{
    return read_number("/proc/self", "statm", 1) * sysconf(_SC_PAGESIZE);
}
