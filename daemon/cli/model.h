/* The graph that a subcommand is given, with its card and the options that all of them take. */
#pragma once

#include <argp.h>

#include <tosa/card.h>

#include "cli/files/files.h"

enum { MAX_THREADS = 1024 };

struct model {
    const char *path;
    char **arguments; /* those after the graph: its inputs */
    size_t n_arguments;
    tosa_compile_options options;
    bool bare; /* no card beside the graph counts */
    /* Once it is loaded. A model on a daemon has just the card. */
    struct contents file;
    tosa_model *loaded;
    const tosa_graph_info *info;
    tosa_card *card;
};

/* Child parsers, whose input is a `struct model`: for the arguments, and for the options too. */
extern const struct argp graph_argp, model_argp;

/* Parses a subcommand's line, or exits. */
void parse_command(const struct argp *argp, int argc, char **argv, void *input);

/* An option's value from 1 to `most`. */
size_t parse_count(const struct argp_state *state, const char *option, const char *text,
                   size_t most);

void model_load(struct model *model);

/* `inputs` gives the shapes of a dynamic graph. */
tosa_plan *model_compile(const struct model *model, const tosa_tensor inputs[]);
void model_free(struct model *model);

/* The STEM.card.json beside a graph, from malloc; or NULL if there is none. */
char *card_beside(const char *graph);

/* Makes the card from a graph, the JSON, which may be empty, and the file beside the graph. */
void model_load_card(struct model *model, const tosa_graph_info *graph, const char *json);

/* Lays JSON, which it frees, over the card. `source` starts an error's message. */
void model_amend_card(struct model *model, const char *source, json_t *json);

/* Gives one of the signature's outputs the labels in a file. */
void model_add_labels(struct model *model, const tosa_tensor *output, const char *path);

/* The first output that has labels or is a detector's classes, which are floats; or else the first
 * that is not state. NULL for none. */
const tosa_tensor *find_scores(const tosa_card *card, size_t count, const tosa_tensor outputs[]);
