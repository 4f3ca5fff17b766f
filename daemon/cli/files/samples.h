/* From the arguments [NAME=]FILE and [NAME=]FOLDER to the inputs of runs. */
#pragma once

#include <tosa/card.h>

#include "cli/files/files.h"

struct samples {
    const tosa_signature *signature;
    const tosa_card *card; /* NULL if there can be no pictures */
    tosa_input_options options;
    bool real;             /* the values are real numbers, for the card to quantize */
    bool zero_state;       /* the card's state may be left out */
    bool split_open_batch; /* take an open leading dimension as that many samples */
    struct strings names;  /* of the inputs; "" for the next one in order */
    struct strings paths;

    /* A data set: the files that its folders have in common, or that are listed one by one. */
    struct strings entries;
    bool listed, by_class; /* if by class, each entry starts with its class's folder */
    bool pictures;         /* an input is one, by its name */
};

/* One file for each input, which may still hold a batch. */
struct input_set {
    tosa_inputs *inputs;
    size_t n_files;
    struct contents *files;
};

struct samples samples_find(const tosa_signature *signature, const tosa_card *card,
                            char **arguments, size_t count);
void samples_add(struct samples *samples, const char *name, const char *path);
void samples_free(struct samples *samples);

/* The file that argument `index` has for an entry, which may be NULL; from malloc. */
char *samples_path(const struct samples *samples, size_t index, const char *entry);

/* Reads one of the entries, or with NULL the files that were named. */
struct input_set samples_read(const struct samples *samples, const char *entry);

/* Reads files that must make one sample. With none it makes one up, with 1 for open dimensions. */
struct input_set samples_read_one(const tosa_signature *signature, const tosa_card *card,
                                  char **arguments, size_t count);

void input_set_free(struct input_set *set);
