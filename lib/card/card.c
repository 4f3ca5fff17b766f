/* Makes a card: from a graph's annotations or another card, then JSON, and then checks it whole. */
#include "card/card.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/element.h"

static int64_t find_index(const struct names *names, const tosa_tensor tensors[], const char *name)
{
    const tosa_tensor *tensor = names_find(names, name);
    return tensor ? tensor - tensors : -1;
}

int64_t card_input_index(const tosa_card *card, const char *name)
{
    return find_index(&card->input_names, card->info.signature.inputs, name);
}

int64_t card_output_index(const tosa_card *card, const char *name)
{
    return find_index(&card->output_names, card->info.signature.outputs, name);
}

/* Checks */

static bool check_scale(const tosa_quantization *quantization, const tosa_tensor *tensor,
                        tosa_error *error)
{
    tosa_quantization whole = {quantization->scale != 0 ? quantization->scale : 1,
                               quantization->zero_point};
    return (quantization->scale == 0 && !quantization->zero_point) ||
           tosa_quantization_check(&whole, tensor, error);
}

static bool check_labels(const tosa_card_output *output, const tosa_tensor *tensor,
                         tosa_error *error)
{
    int64_t classes = class_count(tensor, batch_axes(tensor));
    if (!output->labels || output->holds_classes || classes < 0 ||
        output->n_labels == (size_t)classes)
        return true;
    return FAIL(error, TOSA_BAD_INPUT,
                "the card has %zu labels for output \"%s\", but its shape %s has %" PRId64
                " class%s; if its values are the numbers of classes, set \"holds_classes\"",
                output->n_labels, tensor->name, shape_text(tensor->rank, tensor->shape).text,
                classes, classes == 1 ? "" : "es");
}

static bool check_state(const tosa_tensor *input, const tosa_tensor *output, tosa_error *error)
{
    bool fits = input->dtype == output->dtype && input->rank == output->rank;
    for (int axis = 0; fits && axis < input->rank; axis++)
        fits = input->shape[axis] < 0 || output->shape[axis] < 0 ||
               input->shape[axis] == output->shape[axis];
    return fits ||
           FAIL(error, TOSA_BAD_INPUT,
                "the card's state feeds input \"%s\" (%s %s) from output \"%s\" (%s %s), "
                "which does not fit it",
                input->name, tosa_dtype_name(input->dtype),
                shape_text(input->rank, input->shape).text, output->name,
                tosa_dtype_name(output->dtype), shape_text(output->rank, output->shape).text);
}

static bool check(const tosa_card *card, tosa_error *error)
{
    const tosa_signature *signature = &card->info.signature;
    for (size_t i = 0; i < signature->n_inputs; i++) {
        const tosa_tensor *input = &signature->inputs[i];
        const struct picture_settings *picture = &card->pictures[i];
        if (!check_scale(&card->quantization[i], input, error) ||
            (picture->given && !picture_axes(input, picture, &(struct picture_axes){0}, error)) ||
            (card->state[i] >= 0 &&
             !check_state(input, &signature->outputs[card->state[i]], error)))
            return false;
    }
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (!check_scale(&card->outputs[i].quantization, &signature->outputs[i], error) ||
            !check_labels(&card->outputs[i], &signature->outputs[i], error))
            return false;
    return true;
}

bool tosa_card_check_real(const tosa_card *card, size_t count, const tosa_tensor tensors[],
                          tosa_error *error)
{
    for (const tosa_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        const tosa_card_output *output = tosa_card_find_output(card, tensor->name);
        if (output->quantization.scale == 0 && !output->holds_classes &&
            looks_quantized(tensor->dtype))
            return fail_unscaled("output", tensor, error);
    }
    return true;
}

bool fail_unscaled(const char *role, const tosa_tensor *tensor, tosa_error *error)
{
    return FAIL(error, TOSA_BAD_INPUT,
                "%s \"%s\" is %s, so for real numbers the model's card needs its \"scale\" and "
                "\"zero_point\"; a scale of 1 takes its integers as they are",
                role, tensor->name, tosa_dtype_name(tensor->dtype));
}

/* Making */

static tosa_tensor *copy_tensors(struct pool *pool, struct names *names, size_t count,
                                 const tosa_tensor tensors[])
{
    tosa_tensor *copy = pool_copy(pool, tensors, count * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i].name = pool_string(pool, tensors[i].name, strlen(tensors[i].name));
        copy[i].data = NULL;
        void **slot = copy[i].name ? names_slot(names, pool, copy[i].name) : NULL;
        if (!slot)
            return NULL;
        *slot = *slot ? *slot : &copy[i];
    }
    return copy;
}

/* A card that says nothing. */
static tosa_card *start(const tosa_signature *signature, tosa_error *error)
{
    tosa_card *card = calloc(1, sizeof *card);
    if (card) {
        struct pool *pool = &card->pool;
        size_t n_inputs = signature->n_inputs, n_outputs = signature->n_outputs;
        tosa_signature *own = &card->info.signature;
        *own = *signature;
        own->inputs = copy_tensors(pool, &card->input_names, n_inputs, signature->inputs);
        own->outputs = copy_tensors(pool, &card->output_names, n_outputs, signature->outputs);
        card->quantization = pool_alloc(pool, n_inputs, sizeof *card->quantization);
        card->pictures = pool_alloc(pool, n_inputs, sizeof *card->pictures);
        card->state = pool_alloc(pool, n_inputs, sizeof *card->state);
        card->outputs = pool_alloc(pool, n_outputs, sizeof *card->outputs);
        if (own->inputs && own->outputs && card->quantization && card->pictures && card->state &&
            card->outputs) {
            memset(card->state, -1, n_inputs * sizeof *card->state);
            return card;
        }
    }
    tosa_card_free(card);
    (void)FAIL_NO_MEMORY(error);
    return NULL;
}

/* Replaces the labels, which are borrowed until now, with the card's own copy. */
static bool keep_labels(struct pool *pool, tosa_card_output *output)
{
    size_t size = 0;
    for (size_t i = 0; i < output->n_labels; i++)
        size += strlen(output->labels[i]) + 1;
    const char **labels = pool_alloc(pool, output->n_labels, sizeof *labels);
    char *text = labels ? pool_alloc(pool, size, 1) : NULL;
    for (size_t i = 0; text && i < output->n_labels; i++) {
        labels[i] = text;
        text = stpcpy(text, output->labels[i]) + 1;
    }
    output->labels = labels;
    return text;
}

static bool complete(tosa_card *card, tosa_error *error)
{
    tosa_card_info *info = &card->info;
    for (size_t i = 0; i < info->signature.n_outputs; i++)
        if (card->outputs[i].labels && !keep_labels(&card->pool, &card->outputs[i]))
            return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < info->signature.n_inputs; i++)
        info->n_states += card->state[i] >= 0;
    if (!card_write(card))
        return FAIL_NO_MEMORY(error);
    info->quantization = card->quantization;
    info->state = card->state;
    info->size = sizeof *card + card->pool.size;
    return true;
}

static tosa_card *finish(tosa_card *card, const char *json, size_t size, tosa_error *error)
{
    struct pool scratch = {0};
    bool ok = (!size || card_read(card, &scratch, json, size, error)) && check(card, error) &&
              complete(card, error);
    pool_free(&scratch);
    if (!ok)
        tosa_card_free(card);
    return ok ? card : NULL;
}

/* Annotations. One that does not suit its tensor is left out, since no user could mend the file. */

static tosa_quantization annotated_scale(const tosa_annotation *annotation,
                                         const tosa_tensor *tensor)
{
    tosa_quantization quantization = {annotation->scale, annotation->zero_point};
    return tosa_quantization_check(&quantization, tensor, NULL) ? quantization
                                                                : (tosa_quantization){0};
}

static struct picture_settings annotated_picture(const tosa_annotation *annotation,
                                                 const tosa_tensor *input)
{
    int count = annotation->n_channels;
    bool valid = count > 0 && count <= MAX_CHANNELS;
    struct picture_settings picture = {true, .mean.count = count, .std.count = count};
    for (int c = 0; valid && c < count; c++) {
        picture.mean.values[c] = annotation->mean[c];
        picture.std.values[c] = annotation->std[c];
        valid = isfinite(annotation->mean[c]) && isnormal(annotation->std[c]);
    }
    struct picture_axes axes;
    if (valid && !picture_axes(input, &picture, &axes, NULL))
        picture.layout = LAYOUT_NHWC; /* TensorFlow Lite's, whose files carry these */
    return valid && picture_axes(input, &picture, &axes, NULL) ? picture
                                                               : (struct picture_settings){0};
}

static tosa_card_output annotated_output(const tosa_annotation *annotation,
                                         const tosa_tensor *tensor)
{
    tosa_card_output bare = {annotated_scale(annotation, tensor),
                             .holds_classes = annotation->holds_classes};
    tosa_card_output labelled = bare;
    labelled.n_labels = annotation->n_labels;
    labelled.labels = annotation->labels;
    return labelled.n_labels && check_labels(&labelled, tensor, NULL) ? labelled : bare;
}

tosa_card *tosa_card_new(const tosa_graph_info *graph, const char *json, size_t size,
                         tosa_error *error)
{
    const tosa_signature *signature = &graph->signature;
    tosa_card *card = start(signature, error);
    if (!card)
        return NULL;
    for (size_t i = 0; graph->input_annotations && i < signature->n_inputs; i++) {
        const tosa_annotation *annotation = &graph->input_annotations[i];
        card->quantization[i] = annotated_scale(annotation, &signature->inputs[i]);
        card->pictures[i] = annotated_picture(annotation, &signature->inputs[i]);
    }
    for (size_t i = 0; graph->output_annotations && i < signature->n_outputs; i++)
        card->outputs[i] = annotated_output(&graph->output_annotations[i], &signature->outputs[i]);
    return finish(card, json, size, error);
}

tosa_card *tosa_card_overlay(const tosa_card *card, const char *json, size_t size,
                             tosa_error *error)
{
    const tosa_signature *signature = &card->info.signature;
    tosa_card *copy = start(signature, error);
    if (!copy)
        return NULL;
    memcpy(copy->quantization, card->quantization,
           signature->n_inputs * sizeof *card->quantization);
    memcpy(copy->pictures, card->pictures, signature->n_inputs * sizeof *card->pictures);
    memcpy(copy->state, card->state, signature->n_inputs * sizeof *card->state);
    memcpy(copy->outputs, card->outputs, signature->n_outputs * sizeof *card->outputs);
    return finish(copy, json, size, error);
}

void tosa_card_free(tosa_card *card)
{
    if (card)
        pool_free(&card->pool);
    free(card);
}

const tosa_card_info *tosa_card_describe(const tosa_card *card)
{
    return &card->info;
}

const tosa_card_output *tosa_card_find_output(const tosa_card *card, const char *name)
{
    static const tosa_card_output unknown;
    int64_t index = card_output_index(card, name);
    return index < 0 ? &unknown : &card->outputs[index];
}
