/* The graph that a subcommand is given, with the options that all of them take. */
#pragma once

#include <argp.h>

#include "cli/files.h"

enum { MAX_THREADS = 1024 };

struct model {
    const char *path;
    char **arguments; /* those after the graph: its inputs */
    size_t n_arguments;
    tosa_compile_options options;
    /* Once it is loaded. */
    struct contents file;
    tosa_graph *graph;
    const tosa_graph_info *info;
};

/* A child parser, whose input is a `struct model`. */
extern const struct argp model_argp;

/* Parses a subcommand's line, or exits. */
void parse_command(const struct argp *argp, int argc, char **argv, void *input);

/* An option's value from 1 to `most`. */
size_t parse_count(const struct argp_state *state, const char *option, const char *text,
                   size_t most);

void model_load(struct model *model);

/* `inputs` gives the shapes of a dynamic graph. */
tosa_plan *model_compile(const struct model *model, const tosa_tensor inputs[]);
void model_free(struct model *model);

/* A plan's steps as a table, and as JSON. `step_ms` may be NULL. */
void steps_print(const struct model *model, const tosa_plan_info *plan, const double step_ms[]);
json_t *steps_to_json(const struct model *model, const tosa_plan_info *plan,
                      const double step_ms[]);
