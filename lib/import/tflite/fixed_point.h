/*
 * The fixed-point functions that LiteRT's integer kernels define their results by, for filling
 * tables. A number has `bits` in all, 16 or 32, and `whole` of them before its point; or none where
 * that is not said.
 */
#pragma once

#include <stdint.h>

/* The high half of twice the product, rounded and saturated. */
int64_t tfl_fixed_product(int bits, int64_t a, int64_t b);

/* Divides by a power of two, and rounds ties away from zero. */
int64_t tfl_fixed_shift(int64_t x, int right);

int64_t tfl_fixed_exp(int bits, int whole, int64_t x); /* x <= 0 */
int64_t tfl_fixed_sigmoid(int bits, int whole, int64_t x);
int64_t tfl_fixed_tanh(int bits, int whole, int64_t x);
