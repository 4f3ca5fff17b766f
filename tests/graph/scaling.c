/* Times loading and compiling graphs of 10,000 and of 100,000 operators, and prints the ratios. */
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <tosa/tosa.h>

enum { SMALL = 10000, LARGE = 100000, ROUNDS = 5 };

/* Operator i of n writes tensor i from tensor i - 1 and one other. Tensor 0 is the input. */
static const struct layout {
    const char *name, *type;
    int reach; /* how far back the other is; 0 for tensor n - i, which keeps half of them alive */
    bool reversed;
} layouts[] = {
    {"chain", "FP32", 1, false},
    {"integer chain", "INT32", 3, false},
    {"listed backwards", "FP32", 3, true},
    {"long skips", "FP32", 0, false},
};

static void write_graph(FILE *out, const struct layout *layout, int n)
{
    static const char *const operators[] = {"ADD", "MAXIMUM", "SUB", "MINIMUM"};
    fputs("{version: {_major: 1, _minor: 0, _patch: 0}, regions: [{name: \"main\", blocks: [{"
          "name: \"main\", operators: [",
          out);
    for (int listed = 1; listed <= n; listed++) {
        int i = layout->reversed ? n + 1 - listed : listed;
        int other = layout->reach ? i - layout->reach : n - i;
        fprintf(out, "{op: \"%s\", inputs: [\"t%d\", \"t%d\"], outputs: [\"t%d\"]},\n",
                operators[i % 4], i - 1, other >= 0 && other < i ? other : 0, i);
    }
    fputs("], tensors: [", out);
    for (int i = 0; i <= n; i++)
        fprintf(out, "{name: \"t%d\", shape: [4, 16], type: \"%s\"},\n", i, layout->type);
    fprintf(out, "], inputs: [\"t0\"], outputs: [\"t%d\"]}]}]}", n);
}

/* The least processor time, in milliseconds. */
static double time_graph(const struct layout *layout, int n)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write_graph(out, layout, n);
    fclose(out);
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        tosa_error error;
        malloc_trim(0); /* so that both sizes pay for fresh pages */
        clock_t start = clock();
        tosa_graph *graph = tosa_graph_load(text, size, &error);
        tosa_plan *plan = graph ? tosa_compile(graph, NULL, &error) : NULL;
        best = fmin(best, 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC);
        if (!plan) {
            fprintf(stderr, "%s: %s\n", layout->name, error.message);
            exit(1);
        }
        tosa_plan_free(plan);
        tosa_graph_free(graph);
    }
    free(text);
    return best;
}

int main(void)
{
    printf("%-18s %12s %12s %6s\n", "operators", "10,000", "100,000", "ratio");
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        double small = time_graph(&layouts[i], SMALL), large = time_graph(&layouts[i], LARGE);
        printf("%-18s %9.1f ms %9.1f ms %6.1f\n", layouts[i].name, small, large, large / small);
    }
    return 0;
}
