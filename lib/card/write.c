/* A card as JSON, with a line for each tensor and only the keys that it sets. */
#include <stdlib.h>
#include <string.h>

#include "card/card.h"
#include "tensor/decimal.h"
#include "tensor/json.h"

enum { LINE_BOUND = 512 }; /* of a tensor's line, without names and labels */

/* Writes a key, after a comma unless it is the first of its object. */
static char *put_key(char *out, const char *indent, const char *key)
{
    if (out[-1] != '{')
        out = stpcpy(out, *indent ? "," : ", ");
    return stpcpy(json_write_string(stpcpy(out, indent), key), ": ");
}

static char *put_choice(char *out, const char *key, const char *const words[], int choice)
{
    return choice ? json_write_string(put_key(out, "", key), words[choice - 1]) : out;
}

static char *put_flag(char *out, const char *key, bool flag)
{
    return flag ? stpcpy(put_key(out, "", key), "true") : out;
}

static char *put_channels(char *out, const char *key, const struct per_channel *channels)
{
    for (int c = 0; c < channels->count; c++)
        out = decimal_write_float(c ? stpcpy(out, ", ") : stpcpy(put_key(out, "", key), "["),
                                  channels->values[c]);
    return channels->count ? stpcpy(out, "]") : out;
}

static char *put_scale(char *out, const tosa_quantization *quantization)
{
    if (quantization->scale != 0)
        out = decimal_write_double(put_key(out, "", "scale"), quantization->scale);
    if (quantization->scale != 0 || quantization->zero_point)
        out = decimal_write_integer(put_key(out, "", "zero_point"), quantization->zero_point);
    return out;
}

static char *put_picture(char *out, const struct picture_settings *picture)
{
    out = stpcpy(put_key(out, "", "picture"), "{");
    out = put_choice(out, "layout", layout_words, picture->layout);
    out = put_choice(out, "channels", order_words, picture->order);
    if (picture->resize)
        out = decimal_write_integer(put_key(out, "", "resize"), picture->resize);
    out = put_choice(out, "filter", filter_words, picture->filter);
    out = put_channels(out, "mean", &picture->mean);
    return stpcpy(put_channels(out, "std", &picture->std), "}");
}

static char *put_labels(char *out, const tosa_card_output *output)
{
    out = stpcpy(put_key(out, "", "labels"), "[");
    for (size_t i = 0; i < output->n_labels; i++)
        out = json_write_string(i ? stpcpy(out, ", ") : out, output->labels[i]);
    return stpcpy(out, "]");
}

/* Opens an object on a line of its own. Closing one that has stayed empty takes it back. */
static char *open_object(char *out, const char *indent, const char *key)
{
    return stpcpy(put_key(out, indent, key), "{");
}

static char *close_object(char *start, char *out, const char *end)
{
    return out[-1] == '{' ? start : stpcpy(out, end);
}

static char *put_inputs(char *start, const tosa_card *card)
{
    const tosa_signature *signature = &card->info.signature;
    char *out = open_object(start, "\n  ", "inputs");
    for (size_t i = 0; i < signature->n_inputs; i++) {
        char *line = open_object(out, "\n    ", signature->inputs[i].name);
        line = put_scale(line, &card->quantization[i]);
        line = card->pictures[i].given ? put_picture(line, &card->pictures[i]) : line;
        out = close_object(out, line, "}");
    }
    return close_object(start, out, "\n  }");
}

static char *put_outputs(char *start, const tosa_card *card)
{
    const tosa_signature *signature = &card->info.signature;
    char *out = open_object(start, "\n  ", "outputs");
    for (size_t i = 0; i < signature->n_outputs; i++) {
        const tosa_card_output *output = &card->outputs[i];
        if (card_output_index(card, signature->outputs[i].name) != (int64_t)i)
            continue;
        char *line = open_object(out, "\n    ", signature->outputs[i].name);
        line = put_scale(line, &output->quantization);
        line = put_flag(line, "softmax", output->softmax);
        line = put_flag(line, "holds_classes", output->holds_classes);
        out = close_object(out, output->labels ? put_labels(line, output) : line, "}");
    }
    return close_object(start, out, "\n  }");
}

static char *put_state(char *start, const tosa_card *card)
{
    const tosa_signature *signature = &card->info.signature;
    char *out = open_object(start, "\n  ", "state");
    for (size_t i = 0; i < signature->n_inputs; i++)
        if (card->state[i] >= 0)
            out = json_write_string(put_key(out, "\n    ", signature->inputs[i].name),
                                    signature->outputs[card->state[i]].name);
    return close_object(start, out, "\n  }");
}

static size_t bound(const tosa_card *card)
{
    const tosa_signature *signature = &card->info.signature;
    size_t size = LINE_BOUND;
    for (size_t i = 0; i < signature->n_inputs; i++) {
        size += LINE_BOUND + 2 * json_string_bound(signature->inputs[i].name);
        size += card->state[i] < 0 ? 0 : json_string_bound(signature->outputs[card->state[i]].name);
    }
    for (size_t i = 0; i < signature->n_outputs; i++) {
        size += LINE_BOUND + json_string_bound(signature->outputs[i].name);
        for (size_t label = 0; label < card->outputs[i].n_labels; label++)
            size += 2 + json_string_bound(card->outputs[i].labels[label]);
    }
    return size;
}

bool card_write(tosa_card *card)
{
    char *text = malloc(bound(card));
    if (!text)
        return false;
    char *out = put_state(put_outputs(put_inputs(stpcpy(text, "{"), card), card), card);
    out = stpcpy(out, out == text + 1 ? "}\n" : "\n}\n");
    card->info.json = pool_string(&card->pool, text, (size_t)(out - text));
    free(text);
    return card->info.json;
}
