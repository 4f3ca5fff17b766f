/* Reads a number, or a list of them nested to any shape, straight into a tensor's elements. */
#pragma once

#include "tensor/inputs.h"
#include "tensor/json.h"

struct numbers {
    const tosa_inputs *inputs;    /* whose limit on memory holds */
    const char *name;             /* of the input, for messages */
    struct conversion conversion; /* a misfit is noted here, and the reading goes on */
    struct extent extent;
    void *data; /* from malloc, and the caller's to free */
    size_t capacity;
    size_t pause; /* the count, within the capacity, at which to poll the guard and to grow */
};

/* `expected` is a guess at the count. */
bool json_numbers(struct json *json, struct numbers *numbers, size_t expected);
