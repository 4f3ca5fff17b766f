#include "cli/runner/parallel.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "cli/support.h"

enum { BAR_WIDTH = 24, REDRAW_MS = 100 };

struct progress progress_start(size_t count, const char *unit)
{
    double now = now_ms();
    return (struct progress){count > 1 && isatty(STDERR_FILENO) ? unit : NULL, count, 0, now, now};
}

void progress_step(struct progress *progress, int worker)
{
    if (!progress->unit)
        return;
    size_t done = ++progress->done;
    double now = now_ms();
    if (worker != 0 || now - progress->drawn_ms < REDRAW_MS)
        return;
    progress->drawn_ms = now;
    char bar[BAR_WIDTH + 1] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH / progress->count ? '#' : '-';
    double rate = (double)done * 1e3 / (now - progress->start_ms);
    size_t left = (size_t)((double)(progress->count - done) / rate + 0.5);
    fprintf(stderr, "\r[%s] %zu/%zu %s, %.1f/s, %zu:%02zu left\033[K", bar, done, progress->count,
            progress->unit, rate, left / 60, left % 60);
}

void progress_end(const struct progress *progress)
{
    if (progress->drawn_ms != progress->start_ms)
        fputs("\r\033[K", stderr);
}

struct job {
    void (*work)(void *context, int worker);
    void *context;
    atomic_int workers;
};

static void *start_worker(void *context)
{
    struct job *job = context;
    job->work(job->context, job->workers++);
    return NULL;
}

void parallel_run(int threads, void (*work)(void *context, int worker), void *context)
{
    struct job job = {work, context, 1};
    pthread_t *others = allocate((size_t)threads, sizeof *others);
    int started = 0;
    while (started + 1 < threads && pthread_create(&others[started], NULL, start_worker, &job) == 0)
        started++;
    work(context, 0);
    while (started)
        pthread_join(others[--started], NULL);
    free(others);
}

struct loop {
    void (*work)(void *context, int worker, size_t index);
    void *context;
    struct progress progress;
    atomic_size_t next;
    atomic_bool *done; /* by index */
};

struct turn {
    struct loop *loop;
    size_t index;
};

/* One that has failed is never done, so all the later ones wait for the process to end. */
static void wait_for_earlier(void *context)
{
    const struct turn *turn = context;
    turn->loop->next = turn->loop->progress.count;
    for (size_t i = 0; i < turn->index; i++)
        while (!turn->loop->done[i])
            uv_sleep(1);
}

static void take_turns(void *context, int worker)
{
    struct loop *loop = context;
    struct turn turn = {loop, 0};
    struct failure_hook outer = failure_hook;
    if (!outer.call)
        failure_hook = (struct failure_hook){wait_for_earlier, &turn};
    while ((turn.index = loop->next++) < loop->progress.count) {
        loop->work(loop->context, worker, turn.index);
        loop->done[turn.index] = true;
        progress_step(&loop->progress, worker);
    }
    failure_hook = outer;
}

void parallel_for(size_t count, int threads, const char *unit,
                  void (*work)(void *context, int worker, size_t index), void *context)
{
    struct loop loop = {work, context, progress_start(count, unit), 0,
                        allocate(count, sizeof(atomic_bool))};
    if (count == 1)
        work(context, 0, 0); /* which may spread its own work */
    else
        parallel_run(count < (size_t)threads ? (int)count : threads, take_turns, &loop);
    progress_end(&loop.progress);
    free(loop.done);
}
