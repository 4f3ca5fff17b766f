/* From the arguments [NAME=]FILE and [NAME=]FOLDER to the inputs of runs. */
#pragma once

#include "cli/files.h"

struct samples {
    const tosa_signature *signature;
    tosa_input_options options;
    bool split_open_batch; /* take an open leading dimension as that many samples */
    struct strings names;  /* of the inputs; "" for the next one in order */
    struct strings paths;
    struct strings entries; /* the files that the folders have in common, if there are folders */
};

/* One file for each input, which may still hold a batch. */
struct input_set {
    tosa_inputs *inputs;
    size_t n_files;
    struct contents *files;
};

struct samples samples_find(const tosa_signature *signature, char **arguments, size_t count);
void samples_add(struct samples *samples, const char *name, const char *path);
void samples_free(struct samples *samples);

/* Reads one of the entries, or with NULL the files that were named. */
struct input_set samples_read(const struct samples *samples, const char *entry);

/* Reads files that must make one sample. With none it makes one up, with 1 for open dimensions. */
struct input_set samples_read_one(const tosa_signature *signature, char **arguments, size_t count);

void input_set_free(struct input_set *set);
