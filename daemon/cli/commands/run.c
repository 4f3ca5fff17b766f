/* tosad run: one sample or a whole data set, to files, classes or an accuracy. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/commands/desc.h"
#include "cli/commands/report.h"
#include "cli/files/truth.h"
#include "cli/runner/parallel.h"
#include "cli/scales.h"

enum { USUAL_TOP = 5 };

struct run {
    struct runner runner;
    const char *folder;
    struct strings outputs;
    bool intermediates, real;
    enum variable_files variable_files;
    size_t batch;
    struct scales input_scales, output_scales;
    struct report report;

    struct samples samples;
    const char *scores;  /* the name of the tensor to rank */
    struct tensors last; /* in a session, the outputs of the last sample */
    /* One for each entry of the folders, or just one. */
    struct ranking *rankings;
    char **texts;
};

enum {
    OUTPUTS = 0x100,
    INTERMEDIATES,
    BATCH,
    INPUT_SCALE,
    OUTPUT_SCALE,
    TOP,
    LABELS,
    TRUTH,
    JSON,
    REAL,
    SESSION,
    VARIABLE_FILES
};

static const struct argp_option options[] = {
    {"output-dir", 'o', "DIR", 0,
     "write each output as DIR/NAME.npy; for a folder of samples, as DIR/SAMPLE/NAME.npy", 0},
    {"outputs", OUTPUTS, "NAME,...", 0,
     "give these tensors, which may be intermediate ones, in place of the graph's outputs", 0},
    {"intermediates", INTERMEDIATES, NULL, 0, "give the results of every operator", 0},
    {"batch", BATCH, "N", 0, "raw bytes and flat lists hold N samples", 0},
    {"input-scale", INPUT_SCALE, "[NAME=]S[,Z]", 0,
     "quantize an input's floats with scale S and zero point Z; once for each input", 0},
    {"output-scale", OUTPUT_SCALE, "[NAME=]S[,Z]", 0, "turn an output into floats likewise", 0},
    {"real", REAL, NULL, 0, "take and give real numbers, by the scales of the model's card", 0},
    {"session", SESSION, NULL, 0,
     "run the samples in turn, and carry the graph's variables and the card's state from each to "
     "the next",
     0},
    {"top", TOP, "K", 0, "print the K best classes", 0},
    {"labels", LABELS, "FILE", 0, "name the classes from FILE: lines, a CSV table or JSON", 0},
    {"truth", TRUTH, "FILE", 0,
     "print the accuracy against FILE: a .npy, a CSV table, or a line of CLASS or SAMPLE CLASS for "
     "each sample",
     0},
    {"initialize_variable_tensor_from_numpy", VARIABLE_FILES, "0|1", 0,
     "whether variables start from a desc.json's variable_file (default: where it exists)", 0},
    {"json", JSON, NULL, 0, "print JSON", 0},
    {0},
};

/* A backslash keeps a comma in a name. */
static void add_names(struct strings *names, const char *list)
{
    for (char *name = allocate(strlen(list) + 1, 1), *out = name;; list++) {
        if (*list && *list != ',') {
            list += list[0] == '\\' && list[1] == ',';
            *out++ = *list;
            continue;
        }
        strings_add(names, name, (size_t)(out - name));
        out = name;
        if (!*list) {
            free(name);
            return;
        }
    }
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct run *run = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &run->runner;
    else if (key == 'o')
        run->folder = *value ? value : ".";
    else if (key == OUTPUTS)
        add_names(&run->outputs, value);
    else if (key == INTERMEDIATES)
        run->intermediates = true;
    else if (key == BATCH)
        run->batch = parse_count(state, "--batch", value, INT32_MAX);
    else if (key == INPUT_SCALE || key == OUTPUT_SCALE)
        scales_add(key == INPUT_SCALE ? &run->input_scales : &run->output_scales, state, value);
    else if (key == TOP)
        run->report.top = parse_count(state, "--top", value, INT32_MAX);
    else if (key == LABELS)
        run->report.labels = value;
    else if (key == TRUTH)
        run->report.truth = value;
    else if (key == JSON)
        run->report.json = true;
    else if (key == REAL)
        run->real = true;
    else if (key == SESSION)
        run->runner.in_session = true;
    else if (key == VARIABLE_FILES && (!strcmp(value, "0") || !strcmp(value, "1")))
        run->variable_files = *value == '1' ? VARIABLES_REQUIRED : VARIABLES_IGNORED;
    else if (key == VARIABLE_FILES)
        argp_error(state, "--initialize_variable_tensor_from_numpy takes 0 or 1, not '%s'", value);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH [[NAME=]INPUT...]\ndesc.json",
    .doc =
        "Run a graph. An INPUT is a .npy file, JSON, raw bytes named .bin, a JPEG or PNG picture, "
        "or a folder of samples; a file may hold a stack of samples. Without NAME, it goes to the "
        "graph's next input. A folder with a folder for each class gives the accuracy.\v"
        "Given Arm's desc.json, it writes the files that the reference model would, and exits "
        "with its verdict: 0 valid, 1 unpredictable, 2 invalid or unsupported, and 3 for any other "
        "failure.",
    .children = (const struct argp_child[]){{.argp = &runner_argp}, {0}},
};

/* The folder of an entry's outputs, under -o; from malloc. */
static char *entry_folder(const struct run *run, const char *entry)
{
    const char *name = run->samples.listed ? basename(entry) : entry, *dot = strrchr(name, '.');
    size_t length = dot && dot > name + strspn(name, ".") ? (size_t)(dot - name) : strlen(name);
    return text_format("%s/%.*s", run->folder, (int)length, name);
}

static void check_entry_folders(const struct run *run)
{
    const struct strings *entries = &run->samples.entries;
    json_t *taken = need(json_object());
    for (size_t i = 0; i < entries->count; i++) {
        char *folder = entry_folder(run, entries->items[i]);
        json_t *other = json_object_get(taken, folder);
        if (other)
            fail("the outputs of both %s and %s would go to %s",
                 entries->items[json_integer_value(other)], entries->items[i], folder);
        json_object_set_new_nocheck(taken, folder, json_integer((json_int_t)i));
        free(folder);
    }
    json_decref(taken);
}

static void save_outputs(const struct run *run, const char *entry, const struct tensors *outputs)
{
    char *folder = entry ? entry_folder(run, entry) : text_format("%s", run->folder);
    for (size_t i = 0; i < outputs->count; i++) {
        char *file = tensor_file_name(outputs->items[i].name);
        char *path = text_format("%s/%s", folder, file);
        save_tensor(path, &outputs->items[i]);
        free(path);
        free(file);
    }
    free(folder);
}

static struct ranking rank(const struct run *run, const char *entry, const struct tensors *outputs,
                           size_t samples)
{
    const tosa_card *card = run->runner.model.card;
    const tosa_tensor *scores = tensors_find(outputs->count, outputs->items, run->scores);
    if (!scores)
        fail("the graph has no output with scores");
    tosa_error error;
    struct ranking ranking = {
        entry, tosa_card_rank(card, 1, scores, samples, run->report.top, NULL, &error)};
    if (!ranking.scores)
        fail("%s", error.message);
    if (ranking.scores->classes == 1)
        fail("output \"%s\" has one value for each sample, not a score for each class; --outputs "
             "picks another tensor",
             scores->name);
    const tosa_card_output *about = tosa_card_find_output(card, scores->name);
    ranking.whole = strchr("biu", tosa_array_of(scores).kind) && !about->softmax &&
                    about->quantization.scale == 0;
    return ranking;
}

static void run_entry(void *context, int worker, size_t index)
{
    struct run *run = context;
    struct runner *runner = &run->runner;
    const struct strings *entries = &run->samples.entries;
    const char *entry = entries->count ? entries->items[index] : NULL;
    const char *place = entry ? entry : runner->model.path;
    struct input_set set = samples_read(&run->samples, entry);
    worker = entries->count > 1 && !runner->in_session ? worker : ALL_WORKERS;
    struct tensors outputs = run->samples.zero_state
                                 ? session_run(runner, &run->last, set.inputs, place)
                                 : runner_run(runner, worker, set.inputs, place);
    size_t samples = set.inputs->samples;
    input_set_free(&set);

    scales_dequantize(&run->output_scales, run->real ? runner->model.card : NULL, &outputs);
    if (run->folder)
        save_outputs(run, entry, &outputs);
    if (run->report.top)
        run->rankings[index] = rank(run, entry, &outputs, samples);
    else if (run->report.json || !run->folder)
        run->texts[index] = report_tensors(&run->report, entry, &outputs);
    tensors_free(&outputs);
}

static void run_entries(struct run *run)
{
    size_t count = run->samples.entries.count ? run->samples.entries.count : 1;
    run->rankings = allocate(count, sizeof *run->rankings);
    run->texts = allocate(count, sizeof *run->texts);
    parallel_for(count, run->runner.in_session ? 1 : run->runner.threads, "files", run_entry, run);
    if (run->report.top)
        report_classes(&run->report, &run->samples, run->rankings, count);
    for (size_t i = 0; i < count; i++) {
        if (run->texts[i])
            fputs(run->texts[i], stdout);
        free(run->texts[i]);
        if (run->rankings[i].scores)
            tosa_ranking_free(run->rankings[i].scores);
    }
    free(run->texts);
    free(run->rankings);
}

/* How many classes to show where --top does not say; 0 for the tensors. */
static size_t usual_top(const struct run *run, const tosa_card_output *scores)
{
    const struct report *report = &run->report;
    if (report->truth)
        return report->in_detail ? USUAL_TOP : 1;
    bool wants_tensors = run->folder || run->outputs.count || run->real;
    bool has_labels = scores->n_labels && !scores->holds_classes;
    bool classifies =
        run->samples.by_class || (run->samples.pictures && has_labels && !report->json);
    return report->labels || (classifies && !wants_tensors) ? USUAL_TOP : 0;
}

/* A fault that can show before the data set has run, should. */
static void prepare_classes(struct run *run)
{
    const tosa_signature *signature = &run->runner.signature;
    struct model *model = &run->runner.model;
    struct report *report = &run->report;
    const char *named = run->outputs.count ? run->outputs.items[0] : "*";
    const tosa_tensor *output =
        strcmp(named, "*") == 0 ? find_scores(model->card, signature->n_outputs, signature->outputs)
                                : tensors_find(signature->n_outputs, signature->outputs, named);
    run->scores = output ? output->name : named;
    if (report->labels && output &&
        tosa_card_find_output(model->card, run->scores)->holds_classes) {
        model_add_labels(model, output, report->labels);
        report->labels = NULL;
    }
    run->samples.card = report->card = model->card;
    const tosa_card_output *scores = tosa_card_find_output(model->card, run->scores);
    report->in_detail = run->samples.pictures || run->samples.by_class;
    report->top = report->top ? report->top : usual_top(run, scores);
    if (report->truth && !is_file(report->truth))
        fail("cannot read %s: there is no such file", report->truth);
    int64_t classes = output ? count_classes(output) : -1;
    if (report->labels && classes > 1)
        report->names = labels_read(report->labels, (size_t)classes);
    for (size_t i = 0; !report->labels && i < scores->n_labels; i++)
        strings_add(&report->names.names, scores->labels[i], SIZE_MAX);
    if (report->top && run->samples.by_class && !report->truth && classes > 1)
        check_folders(&(struct data_set){(size_t)classes, run->samples.entries.count,
                                         &run->samples.entries, &report->names});
}

/* A session needs the outputs that are state, whichever others are asked for. */
static void choose_outputs(struct run *run)
{
    struct model *model = &run->runner.model;
    const tosa_card_info *card = tosa_card_describe(model->card);
    bool adds_state = run->samples.zero_state && run->outputs.count;
    for (size_t i = 0; adds_state && i < card->signature.n_inputs; i++)
        if (card->state[i] >= 0)
            strings_add(&run->outputs, card->signature.outputs[card->state[i]].name, SIZE_MAX);
    model->options.outputs = (const char *const *)run->outputs.items;
    model->options.n_outputs = run->outputs.count;
}

static void run_graph(struct run *run)
{
    struct model *model = &run->runner.model;
    const tosa_signature *signature = &run->runner.signature;
    runner_open(&run->runner);
    scales_bind(&run->input_scales, signature->n_inputs, signature->inputs);
    scales_bind(&run->output_scales, signature->n_outputs, signature->outputs);
    tosa_quantization *scales =
        scales_spread(&run->input_scales, signature->n_inputs, signature->inputs);
    if (run->input_scales.values)
        model_amend_card(
            model, "--input-scale",
            json_pack("{s:o}", "inputs",
                      scales_to_json(&run->input_scales, signature->n_inputs, signature->inputs)));

    run->samples = samples_find(signature, model->card, model->arguments, model->n_arguments);
    run->samples.options = (tosa_input_options){.batch = run->batch, .quantization = scales};
    run->samples.real = run->real;
    run->samples.zero_state = run->runner.in_session && tosa_card_describe(model->card)->n_states;
    prepare_classes(run);
    run->samples.split_open_batch = run->report.top;
    choose_outputs(run);
    if (run->folder)
        check_entry_folders(run);
    run_entries(run);
    tensors_free(&run->last);
    samples_free(&run->samples);
    free(scales);
    runner_close(&run->runner);
}

int run_main(int argc, char **argv)
{
    struct run run = {0};
    struct model *model = &run.runner.model;
    parse_command(&command, argc, argv, &run);
    bool fits_desc = !model->n_arguments && !run.outputs.count && !run.batch && !run.report.top &&
                     !run.report.labels && !run.report.truth && !run.report.json && !run.real &&
                     !run.input_scales.values && !run.output_scales.values;
    if (run.intermediates)
        strings_add(&run.outputs, "*", 1);

    json_t *desc = desc_read(model->path);
    if (desc && !fits_desc)
        fail("%s names its own inputs and outputs; for other ones, or for classes, scales or JSON, "
             "give the graph",
             model->path);
    if (desc)
        desc_run(desc, &run.runner, run.folder, run.intermediates, run.variable_files);
    else
        run_graph(&run);
    strings_free(&run.outputs);
    labels_free(&run.report.names);
    scales_free(&run.input_scales);
    scales_free(&run.output_scales);
    return 0;
}
