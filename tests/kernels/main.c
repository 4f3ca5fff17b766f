/*
 * Holds each fast kernel, at each level that this CPU has, to the reference kernels.
 *
 *     tests/kernels/check [--bench] [part of a case's name [seeds [first seed]]]
 *
 * tests/kernels/emulated takes the same arguments, and checks avxvnni and avx512 on any AVX2 CPU.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "compile/plan.h"
#include "graph/verify.h"
#include "kernels/cases.h"
#include "kernels/cpu.h"

enum { DEFAULT_SEEDS = 24 };

static const struct tolerance equal;

static long current_seed;
static int reached; /* how many runs of the current case had its kernel */

#ifdef EMULATION
/* This build has the levels above avx2 in instructions that an AVX2 CPU has, and tests just them.
 */
unsigned cpu_features(void)
{
    return CPU_X86_V3 | CPU_X86_V4 | CPU_AVX_VNNI | CPU_AVX512_VNNI |
           (current_seed % 4 < 2 ? CPU_AVX512_BF16 : 0) | (current_seed % 3 ? CPU_SPARE_ADDERS : 0);
}

static const enum level first_level = LEVEL_avxvnni;
#else
static const enum level first_level = LEVEL_portable;
#endif

static bool reaches(const struct trial *trial, const char *kernel, tosa_error *why)
{
    const tosa_plan_info *info = tosa_plan_describe(trial->plan);
    error_set(why, TOSA_INVALID, "no step is %s:", kernel);
    for (size_t i = 0; i < info->n_steps; i++) {
        if (strncmp(info->steps[i].kernel, kernel, strlen(kernel)) == 0)
            return ++reached;
        error_append(why, " %s (%s)", info->steps[i].kernel, info->steps[i].operators);
    }
    return false;
}

/* A team shares only costly steps, and small cases have none. So without one, each step is made to
 * look costly enough that a lone thread does it in pieces. */
static void run_in_pieces(struct trial *trial, int threads, uint64_t seed)
{
    const struct program *program = trial->plan->main;
    bool shared = false;
    for (size_t i = 0; i < program->n_steps; i++)
        shared |= step_is_shared(&program->steps[i], USUAL_GRAIN);
    bool team = shared && seed % 4 == 0;
    for (size_t i = 0; !team && i < program->n_steps; i++)
        program->steps[i].cost = 1e6 * (double)random_int(&seed, 4, 40);
    trial_run(trial, team ? threads : 1);
}

static bool check_level(const struct kernel_case *test, const struct builder *b,
                        tosa_compile_options options, const struct trial *plain, tosa_error *why)
{
    struct trial whole = trial_new(b, options), pieces = trial_new(b, options);
    trial_run(&whole, 1);
    bool good = trials_agree(&whole, plain, test->tolerance, why) &&
                (options.strict || reaches(&whole, test->kernel, why) || test->may_miss);
    if (good) {
        run_in_pieces(&pieces, options.threads, b->seed);
        good = trials_agree(&pieces, &whole, equal, why);
        if (!good)
            error_append(why, ", when run in pieces");
    }
    if (!good)
        error_append(why, " (%s%s, %d threads)", options.isa, options.strict ? ", strict" : "",
                     options.threads);
    trial_free(&whole);
    trial_free(&pieces);
    return good;
}

static bool check_levels(const struct kernel_case *test, const struct builder *b, bool strict,
                         int threads, tosa_error *why)
{
    struct trial plain = trial_new(b, (tosa_compile_options){.plain = true, .strict = strict});
    trial_run(&plain, 1);
    *why = plain.error;
    bool good =
        why->status == TOSA_OK || (why->status == TOSA_UNPREDICTABLE && (strict || test->may_fail));
    for (enum level level = first_level; good && level < LEVEL_COUNT; level++) {
        tosa_compile_options options = {level_name(level), threads, .strict = strict};
        good = !level_is_available(level) || check_level(test, b, options, &plain, why);
    }
    trial_free(&plain);
    return good;
}

static bool build(const struct kernel_case *test, struct builder *b, tosa_error *why)
{
    build_output(b, test->build(b));
    return graph_verify(b->graph, why);
}

static bool check(const struct kernel_case *test, long first, long seeds)
{
    bool good = true;
    reached = 0;
    for (long seed = first; good && seed < first + seeds; seed++) {
        struct builder b = builder_new(current_seed = seed);
        tosa_error why;
        int threads = 1 + seed % 3;
        good = build(test, &b, &why) && check_levels(test, &b, false, threads, &why) &&
               (seed % 2 || check_levels(test, &b, true, threads, &why));
        if (!good)
            printf("FAILED %s, seed %ld: %s\n", test->name, seed, why.message);
        builder_free(&b);
    }
    if (good && !reached)
        printf("FAILED %s: no seed reaches %s\n", test->name, test->kernel);
    return good && reached;
}

static double now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* The best of many short rounds, which a busy machine disturbs least. */
static double time_us(struct trial *trial)
{
    double best = INFINITY, end = now_us() + 20000;
    int runs = 1;
    do {
        double start = now_us();
        for (int i = 0; i < runs; i++)
            tosa_run(trial->plan, trial->inputs, trial->outputs,
                     &(tosa_run_options){.arena = trial->arena}, &trial->error);
        best = fmin(best, (now_us() - start) / runs);
        runs = (int)fmin(1 + 50 / best, 1000);
    } while (now_us() < end);
    return best;
}

static bool bench(const struct kernel_case *test, long seed)
{
    struct builder b = builder_new(seed);
    b.typical = true;
    tosa_error error = {TOSA_OK, ""};
    bool good = build(test, &b, &error);
    printf("%-24s", test->name);
    for (enum level level = first_level; good && level < LEVEL_COUNT; level++) {
        if (!level_is_available(level))
            continue;
        struct trial trial = trial_new(&b, (tosa_compile_options){.isa = level_name(level)});
        if (trial.plan) {
            double us = time_us(&trial), macs = (double)tosa_plan_describe(trial.plan)->macs;
            printf("  %s %9.2f us", level_name(level), us);
            if (macs > 0)
                printf(" %5.1f GMAC/s", macs / us / 1000);
        }
        error = trial.error;
        good = error.status == TOSA_OK || (trial.plan && test->may_fail);
        trial_free(&trial);
    }
    printf("  %s\n", error.status == TOSA_OK ? "" : error.message);
    builder_free(&b);
    return good;
}

int main(int argc, char *argv[])
{
    static const struct kernel_case *const tables[] = {layer_cases, crossed_cases, attention_cases,
                                                       elementwise_cases, tensor_cases};
    bool timing = argc > 1 && strcmp(argv[1], "--bench") == 0;
    argc -= timing;
    argv += timing;
    const char *filter = argc > 1 ? argv[1] : "";
    long seeds = argc > 2 ? strtol(argv[2], NULL, 10) : DEFAULT_SEEDS;
    long first = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    setvbuf(stdout, NULL, _IOLBF, 0);

    int counts[2] = {0};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct kernel_case *test = tables[i]; test->name; test++)
            if (strstr(test->name, filter))
                counts[timing ? bench(test, first) : check(test, first, seeds)]++;
    printf("%d passed, %d failed", counts[true], counts[false]);
    for (enum level level = first_level; level < LEVEL_COUNT; level++)
        printf("; %s %s", level_name(level), level_is_available(level) ? "ran" : "SKIPPED");
    printf("\n");
    return counts[false] > 0;
}
