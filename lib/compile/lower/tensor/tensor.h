/* The lowerings behind lower_tensor. */
#pragma once

#include "compile/lower/lower.h"

lower_fn lower_tensor, lower_byte_sum, lower_byte_table;
