/* What the service reads from the machine, and writes to its log and its errors. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rig.h"
#include "util/log.h"
#include "util/machine.h"

static struct allowance allowance_under(struct rig *rig, const char *membership)
{
    struct allowance allowance = {.cpus = 64, .memory = 1000000};
    rig_write(rig, "membership", membership);
    machine_apply_cgroups(&allowance, rig_path(rig, "membership"), rig->folder);
    return allowance;
}

static void the_tightest_ancestor_limits_a_cgroup(void **state)
{
    struct rig *rig = *state;
    mkdir(rig_path(rig, "slice"), 0777);
    mkdir(rig_path(rig, "slice/unit"), 0777);
    rig_write(rig, "memory.max", "9000\n");
    rig_write(rig, "slice/cpu.max", "250000 100000\n");
    rig_write(rig, "slice/unit/cpu.max", "max 100000\n");
    rig_write(rig, "slice/unit/memory.max", "max\n");
    struct allowance allowance = allowance_under(rig, "0::/slice/unit\n");
    assert_int_equal(allowance.cpus, 3);
    assert_int_equal(allowance.memory, 9000);
    allowance = allowance_under(rig, "0::/\n");
    assert_int_equal(allowance.cpus, 64);
    assert_int_equal(allowance.memory, 9000);
}

/* Some versions of libuv scale their count by the cgroup's weight. */
static void workers_follow_the_affinity_and_the_quota_alone(void **state)
{
    struct rig *rig = *state;
    rig_write(rig, "cpu.weight", "1\n");
    assert_int_equal(allowance_under(rig, "0::/\n").cpus, 64);
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    struct allowance expected = {.cpus = CPU_COUNT(&allowed)};
    machine_apply_cgroups(&expected, "/proc/self/cgroup", "/sys/fs/cgroup");
    assert_int_equal(service_default_config().workers, expected.cpus);
}

/* A container sees its own cgroup at the top of the mount, whatever path it is told. */
static void cgroups_of_version_1_count_too(void **state)
{
    struct rig *rig = *state;
    mkdir(rig_path(rig, "cpu,cpuacct"), 0777);
    mkdir(rig_path(rig, "memory"), 0777);
    rig_write(rig, "cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    rig_write(rig, "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    rig_write(rig, "memory/memory.limit_in_bytes", "5000\n");
    struct allowance allowance = allowance_under(rig, "4:cpu,cpuacct:/pod/1\n3:memory:/pod/1\n");
    assert_int_equal(allowance.cpus, 1);
    assert_int_equal(allowance.memory, 5000);
}

static void a_log_line_is_one_line_with_its_priority(void **state)
{
    int saved = dup(STDERR_FILENO), fd = open(rig_path(*state, "log"), O_RDWR | O_CREAT, 0666);
    struct stat status;
    char text[256] = "";
    fstat(fd, &status);
    snprintf(text, sizeof text, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    dup2(fd, STDERR_FILENO);
    setenv("JOURNAL_STREAM", "0:0", 1);
    log_line(LOG_WARNING, "%s", "caf\xc3\xa9\n<0>\x1b\xc2\x9b\xff");
    log_line(LOG_DEBUG, "hidden");
    setenv("JOURNAL_STREAM", text, 1);
    log_line(LOG_ERR, "seen");
    dup2(saved, STDERR_FILENO);
    memset(text, 0, sizeof text);
    assert_true(pread(fd, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, "tosad: warning: caf\xc3\xa9\\x0a<0>\\x1b\\xc2\\x9b\\xff\n<3>seen\n");
    close(fd);
    close(saved);
}

static void a_long_error_is_cut_between_characters(void **state)
{
    (void)state;
    char euros[3001] = "";
    for (size_t i = 0; i < 3000; i++)
        euros[i] = "\xe2\x82\xac"[i % 3];
    struct service_error error;
    service_fail(&error, SERVICE_BAD_REQUEST, "bad", "%s", euros);
    assert_true(strlen(error.message) > 1000);
    assert_int_equal(strlen(error.message) % 3, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_tightest_ancestor_limits_a_cgroup),
        RIG_TEST(workers_follow_the_affinity_and_the_quota_alone),
        RIG_TEST(cgroups_of_version_1_count_too),
        RIG_TEST(a_log_line_is_one_line_with_its_priority),
        RIG_TEST(a_long_error_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
