/* tosad run: one sample or a whole data set, to files, classes or an accuracy. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/desc.h"
#include "cli/parallel.h"
#include "cli/report.h"
#include "cli/samples.h"
#include "cli/scales.h"

struct run {
    struct runner runner;
    const char *folder;
    struct strings outputs;
    bool intermediates;
    size_t batch;
    struct scales input_scales, output_scales;
    struct report report;

    struct samples samples;
    /* One for each entry of the folders, or just one. */
    struct ranking *rankings;
    char **texts;
};

enum { OUTPUTS = 0x100, INTERMEDIATES, BATCH, INPUT_SCALE, OUTPUT_SCALE, TOP, LABELS, TRUTH, JSON };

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
    {"top", TOP, "K", 0, "print the K best classes of the first output", 0},
    {"labels", LABELS, "FILE", 0, "name the classes from FILE, which has a line for each", 0},
    {"truth", TRUTH, "FILE", 0,
     "print the accuracy against FILE: a .npy, or a line of CLASS or SAMPLE CLASS for each sample",
     0},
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
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "GRAPH [[NAME=]INPUT...]\ndesc.json",
    .doc =
        "Run a graph. An INPUT is a .npy file, JSON, raw bytes named .bin, or a folder of samples; "
        "a file may hold a stack of samples. Without NAME, it goes to the graph's next input.\v"
        "Given Arm's desc.json, it writes the files that the reference model would, and exits "
        "with its verdict: 0 valid, 1 unpredictable, 2 invalid or unsupported, and 3 for any other "
        "failure.",
    .children = (const struct argp_child[]){{.argp = &runner_argp}, {0}},
};

static void save_outputs(const struct run *run, const char *entry, const struct tensors *outputs)
{
    int stem = entry ? (int)(strrchr(entry, '.') - entry) : 0;
    for (size_t i = 0; i < outputs->count; i++) {
        char *file = tensor_file_name(outputs->items[i].name);
        char *path = text_format("%s/%.*s%s%s", run->folder, stem, entry ? entry : "",
                                 entry ? "/" : "", file);
        save_tensor(path, &outputs->items[i]);
        free(path);
        free(file);
    }
}

/* The first tensor that was named, or else the graph's first output. */
static const tosa_tensor *find_scores(const struct run *run, const struct tensors *outputs)
{
    const tosa_signature *signature = &run->runner.signature;
    const char *name = run->outputs.count ? run->outputs.items[0] : "*";
    if (strcmp(name, "*") == 0 && signature->n_outputs)
        name = signature->outputs[0].name;
    const tosa_tensor *scores = tensors_find(outputs->count, outputs->items, name);
    if (!scores)
        fail("the graph has no output with scores");
    return scores;
}

static void run_entry(void *context, int worker, size_t index)
{
    struct run *run = context;
    const struct strings *entries = &run->samples.entries;
    const char *entry = entries->count ? entries->items[index] : NULL;
    struct input_set set = samples_read(&run->samples, entry);
    struct tensors outputs = runner_run(&run->runner, entries->count > 1 ? worker : ALL_WORKERS,
                                        set.inputs, entry ? entry : run->runner.model.path);
    size_t samples = set.inputs->samples;
    input_set_free(&set);

    scales_dequantize(&run->output_scales, &outputs);
    if (run->folder)
        save_outputs(run, entry, &outputs);
    if (run->report.top) {
        run->rankings[index] = rank_classes(find_scores(run, &outputs), samples, run->report.top);
        run->rankings[index].entry = entry;
    } else if (run->report.json || !run->folder) {
        run->texts[index] = report_tensors(&run->report, entry, &outputs);
    }
    tensors_free(&outputs);
}

static void run_entries(struct run *run)
{
    size_t count = run->samples.entries.count ? run->samples.entries.count : 1;
    run->rankings = allocate(count, sizeof *run->rankings);
    run->texts = allocate(count, sizeof *run->texts);
    parallel_for(count, run->runner.threads, "files", run_entry, run);
    if (run->report.top)
        report_classes(&run->report, run->rankings, count);
    for (size_t i = 0; i < count; i++) {
        if (run->texts[i])
            fputs(run->texts[i], stdout);
        free(run->texts[i]);
        free(run->rankings[i].picks);
    }
    free(run->texts);
    free(run->rankings);
}

/* What can show before the data set has run, should. */
static void check_class_files(struct run *run)
{
    const tosa_signature *signature = &run->runner.signature;
    const char *labels = run->report.labels, *truth = run->report.truth;
    if (truth && !is_file(truth))
        fail("cannot read %s: there is no such file", truth);
    bool known = signature->n_outputs && !run->outputs.count;
    int64_t classes = known ? count_classes(&signature->outputs[0], 1) : -1;
    if (labels && classes > 1)
        run->report.names = labels_read(labels, (size_t)classes);
}

static void run_graph(struct run *run)
{
    struct model *model = &run->runner.model;
    const tosa_signature *signature = &run->runner.signature;
    runner_open(&run->runner);
    check_class_files(run);
    scales_bind(&run->input_scales, signature->n_inputs, signature->inputs);
    scales_bind(&run->output_scales, signature->n_outputs, signature->outputs);
    tosa_quantization *scales =
        scales_spread(&run->input_scales, signature->n_inputs, signature->inputs);

    run->samples = samples_find(signature, model->arguments, model->n_arguments);
    run->samples.options = (tosa_input_options){.batch = run->batch, .quantization = scales};
    run->samples.split_open_batch = run->report.top;
    run_entries(run);
    samples_free(&run->samples);
    free(scales);
    runner_close(&run->runner);
}

int run_main(int argc, char **argv)
{
    struct run run = {0};
    struct model *model = &run.runner.model;
    parse_command(&command, argc, argv, &run);
    if (!run.report.top && (run.report.truth || run.report.labels))
        run.report.top = run.report.truth ? 1 : 5;
    bool fits_desc = !model->n_arguments && !run.outputs.count && !run.batch && !run.report.top &&
                     !run.report.json && !run.input_scales.values && !run.output_scales.values;
    if (run.intermediates)
        strings_add(&run.outputs, "*", 1);
    model->options.outputs = (const char *const *)run.outputs.items;
    model->options.n_outputs = run.outputs.count;

    json_t *desc = desc_read(model->path);
    if (desc && !fits_desc)
        fail("%s names its own inputs and outputs; for other ones, or for classes, scales or JSON, "
             "give the graph",
             model->path);
    if (desc)
        desc_run(desc, &run.runner, run.folder, run.intermediates);
    else
        run_graph(&run);
    strings_free(&run.outputs);
    strings_free(&run.report.names);
    scales_free(&run.input_scales);
    scales_free(&run.output_scales);
    return 0;
}
