#pragma once

#include "compile/compiler.h"

/* A pass that uses the ranges, and leaves them true for the values that it adds. */
void tabulate_chains(struct compiler *c);
