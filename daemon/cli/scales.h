/* The scales and zero points that a graph's file lacks, from options: [NAME=]SCALE[,ZERO_POINT]. */
#pragma once

#include <argp.h>

#include <tosa/card.h>

#include "cli/support.h"

struct scales {
    struct strings names; /* "" for the next tensor in order, until they are bound */
    tosa_quantization *values;
};

void scales_add(struct scales *scales, const struct argp_state *state, const char *text);

/* Names the unnamed ones after a signature's inputs or outputs. */
void scales_bind(struct scales *scales, size_t count, const tosa_tensor tensors[]);

/* One for each tensor, from malloc. Every scale must be for one of them, and that of integers. */
tosa_quantization *scales_spread(const struct scales *scales, size_t count,
                                 const tosa_tensor tensors[]);

/* The same, as a card's "inputs" or "outputs". */
json_t *scales_to_json(const struct scales *scales, size_t count, const tosa_tensor tensors[]);

/* Replaces each tensor that has a scale, here or else in any `card`, with its real values. */
void scales_dequantize(const struct scales *scales, const tosa_card *card,
                       const struct tensors *tensors);

void scales_free(struct scales *scales);
