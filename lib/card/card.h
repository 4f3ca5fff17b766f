/* What the parts of a card share. */
#pragma once

#include <tosa/card.h>

#include "base/element.h"
#include "base/names.h"
#include "card/resize.h"

enum { CARD_MAX_SIZE = 16 << 20, PICTURE_MAX_SIDE = 1000000, MAX_CHANNELS = 4 };

/* A choice is 0 where the card does not make it, and else its place among the words, from 1. */
enum picture_layout { LAYOUT_NCHW = 1, LAYOUT_NHWC };
enum channel_order { ORDER_RGB = 1, ORDER_BGR };
extern const char *const layout_words[], *const order_words[], *const filter_words[];

struct per_channel {
    int count; /* 0 if it is not given, and 1 for every channel */
    float values[MAX_CHANNELS];
};

struct picture_settings {
    bool given;
    int layout, order, filter;
    int64_t resize;
    struct per_channel mean, std;
};

struct tosa_card {
    tosa_card_info info;
    tosa_quantization *quantization; /* these three have one for each input */
    struct picture_settings *pictures;
    int64_t *state;
    tosa_card_output *outputs;
    struct names input_names, output_names; /* to the first tensor of each name */
    struct pool pool;
};

/* The index of a tensor, or -1. */
int64_t card_input_index(const tosa_card *card, const char *name);
int64_t card_output_index(const tosa_card *card, const char *name);

/* Lays JSON over a card that is being made, checking each value alone. Labels go in `scratch`. */
bool card_read(tosa_card *card, struct pool *scratch, const char *text, size_t size,
               tosa_error *error);

/* Sets `info.json`. False when memory runs out. */
bool card_write(tosa_card *card);

/* Wider integers are mostly indices and counts. */
static inline bool looks_quantized(tosa_dtype dtype)
{
    return !dtype_is_float(dtype) && dtype != TOSA_BOOL && tosa_dtype_size(dtype) <= 2;
}

/* Says that real numbers need a scale for this "input" or "output", and returns false. */
bool fail_unscaled(const char *role, const tosa_tensor *tensor, tosa_error *error);

/* Where a picture's axes lie in an input. */
struct picture_axes {
    int height, width, channel; /* the last is -1 if there is none */
    int channels;
};

/* Finds the axes, and checks that the settings suit them. */
bool picture_axes(const tosa_tensor *input, const struct picture_settings *settings,
                  struct picture_axes *axes, tosa_error *error);

/* The length of the last axis that is not 1, from `first` on; or 1. */
int64_t class_count(const tosa_tensor *scores, int first);

/* How many leading axes of an output count samples: its first, if that is open and not alone. */
static inline int batch_axes(const tosa_tensor *output)
{
    return output->rank > 1 && output->shape[0] < 0;
}
