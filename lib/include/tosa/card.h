/*
 * A model's card: what its graph does not say about itself, such as scales, how a picture becomes
 * an input, labels, and which outputs feed which inputs. docs/cards.md gives the JSON.
 *
 * A card is immutable and keeps nothing of what it was made from, so threads may share it and it
 * may outlive its graph.
 */
#ifndef TOSA_CARD_H
#define TOSA_CARD_H

#include <tosa/codec.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tosa_card tosa_card;

/* What a graph's file carries, with the JSON laid over it key by key; `size` may be 0. Bad JSON is
 * TOSA_MALFORMED, and a key, tensor or value that does not suit the graph is TOSA_BAD_INPUT. */
TOSA_API tosa_card *tosa_card_new(const tosa_graph_info *graph, const char *json, size_t size,
                                  tosa_error *error);

/* A new card: this one with more JSON laid over it. A null takes a key away. */
TOSA_API tosa_card *tosa_card_overlay(const tosa_card *card, const char *json, size_t size,
                                      tosa_error *error);
TOSA_API void tosa_card_free(tosa_card *card);

typedef struct tosa_card_info {
    const char *json; /* the whole card, indented and terminated */
    size_t size;      /* bytes that the card holds */
    tosa_signature signature;
    const tosa_quantization *quantization; /* one per input, as tosa_input_options takes them */
    const int64_t *state;                  /* one per input: the output that feeds it, or -1 */
    size_t n_states;                       /* how many inputs are fed */
} tosa_card_info;

TOSA_API const tosa_card_info *tosa_card_describe(const tosa_card *card);

/* Outputs */

typedef struct tosa_card_output {
    tosa_quantization quantization; /* for tosa_tensor_to_floats */
    bool softmax;                   /* its real values are logits */
    bool holds_classes;             /* its values index the labels, and no axis does */
    size_t n_labels;
    const char *const *labels;
} tosa_card_output;

/* All zero for a tensor that the card does not know, such as an intermediate one. */
TOSA_API const tosa_card_output *tosa_card_find_output(const tosa_card *card, const char *name);

/* For a run in real numbers: checks that the card has a scale for each of these outputs that looks
 * quantized, being of 16 bits or fewer. */
TOSA_API bool tosa_card_check_real(const tosa_card *card, size_t count, const tosa_tensor tensors[],
                                   tosa_error *error);

typedef struct tosa_class {
    size_t index;
    const char *label; /* the card's own, or NULL */
    double score;      /* real, and after the softmax if the card asks for one */
} tosa_class;

typedef struct tosa_ranking {
    size_t output; /* which of the tensors was ranked */
    size_t rows, classes, depth;
    const tosa_class *best; /* `depth` for each row, best first; of equals the first, NaN last */
} tosa_ranking;

/* The best `depth` classes in each row of a run's scores. Of several outputs it takes the only one
 * with labels, or else the only one that is not state. The classes lie along the last axis that is
 * not 1, nor the first if there are several `samples`. Free the result before the card. */
TOSA_API tosa_ranking *tosa_card_rank(const tosa_card *card, size_t count,
                                      const tosa_tensor outputs[], size_t samples, size_t depth,
                                      const tosa_guard *guard, tosa_error *error);
TOSA_API void tosa_ranking_free(tosa_ranking *ranking);

/* `[{"index", "label", "score"}, ...]`; or, if `batch` or there are several rows, a list of those.
 * A class with no label has null. */
TOSA_API size_t tosa_json_ranking_bound(const tosa_ranking *ranking);
TOSA_API char *tosa_json_write_ranking(char *out, const tosa_ranking *ranking, bool batch);

/* Inputs. In what follows, `inputs` must have been made for the card's signature. */

/* Makes all that is added from now on real numbers, to be quantized by the card's scales; raw bytes
 * are then FP32. It fails if an input that looks quantized has no scale. It borrows the card. */
TOSA_API bool tosa_card_use_real(const tosa_card *card, tosa_inputs *inputs, tosa_error *error);

/* Gives each input that is state the value that it takes if it is left out: the tensor in `last`
 * that has its output's name, or else real zeros, with 1 for an open dimension. Call it before
 * `inputs` is finished. It borrows the card, `last` and its data, which has all the samples
 * stacked. */
TOSA_API bool tosa_card_add_state(const tosa_card *card, tosa_inputs *inputs, size_t count,
                                  const tosa_tensor last[], tosa_error *error);

typedef struct tosa_pixels {
    const uint8_t *data; /* rows from the top, with no padding */
    int width, height;
    int channels;    /* 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA */
    int orientation; /* EXIF's, from 1 to 8; 0 is upright too */
    /* `data` has one pixel for each square of this side, so `width / reduction`, rounded up, in a
     * row. 0 means 1. */
    int reduction;
} tosa_pixels;

/* Checks, before a picture is decoded, that the input can take it. `data` is not read. It sets
 * `reduction` to the most that leaves the result practically the same. */
TOSA_API bool tosa_card_check_pixels(const tosa_card *card, const tosa_inputs *inputs,
                                     const char *name, tosa_pixels *pixels, tosa_error *error);

/* Turns a picture upright, resizes, crops, normalises and quantizes it, as sample `index` of an
 * input's `count`: call it for each index in turn. A NULL name means the first input with no value
 * that takes pictures. It keeps nothing of `pixels`. `guard` may be NULL. */
TOSA_API bool tosa_card_add_pixels(const tosa_card *card, tosa_inputs *inputs, const char *name,
                                   const tosa_pixels *pixels, size_t index, size_t count,
                                   const tosa_guard *guard, tosa_error *error);

#ifdef __cplusplus
}
#endif

#endif
