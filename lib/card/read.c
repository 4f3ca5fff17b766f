/* Lays JSON over a card, as a JSON merge patch does: objects merge, and a null takes a key away. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "card/card.h"
#include "tensor/decimal.h"
#include "tensor/json.h"
#include "tensor/text.h"

const char *const layout_words[] = {"NCHW", "NHWC", NULL};
const char *const order_words[] = {"RGB", "BGR", NULL};
const char *const filter_words[] = {
    [FILTER_BILINEAR] = "bilinear", [FILTER_BICUBIC] = "bicubic", [FILTER_LANCZOS] = "lanczos",
    [FILTER_HAMMING] = "hamming",   [FILTER_BOX] = "box",         [FILTER_NEAREST] = "nearest",
    [FILTER_COUNT] = NULL,
};

struct card_reader {
    tosa_card *card;
    struct pool *scratch;
    const char *role, *name; /* of the tensor at hand, such as "input" and "x" */
    int64_t index;
    const char *key;   /* of the value at hand */
    unsigned sections; /* a bit for each that was read */
};

/* Messages */

/* Ends a message with the place of the next value. */
static bool locate(struct json *json)
{
    json_peek(json);
    return json_locate(json);
}

static bool fail_value(struct json *json, const struct card_reader *reader, const char *expected)
{
    if (!json_skip(&(struct json){json->start, json->at, json->end, json->error}, NULL))
        return false;
    error_set(json->error, TOSA_BAD_INPUT, "in the card, \"%s\"", reader->key);
    if (reader->name)
        error_append(json->error, " of %s \"%s\"", reader->role, reader->name);
    error_append(json->error, " must be %s,", expected);
    return locate(json);
}

static void append_words(tosa_error *error, const char *const words[], const char *last)
{
    for (size_t i = 0; words[i]; i++)
        error_append(error, "%s\"%s\"", !i ? "" : words[i + 1] ? ", " : last, words[i]);
}

/* The place of a key among those that an object takes, or -1. */
static int find_key(struct json *json, struct card_reader *reader, const char *key,
                    const char *const keys[])
{
    reader->key = key;
    for (int i = 0; keys[i]; i++)
        if (strcmp(key, keys[i]) == 0)
            return i;
    error_set(json->error, TOSA_BAD_INPUT, "the card has the unknown key \"%s\"", key);
    if (reader->name)
        error_append(json->error, " for %s \"%s\"", reader->role, reader->name);
    locate(json);
    error_append(json->error, "; the keys there are ");
    append_words(json->error, keys, " and ");
    return -1;
}

static bool find_tensor(struct json *json, struct card_reader *reader, bool input, const char *name)
{
    const tosa_signature *signature = &reader->card->info.signature;
    size_t count = input ? signature->n_inputs : signature->n_outputs;
    const tosa_tensor *tensors = input ? signature->inputs : signature->outputs;
    reader->role = input ? "input" : "output";
    reader->index = (input ? card_input_index : card_output_index)(reader->card, name);
    if (reader->index >= 0) {
        reader->name = tensors[reader->index].name;
        return true;
    }
    error_set(json->error, TOSA_BAD_INPUT, "the card names the %s \"%s\", but the graph has %s",
              reader->role, name, count ? "only" : "none");
    for (size_t i = 0; i < count; i++)
        error_append(json->error, "%s \"%s\"", i ? "," : "", tensors[i].name);
    return false;
}

/* Values. Each reader takes a null as zero. */

static bool take_null(struct json *json)
{
    return json_take_word(json, "null");
}

static bool read_object(struct json *json, struct card_reader *reader, json_item *member)
{
    return json_peek(json) == '{' ? json_each_member(json, member, reader)
                                  : fail_value(json, reader, "an object");
}

static bool read_flag(struct json *json, const struct card_reader *reader, bool *flag)
{
    *flag = json_take_word(json, "true");
    return *flag || json_take_word(json, "false") || take_null(json) ||
           fail_value(json, reader, "true or false");
}

/* Where the next number ends, or NULL. */
static const char *peek_number(struct json *json, struct decimal *number)
{
    json_peek(json);
    return decimal_scan(number, json->at, json->end);
}

static bool read_integer(struct json *json, const struct card_reader *reader, int64_t least,
                         const char *expected, int64_t *value)
{
    struct decimal number;
    const char *end = peek_number(json, &number);
    *value = 0;
    if (take_null(json))
        return true;
    if (!end || decimal_to_integer(&number, value) || *value < least)
        return fail_value(json, reader, expected);
    json->at = end;
    return true;
}

static bool read_scale(struct json *json, const struct card_reader *reader, double *scale)
{
    struct decimal number;
    const char *end = peek_number(json, &number);
    *scale = end ? decimal_to_double(&number) : 0;
    if (*scale > 0)
        json->at = end;
    return *scale > 0 || take_null(json) || fail_value(json, reader, "a number above 0");
}

static bool read_choice(struct json *json, const struct card_reader *reader,
                        const char *const words[], int *choice)
{
    *choice = 0;
    if (take_null(json))
        return true;
    struct json start = *json;
    char *word = json_peek(json) == '"' ? json_read_string(json, NULL, &(size_t){0}) : NULL;
    for (int i = 0; word && words[i]; i++)
        *choice = text_same_word(word, words[i]) ? i + 1 : *choice;
    free(word);
    if (*choice)
        return true;
    tosa_error expected = {0};
    append_words(&expected, words, " or ");
    return fail_value(&start, reader, expected.message);
}

static bool read_channel(struct json *json, const char *key, void *context)
{
    (void)key;
    struct per_channel *channels = context;
    struct decimal number;
    const char *end = peek_number(json, &number);
    if (!end || channels->count == MAX_CHANNELS)
        return false;
    json->at = end;
    channels->values[channels->count] = decimal_to_float(&number);
    return isfinite(channels->values[channels->count++]);
}

static bool read_channels(struct json *json, const struct card_reader *reader, bool divides,
                          struct per_channel *channels)
{
    *channels = (struct per_channel){0};
    if (take_null(json))
        return true;
    struct json start = *json;
    bool ok = json_peek(json) == '[' ? json_each_element(json, read_channel, channels)
                                     : read_channel(json, NULL, channels);
    for (int c = 0; divides && c < channels->count; c++)
        ok &= isnormal(channels->values[c]) != 0;
    return (ok && channels->count) ||
           fail_value(&start, reader,
                      divides ? "a number other than 0, or a list of one for each channel"
                              : "a number, or a list of one for each channel");
}

/* Labels are counted first, so that they take two blocks however many there are. */
struct label_reader {
    const struct card_reader *reader;
    size_t count;
    const char **labels;
    char *text;
};

static bool count_label(struct json *json, const char *key, void *context)
{
    (void)key;
    struct label_reader *list = context;
    list->count++;
    return json_peek(json) == '"' ? json_skip(json, NULL)
                                  : fail_value(json, list->reader, "a list of strings");
}

static bool read_label(struct json *json, const char *key, void *context)
{
    (void)key;
    struct label_reader *list = context;
    char *label = json_read_string(json, NULL, &(size_t){0});
    if (!label)
        return false;
    list->labels[list->count++] = list->text;
    list->text = stpcpy(list->text, label) + 1;
    free(label);
    return true;
}

static bool read_labels(struct json *json, const struct card_reader *reader,
                        tosa_card_output *output)
{
    output->n_labels = 0;
    output->labels = NULL;
    if (take_null(json))
        return true;
    if (json_peek(json) != '[')
        return fail_value(json, reader, "a list of strings");
    struct json ahead = *json;
    struct label_reader list = {.reader = reader};
    if (!json_each_element(&ahead, count_label, &list))
        return false;
    output->n_labels = list.count;
    output->labels = list.labels = pool_alloc(reader->scratch, list.count, sizeof *list.labels);
    list.text = pool_alloc(reader->scratch, (size_t)(ahead.at - json->at), 1);
    list.count = 0;
    return list.labels && list.text ? json_each_element(json, read_label, &list)
                                    : FAIL_NO_MEMORY(json->error);
}

/* Objects */

static bool read_picture_key(struct json *json, const char *key, void *context)
{
    enum { LAYOUT, CHANNELS, RESIZE, FILTER, MEAN, STD };
    static const char *const keys[] = {"layout", "channels", "resize", "filter",
                                       "mean",   "std",      NULL};
    struct card_reader *reader = context;
    struct picture_settings *picture = &reader->card->pictures[reader->index];
    switch (find_key(json, reader, key, keys)) {
    case LAYOUT:
        return read_choice(json, reader, layout_words, &picture->layout);
    case CHANNELS:
        return read_choice(json, reader, order_words, &picture->order);
    case RESIZE:
        return read_integer(json, reader, 1, "one whole number, the pixels of the shorter side",
                            &picture->resize);
    case FILTER:
        return read_choice(json, reader, filter_words, &picture->filter);
    case MEAN:
        return read_channels(json, reader, false, &picture->mean);
    case STD:
        return read_channels(json, reader, true, &picture->std);
    default:
        return false;
    }
}

static bool read_input_key(struct json *json, const char *key, void *context)
{
    enum { SCALE, ZERO_POINT, PICTURE };
    static const char *const keys[] = {"scale", "zero_point", "picture", NULL};
    struct card_reader *reader = context;
    tosa_quantization *quantization = &reader->card->quantization[reader->index];
    struct picture_settings *picture = &reader->card->pictures[reader->index];
    switch (find_key(json, reader, key, keys)) {
    case SCALE:
        return read_scale(json, reader, &quantization->scale);
    case ZERO_POINT:
        return read_integer(json, reader, INT64_MIN, "a whole number", &quantization->zero_point);
    case PICTURE:
        picture->given = !take_null(json);
        if (!picture->given)
            *picture = (struct picture_settings){0};
        return !picture->given || read_object(json, reader, read_picture_key);
    default:
        return false;
    }
}

static bool read_output_key(struct json *json, const char *key, void *context)
{
    enum { SCALE, ZERO_POINT, SOFTMAX, LABELS, HOLDS_CLASSES };
    static const char *const keys[] = {"scale",  "zero_point",    "softmax",
                                       "labels", "holds_classes", NULL};
    struct card_reader *reader = context;
    tosa_card_output *output = &reader->card->outputs[reader->index];
    switch (find_key(json, reader, key, keys)) {
    case SCALE:
        return read_scale(json, reader, &output->quantization.scale);
    case ZERO_POINT:
        return read_integer(json, reader, INT64_MIN, "a whole number",
                            &output->quantization.zero_point);
    case SOFTMAX:
        return read_flag(json, reader, &output->softmax);
    case LABELS:
        return read_labels(json, reader, output);
    case HOLDS_CLASSES:
        return read_flag(json, reader, &output->holds_classes);
    default:
        return false;
    }
}

static bool read_tensor(struct json *json, struct card_reader *reader, json_item *member)
{
    return json_peek(json) == '{'
               ? json_each_member(json, member, reader)
               : fail_value(json, &(struct card_reader){.key = reader->name}, "an object");
}

static void clear_input(tosa_card *card, size_t index)
{
    card->quantization[index] = (tosa_quantization){0};
    card->pictures[index] = (struct picture_settings){0};
}

static bool read_input(struct json *json, const char *name, void *context)
{
    struct card_reader reader = *(struct card_reader *)context;
    if (!find_tensor(json, &reader, true, name))
        return false;
    if (!take_null(json))
        return read_tensor(json, &reader, read_input_key);
    clear_input(reader.card, (size_t)reader.index);
    return true;
}

static bool read_output(struct json *json, const char *name, void *context)
{
    struct card_reader reader = *(struct card_reader *)context;
    if (!find_tensor(json, &reader, false, name))
        return false;
    if (!take_null(json))
        return read_tensor(json, &reader, read_output_key);
    reader.card->outputs[reader.index] = (tosa_card_output){0};
    return true;
}

static bool read_state(struct json *json, const char *name, void *context)
{
    struct card_reader reader = *(struct card_reader *)context;
    if (!find_tensor(json, &reader, true, name))
        return false;
    int64_t *source = &reader.card->state[reader.index];
    *source = -1;
    if (take_null(json))
        return true;
    if (json_peek(json) != '"')
        return fail_value(json, &reader, "the name of an output");
    char *output = json_read_string(json, NULL, &(size_t){0});
    bool ok = output && find_tensor(json, &reader, false, output);
    *source = ok ? reader.index : -1;
    free(output);
    return ok;
}

enum { INPUTS, OUTPUTS, STATE };

static void clear_section(tosa_card *card, int section)
{
    const tosa_signature *signature = &card->info.signature;
    for (size_t i = 0; section == INPUTS && i < signature->n_inputs; i++)
        clear_input(card, i);
    if (section == OUTPUTS)
        memset(card->outputs, 0, signature->n_outputs * sizeof *card->outputs);
    if (section == STATE)
        memset(card->state, -1, signature->n_inputs * sizeof *card->state);
}

static bool read_section(struct json *json, const char *key, void *context)
{
    static const char *const keys[] = {"inputs", "outputs", "state", NULL};
    static json_item *const members[] = {read_input, read_output, read_state};
    struct card_reader *reader = context;
    int section = find_key(json, reader, key, keys);
    if (section < 0)
        return false;
    if (reader->sections & 1U << section)
        return FAIL(json->error, TOSA_BAD_INPUT, "the card has \"%s\" twice", key);
    reader->sections |= 1U << section;
    if (!take_null(json))
        return read_object(json, reader, members[section]);
    clear_section(reader->card, section);
    return true;
}

static bool read_document(struct card_reader *reader, const char *text, size_t size,
                          tosa_error *error)
{
    struct json json = json_open(text, size, 0, error), odd = json;
    odd.at += utf8_span(odd.at);
    if (odd.at < json.end) {
        error_set(error, TOSA_MALFORMED, "the card is not UTF-8 text");
        return json_locate(&odd);
    }
    return json_each_member(&json, read_section, reader) &&
           (json_peek(&json) < 0 || json_expected(&json, "the end of the card"));
}

bool card_read(tosa_card *card, struct pool *scratch, const char *text, size_t size,
               tosa_error *error)
{
    if (size > CARD_MAX_SIZE)
        return FAIL(error, TOSA_TOO_LARGE, "the card is larger than the limit of %d bytes",
                    CARD_MAX_SIZE);
    struct card_reader reader = {.card = card, .scratch = scratch};
    char *decoded = text_decode(text, &size, error);
    bool ok = decoded && read_document(&reader, decoded, size, error);
    free(decoded);
    return ok;
}
