/*
 * Block-scaled (MX) weights. They stay codes and scales, each packed as integers of that width
 * would be, and become floats on their way to the multiplier: BF16 holds every value exactly. No
 * code is infinite or NaN.
 */
#pragma once

#include "kernels/layer/matrix.h"

#define pack_mx LEVELED(pack_mx)
#define widen_mx LEVELED(widen_mx)
#define stream_mx LEVELED(stream_mx)

struct mx_matrix {
    tosa_dtype dtype;
    struct matrix codes, scales;
    const char *packed_codes, *packed_scales;
};

/* False when memory runs out. */
bool pack_mx(struct mx_matrix *m, const struct layer_spec *spec);

/* Writes a panel as multiply_panel takes FLOATS or BFLOATS. */
void widen_mx(const struct mx_matrix *m, struct panel panel, enum product_kind kind, vi32 *to);

/* The sums of a product of FLOATS, of one row and one run, by a panel of PANEL_VECTORS. */
void stream_mx(const struct mx_matrix *m, struct panel panel, const struct product *product,
               vi32 *sums);
