#pragma once

/* `tosad serve`, with argv[0] the subcommand's name. Returns the exit status: 0 after a drain, 1
 * for a failure, 2 for a mistake in the options. */
int serve_main(int argc, char **argv);
