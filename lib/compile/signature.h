#pragma once

#include "compile/compiler.h"

/* Makes the tensors that the options ask for the main block's outputs, and records the plan's
 * signature before any pass can rename them. */
bool choose_signature(struct compiler *c);
