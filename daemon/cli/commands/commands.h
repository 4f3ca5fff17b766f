/* The subcommands but `serve`. Each takes its name as argv[0], and returns the exit status. */
#pragma once

enum { EXIT_USAGE = 2 };

int bench_main(int argc, char **argv);
int card_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int models_main(int argc, char **argv);
int run_main(int argc, char **argv);
