#include "cli/commands/steps.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const tosa_tensor *)a)->name, ((const tosa_tensor *)b)->name);
}

static void keep(void *node)
{
    (void)node;
}

/* The graph's tensor that each step writes, or NULL for one that the compiler made. */
static const tosa_tensor **find_outputs(const tosa_graph_info *graph, const tosa_plan_info *plan)
{
    void *tree = NULL;
    for (size_t i = 0; i < graph->n_operators; i++)
        for (size_t j = 0; j < graph->operators[i].n_outputs; j++)
            need(tsearch(&graph->operators[i].outputs[j], &tree, compare_names));
    const tosa_tensor **outputs = allocate(plan->n_steps, sizeof *outputs);
    for (size_t i = 0; i < plan->n_steps; i++) {
        tosa_tensor key = {.name = plan->steps[i].output};
        const tosa_tensor **found = tfind(&key, &tree, compare_names);
        outputs[i] = found ? *found : NULL;
    }
    tdestroy(tree, keep);
    return outputs;
}

static double gmacs(const tosa_step *step, double ms)
{
    return ms > 0 ? (double)step->macs / ms / 1e6 : 0;
}

static void print_time(const tosa_step *step, double ms, double total_ms)
{
    printf(" %9.4f %5.1f", ms, total_ms > 0 ? 100 * ms / total_ms : 0);
    if (step->macs)
        printf(" %7.1f", gmacs(step, ms));
    else
        printf(" %7s", "");
}

void steps_print(const struct model *model, const tosa_plan_info *plan, const double step_ms[])
{
    int kernel_width = (int)strlen("kernel");
    double total_ms = 0;
    for (size_t i = 0; i < plan->n_steps; i++) {
        int width = (int)strlen(plan->steps[i].kernel);
        kernel_width = width > kernel_width ? width : kernel_width;
        total_ms += step_ms ? step_ms[i] : 0;
    }
    printf("%6s%s %10s  %-*s  %-20s  %s\n", "step", step_ms ? "        ms     %  GMAC/s" : "",
           "MACs", kernel_width, "kernel", "output shape", "operators");
    const tosa_tensor **outputs = find_outputs(model->info, plan);
    for (size_t i = 0; i < plan->n_steps; i++) {
        const tosa_step *step = &plan->steps[i];
        struct words shape = {""};
        if (outputs[i])
            shape = describe_shape(outputs[i]->rank, outputs[i]->shape);
        printf("%6zu", i);
        if (step_ms)
            print_time(step, step_ms[i], total_ms);
        printf(" %10.0ju  %-*s  %-20s  %s\n", (uintmax_t)step->macs, kernel_width, step->kernel,
               shape.text, step->operators);
    }
    free(outputs);
}

json_t *steps_to_json(const struct model *model, const tosa_plan_info *plan, const double step_ms[])
{
    const tosa_tensor **outputs = find_outputs(model->info, plan);
    json_t *steps = json_array();
    for (size_t i = 0; i < plan->n_steps; i++) {
        const tosa_step *step = &plan->steps[i];
        json_t *item = need(json_pack("{s:s, s:s, s:s, s:o?, s:I}", "kernel", step->kernel,
                                      "operators", step->operators, "output", step->output, "shape",
                                      outputs[i] ? shape_to_json(outputs[i]) : NULL, "macs",
                                      (json_int_t)step->macs));
        if (step_ms) {
            json_object_set_new(item, "ms", json_real(step_ms[i]));
            json_object_set_new(item, "gmac_per_s", json_real(gmacs(step, step_ms[i])));
        }
        json_array_append_new(steps, item);
    }
    free(outputs);
    return steps;
}
