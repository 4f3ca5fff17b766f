#include <argp.h>
#include <stdio.h>
#include <string.h>

#include <tosa/tosa.h>

#include "cli/commands/commands.h"
#include "serve/serve.h"

static const struct command {
    const char *name, *job;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"serve", "serve graphs over REST and gRPC", serve_main},
    {"run", "run a graph on one sample or a data set, here or on a daemon", run_main},
    {"card", "print a model's card: its scales, preprocessing, labels and state", card_main},
    {"models", "list, push, name, roll back or delete the models of a daemon", models_main},
    {"compare", "find the first operator where another implementation differs", compare_main},
    {"inspect", "validate a graph and show its signature, needs and plan", inspect_main},
    {"bench", "time a graph, as a whole or step by step", bench_main},
    {0},
};

static void print_version(FILE *stream, struct argp_state *state)
{
    (void)state;
    fprintf(stream, "tosad %s\n", tosa_version());
}

static void print_help(FILE *stream)
{
    fputs("Usage: tosad COMMAND [OPTION...] [ARGUMENT...]\n"
          "Serve, run and examine neural networks: TOSA, TFLite, ExecuTorch, VGF and MLIR "
          "files.\n\nCommands:\n",
          stream);
    for (const struct command *command = commands; command->name; command++)
        fprintf(stream, "  %-16s%s\n", command->name, command->job);
    fputs("\nOptions:\n"
          "  -h, --help      show this help\n"
          "  -V, --version   show the version\n\n"
          "'tosad COMMAND --help' describes a command.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    bool asks_help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    const char *name = asks_help && argc > 2 ? argv[2] : word;
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(name, command->name) == 0)
            return asks_help ? command->main(2, (char *[]){argv[2], "--help", NULL})
                             : command->main(argc - 1, argv + 1);
    }
    if (asks_help) {
        print_help(stdout);
    } else if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
        print_version(stdout, NULL);
    } else {
        fprintf(stderr, "tosad: '%s' is not a command; 'tosad --help' lists them\n", word);
        return EXIT_USAGE;
    }
    return 0;
}

int main(int argc, char **argv)
{
    argp_program_version_hook = print_version;
    argp_err_exit_status = EXIT_USAGE;
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fputs("tosad: cannot write to standard output\n", stderr);
        return status ? status : 1;
    }
    return status;
}
