/* How one picture becomes one input. */
#pragma once

#include "card/card.h"

struct picture_job {
    size_t index;
    const tosa_tensor *input; /* as the graph declares it */
    const struct picture_settings *settings;
    tosa_quantization quantization;
    struct picture_axes axes;
    bool turned;                   /* the picture is stored on its side */
    struct resize_axis horizontal; /* of the upright picture */
    struct resize_axis vertical;
};

/* Finds the input, checks that it can take the picture, and works out the sizes. */
bool picture_plan(struct picture_job *job, const tosa_card *card, const tosa_inputs *inputs,
                  const char *name, const tosa_pixels *pixels, tosa_error *error);
