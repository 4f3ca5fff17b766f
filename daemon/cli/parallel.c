#include "cli/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/support.h"

enum { BAR_WIDTH = 24, REDRAW_MS = 100 };

struct loop {
    size_t count;
    void (*work)(void *context, int worker, size_t index);
    void *context;
    atomic_size_t next, done;
    atomic_int workers;
    const char *unit;
    double start_ms, drawn_ms;
};

static void draw(struct loop *loop)
{
    double now = now_ms();
    if (now - loop->drawn_ms < REDRAW_MS)
        return;
    loop->drawn_ms = now;
    size_t done = loop->done;
    char bar[BAR_WIDTH + 1] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH / loop->count ? '#' : '-';
    double rate = (double)done * 1e3 / (now - loop->start_ms);
    size_t left = (size_t)((double)(loop->count - done) / rate + 0.5);
    fprintf(stderr, "\r[%s] %zu/%zu %s, %.1f/s, %zu:%02zu left\033[K", bar, done, loop->count,
            loop->unit, rate, left / 60, left % 60);
}

static void *take_turns(void *context)
{
    struct loop *loop = context;
    int worker = loop->workers++;
    for (size_t index; (index = loop->next++) < loop->count;) {
        loop->work(loop->context, worker, index);
        loop->done++;
        if (worker == 0 && loop->unit)
            draw(loop);
    }
    return NULL;
}

void parallel_for(size_t count, int threads, const char *unit,
                  void (*work)(void *context, int worker, size_t index), void *context)
{
    struct loop loop = {.count = count, .work = work, .context = context, .start_ms = now_ms()};
    loop.drawn_ms = loop.start_ms;
    loop.unit = count > 1 && isatty(STDERR_FILENO) ? unit : NULL;
    pthread_t *helpers = allocate((size_t)threads, sizeof *helpers);
    size_t started = 0; /* the work gets done with however many can start */
    while (started + 1 < count && started + 1 < (size_t)threads &&
           pthread_create(&helpers[started], NULL, take_turns, &loop) == 0)
        started++;
    take_turns(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(helpers);
    if (loop.drawn_ms != loop.start_ms)
        fputs("\r\033[K", stderr);
}
