/* Small INT32 graphs in text form, each from malloc. Their first output is `y`. */
#pragma once

/* A card that gives `y` one label. */
#define LABELLED "{\"outputs\": {\"y\": {\"labels\": [\"a\"]}}}"

/* sum = x + value and y = sum, where x has `size` elements, or any number for -1. The constant has
 * `weight` elements, either 1 or `size`. */
char *graph_adder(int value, int size, int weight);

/* y = (total += x), where the variable `total` starts at 0. */
char *graph_accumulator(void);

/* y = x + before, whose second input is for a card to feed from `y`. */
char *graph_recurrent(void);

/* y = x, and all = CONCAT(before, x), whose open input `before` is for a card to feed from `all`.
 */
char *graph_growing(void);

/* y = x, by a branch on whether x is positive. If it is, that takes `side * side` comparisons. */
char *graph_branch(int side);

/* y = x - step - step - ... down to 0 or below. With a step of 0 it never ends. */
char *graph_countdown(int step);

/* y = x, for `side` elements, by way of `side * side` comparisons. */
char *graph_square(int side);
