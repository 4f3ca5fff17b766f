/* tosad card: prints a model's card, with what the options add to it. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/files/labels.h"
#include "cli/files/preprocessor.h"
#include "cli/model.h"
#include "cli/scales.h"

struct card_command {
    struct model model;
    const char *labels, *preprocessor; /* [NAME=]FILE */
    struct scales input_scales, output_scales;
    bool softmax;
    json_t *state;
};

enum { LABELS = 0x100, PREPROCESSOR, INPUT_SCALE, OUTPUT_SCALE, SOFTMAX, STATE };

static const struct argp_option options[] = {
    {"labels", LABELS, "[NAME=]FILE", 0, "name an output's classes from FILE", 0},
    {"preprocessor", PREPROCESSOR, "[NAME=]FILE", 0,
     "turn pictures into an input as Hugging Face's preprocessor_config.json or timm's config.json "
     "says",
     0},
    {"input-scale", INPUT_SCALE, "[NAME=]S[,Z]", 0,
     "an input's scale S and zero point Z; once for each input", 0},
    {"output-scale", OUTPUT_SCALE, "[NAME=]S[,Z]", 0, "an output's likewise", 0},
    {"softmax", SOFTMAX, NULL, 0, "the scores are logits, to be shown as probabilities", 0},
    {"state", STATE, "INPUT=OUTPUT", 0, "in a session, feed OUTPUT back to INPUT; repeatable", 0},
    {0},
};

static void add_state(json_t *pairs, const struct argp_state *state, const char *text)
{
    size_t length = strcspn(text, "=");
    char *input = need(strndup(text, length));
    if (!text[length] || json_object_set_new(pairs, input, json_string(text + length + 1)) != 0)
        argp_error(state, "--state takes INPUT=OUTPUT, not '%s'", text);
    free(input);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct card_command *card = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &card->model;
    else if (key == LABELS || key == PREPROCESSOR)
        *(key == LABELS ? &card->labels : &card->preprocessor) = value;
    else if (key == INPUT_SCALE || key == OUTPUT_SCALE)
        scales_add(key == INPUT_SCALE ? &card->input_scales : &card->output_scales, state, value);
    else if (key == SOFTMAX)
        card->softmax = true;
    else if (key == STATE)
        add_state(card->state, state, value);
    else if (key == ARGP_KEY_END && card->model.n_arguments)
        argp_error(state, "it takes one GRAPH, and '%s' follows that", card->model.arguments[0]);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH",
    .doc = "Print a model's card: what its file carries, then any STEM.card.json beside it, then "
           "these options, each over the one before.\v"
           "Save it as STEM.card.json, where serve, run and Python find it.",
    .children = (const struct argp_child[]){{.argp = &graph_argp}, {0}},
};

static bool has_classes(const tosa_tensor *output)
{
    return count_classes(output) != 1;
}

/* The tensor that a [NAME=]FILE names, or else the only one, or the only one that suits. */
static const tosa_tensor *choose(const char *option, const char *name, size_t count,
                                 const tosa_tensor tensors[], bool (*suits)(const tosa_tensor *))
{
    const tosa_tensor *found = *name ? tensors_find(count, tensors, name) : NULL;
    if (*name && !found)
        fail("%s: the graph has no such tensor as \"%s\" for it", option, name);
    for (size_t i = 0; !*name && i < count; i++) {
        if (count > 1 && !suits(&tensors[i]))
            continue;
        if (found)
            fail("%s may be for \"%s\" or \"%s\"; give it as NAME=FILE", option, found->name,
                 tensors[i].name);
        found = &tensors[i];
    }
    if (!found)
        fail("%s suits none of the graph's tensors", option);
    return found;
}

static void add_picture(struct model *model, const char *argument)
{
    const tosa_signature *signature = &model->info->signature;
    const char *path;
    char *name = split_argument(argument, &path);
    const tosa_tensor *input =
        choose("--preprocessor", name, signature->n_inputs, signature->inputs, takes_pictures);
    if (!takes_pictures(input))
        fail("input \"%s\" has the shape %s, which is no picture's", input->name,
             describe_shape(input->rank, input->shape).text);
    model_amend_card(model, path,
                     json_pack("{s:{s:{s:o}}}", "inputs", input->name, "picture",
                               preprocessor_read(path, input)));
    free(name);
}

static const tosa_tensor *add_labels(struct model *model, const char *argument)
{
    const tosa_signature *signature = &model->info->signature;
    const char *path;
    char *name = split_argument(argument, &path);
    const tosa_tensor *output = find_scores(model->card, signature->n_outputs, signature->outputs);
    const tosa_card_output *about = tosa_card_find_output(model->card, output ? output->name : "");
    if (*name || !(about->n_labels || about->holds_classes))
        output = choose("--labels", name, signature->n_outputs, signature->outputs, has_classes);
    model_add_labels(model, output, path);
    free(name);
    return output;
}

int card_main(int argc, char **argv)
{
    struct card_command card = {.state = need(json_object())};
    struct model *model = &card.model;
    parse_command(&command, argc, argv, &card);
    model_load(model);
    const tosa_signature *signature = &model->info->signature;
    scales_bind(&card.input_scales, signature->n_inputs, signature->inputs);
    scales_bind(&card.output_scales, signature->n_outputs, signature->outputs);
    model_amend_card(
        model, "the options",
        json_pack("{s:o, s:o, s:o}", "inputs",
                  scales_to_json(&card.input_scales, signature->n_inputs, signature->inputs),
                  "outputs",
                  scales_to_json(&card.output_scales, signature->n_outputs, signature->outputs),
                  "state", card.state));
    if (card.preprocessor)
        add_picture(model, card.preprocessor);
    const tosa_tensor *scores = card.labels ? add_labels(model, card.labels) : NULL;
    scores = scores ? scores : find_scores(model->card, signature->n_outputs, signature->outputs);
    if (card.softmax && scores)
        model_amend_card(model, "--softmax",
                         json_pack("{s:{s:{s:b}}}", "outputs", scores->name, "softmax", true));
    const char *json = tosa_card_describe(model->card)->json;
    printf("%s%s", json, json[strlen(json) - 1] == '\n' ? "" : "\n");
    scales_free(&card.input_scales);
    scales_free(&card.output_scales);
    model_free(model);
    return 0;
}
