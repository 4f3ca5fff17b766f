/* tosad bench: times whole runs through the public API. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/steps.h"
#include "cli/files/samples.h"

enum { WARM_MS = 50, TIMED_MS = 1000, MAX_RUNS = 100000000, MAX_PROFILED_RUNS = 200 };

struct bench {
    struct model model;
    size_t runs;
    bool json, profile;

    tosa_plan *plan;
    const void **inputs;
    void **outputs;
    tosa_run_options options;
    atomic_bool done;
};

enum { RUNS = 0x100, THREADS, JSON, PROFILE };

static const struct argp_option options[] = {
    {"runs", RUNS, "N", 0, "time N runs (default: as many as take a second)", 0},
    {"threads", THREADS, "N", 0, "share each run among N threads (default: 1)", 0},
    {"profile", PROFILE, NULL, 0, "also time each step of the plan, in further runs", 0},
    {"json", JSON, NULL, 0, "print JSON", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct bench *bench = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &bench->model;
    else if (key == RUNS)
        bench->runs = parse_count(state, "--runs", value, MAX_RUNS);
    else if (key == THREADS)
        bench->model.options.threads = (int)parse_count(state, "--threads", value, MAX_THREADS);
    else if (key == PROFILE)
        bench->profile = true;
    else if (key == JSON)
        bench->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH [[NAME=]INPUT...]",
    .doc = "Measure the warm latency of a graph. Without INPUT files, it runs on made-up values.",
    .children = (const struct argp_child[]){{.argp = &model_argp}, {0}},
};

static bool is_needed(void *bench)
{
    return !atomic_load_explicit(&((struct bench *)bench)->done, memory_order_relaxed);
}

static void *help(void *bench)
{
    tosa_team_help(((struct bench *)bench)->options.team, is_needed, bench);
    return NULL;
}

static double time_run(const struct bench *bench)
{
    tosa_error error;
    double start = now_ms();
    if (!tosa_run(bench->plan, bench->inputs, bench->outputs, &bench->options, &error))
        fail_with(bench->model.path, &error);
    return now_ms() - start;
}

/* Returns how many runs fill TIMED_MS. */
static size_t warm_up(const struct bench *bench)
{
    double start = now_ms(), runs = 0;
    for (; now_ms() - start < WARM_MS; runs++)
        time_run(bench);
    return (size_t)(runs * TIMED_MS / (now_ms() - start)) + 3;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the times too. */
static double median(double times[], size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

/* Each step's median. */
static double *profile(struct bench *bench)
{
    size_t n_steps = tosa_plan_describe(bench->plan)->n_steps;
    size_t runs = bench->runs < MAX_PROFILED_RUNS ? bench->runs : MAX_PROFILED_RUNS;
    double *step_ms = bench->options.step_ms = allocate(n_steps, sizeof *step_ms);
    double *by_step = allocate(n_steps * runs, sizeof *by_step);
    for (size_t run = 0; run < runs; run++) {
        time_run(bench);
        for (size_t step = 0; step < n_steps; step++)
            by_step[step * runs + run] = step_ms[step];
    }
    for (size_t step = 0; step < n_steps; step++)
        step_ms[step] = median(&by_step[step * runs], runs);
    free(by_step);
    return step_ms;
}

static void report(const struct bench *bench, double times[], const double step_ms[],
                   double ready_ms)
{
    const tosa_plan_info *plan = tosa_plan_describe(bench->plan);
    size_t runs = bench->runs;
    int threads = bench->model.options.threads;
    double median_ms = median(times, runs), p99_ms = times[runs * 99 / 100];
    double gmacs = median_ms > 0 ? (double)plan->macs / median_ms / 1e6 : 0;
    if (bench->json) {
        print_json(json_pack("{s:f, s:f, s:f, s:f, s:f, s:I, s:i, s:s, s:o*}", "median_ms",
                             median_ms, "min_ms", times[0], "p99_ms", p99_ms, "gmac_per_s", gmacs,
                             "compile_ms", ready_ms, "runs", (json_int_t)runs, "threads", threads,
                             "isa", plan->isa, "steps",
                             step_ms ? steps_to_json(&bench->model, plan, step_ms) : NULL));
        return;
    }
    if (step_ms) {
        steps_print(&bench->model, plan, step_ms);
        putchar('\n');
    }
    printf("median %.4g ms, min %.4g ms, p99 %.4g ms, %.1f GMAC/s\n", median_ms, times[0], p99_ms,
           gmacs);
    printf("%zu runs on %d thread%s with %s kernels; loaded and compiled in %.1f ms\n", runs,
           threads, threads == 1 ? "" : "s", plan->isa, ready_ms);
}

static void measure(struct bench *bench, double ready_ms)
{
    int n_helpers = bench->model.options.threads - 1;
    pthread_t helpers[MAX_THREADS];
    bench->options.team = n_helpers ? need(tosa_team_new()) : NULL;
    for (int i = 0; i < n_helpers; i++)
        if (pthread_create(&helpers[i], NULL, help, bench) != 0)
            fail("cannot start %d threads", n_helpers + 1);

    size_t filling = warm_up(bench);
    bench->runs = bench->runs ? bench->runs : filling;
    double *times = allocate(bench->runs, sizeof *times);
    for (size_t run = 0; run < bench->runs; run++)
        times[run] = time_run(bench);
    double *step_ms = bench->profile ? profile(bench) : NULL;

    bench->done = true;
    for (int i = 0; i < n_helpers; i++)
        pthread_join(helpers[i], NULL);
    if (n_helpers)
        tosa_team_free(bench->options.team);
    report(bench, times, step_ms, ready_ms);
    free(times);
    free(step_ms);
}

int bench_main(int argc, char **argv)
{
    struct bench bench = {.model.options.threads = 1};
    struct model *model = &bench.model;
    parse_command(&command, argc, argv, &bench);
    double ready_ms = -now_ms();
    model_load(model);
    ready_ms += now_ms();
    if (model->info->dynamic && !model->n_arguments)
        note("each open dimension is taken as 1; INPUT files give other sizes");
    struct input_set set = samples_read_one(&model->info->signature, model->card, model->arguments,
                                            model->n_arguments);
    ready_ms -= now_ms();
    bench.plan = model_compile(model, set.inputs->tensors);
    ready_ms += now_ms();

    const tosa_plan_info *plan = tosa_plan_describe(bench.plan);
    struct tensors outputs = tensors_like(plan->signature.n_outputs, plan->signature.outputs);
    bench.inputs = (const void **)tensor_buffers(set.inputs->count, set.inputs->tensors);
    bench.outputs = tensor_buffers(outputs.count, outputs.items);
    bench.options.arena = allocate_aligned(plan->arena_size);
    measure(&bench, ready_ms);

    free(bench.options.arena);
    free(bench.outputs);
    free(bench.inputs);
    tensors_free(&outputs);
    tosa_plan_free(bench.plan);
    input_set_free(&set);
    model_free(model);
    return 0;
}
