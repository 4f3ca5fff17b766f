/* Times the JSON codec beside loops over the C library's strtod and snprintf. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tosa/codec.h>

#include "base/element.h"
#include "support/random.h"

enum { COUNT = 150000 };

static char text[COUNT * 32];
static size_t text_size;
static int64_t data[COUNT];

static void write_ours(const tosa_tensor *tensor)
{
    char *end = stpcpy(tosa_json_write_data(stpcpy(text, "{\"inputs\":["), tensor), "]}");
    text_size = (size_t)(end - text);
}

static void write_libc(const tosa_tensor *tensor)
{
    char *out = text;
    for (size_t i = 0, count = tosa_tensor_count(tensor); i < count; i++)
        out += dtype_is_float(tensor->dtype)
                   ? sprintf(out, "%.9g,", load_float(tensor->dtype, data, i))
                   : sprintf(out, "%d,", (int)load_int(tensor->dtype, data, i));
}

static void read_ours(const tosa_tensor *tensor)
{
    tosa_inputs *inputs = tosa_inputs_new(&(tosa_signature){1, .inputs = tensor}, NULL, NULL);
    if (!inputs || !tosa_inputs_read_json(inputs, text, text_size, NULL))
        abort();
    tosa_inputs_free(inputs);
}

static void read_libc(const tosa_tensor *tensor)
{
    char *at = strrchr(text, '[');
    for (size_t i = 0, count = tosa_tensor_count(tensor); i < count; i++) {
        if (dtype_is_float(tensor->dtype))
            store_float(tensor->dtype, data, i, strtof(at + 1, &at));
        else
            store_int(tensor->dtype, data, i, strtol(at + 1, &at, 10));
    }
}

static double best_us(void (*job)(const tosa_tensor *), const tosa_tensor *tensor)
{
    double best = INFINITY;
    for (int round = 0; round < 20; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        job(tensor);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        best = fmin(best, (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3);
    }
    return best;
}

static void race(tosa_dtype dtype, int count)
{
    tosa_tensor tensor = {"x", dtype, 1, {count}, data};
    uint64_t seed = 1;
    for (int i = 0; i < count; i++) {
        if (dtype_is_float(dtype))
            store_float(dtype, data, i, 3 * random_float(&seed));
        else
            store_int(dtype, data, i, random_int(&seed, dtype_min(dtype), dtype_max(dtype)));
    }
    double their_write = best_us(write_libc, &tensor), our_write = best_us(write_ours, &tensor);
    double their_read = best_us(read_libc, &tensor), our_read = best_us(read_ours, &tensor);
    printf("%6d %-5s  read %8.1f us (%4.1fx libc)  write %8.1f us (%4.1fx libc)\n", count,
           tosa_dtype_name(dtype), our_read, their_read / our_read, our_write,
           their_write / our_write);
}

int main(void)
{
    race(TOSA_INT8, 640);
    race(TOSA_INT8, COUNT);
    race(TOSA_UINT8, COUNT);
    race(TOSA_INT32, COUNT);
    race(TOSA_FP32, COUNT);
    return 0;
}
