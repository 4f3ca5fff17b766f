/* The ways to compute a layer. Each prepares a step as layer_kernels.prepare does. */
#pragma once

#include "kernels/layer/layer.h"
#include "kernels/simd.h"

#define prepare_conv LEVELED(prepare_conv)
#define prepare_depthwise LEVELED(prepare_depthwise)
#define prepare_winograd LEVELED(prepare_winograd)
#define winograd_tile LEVELED(winograd_tile)

bool prepare_conv(const struct layer_spec *spec, struct pools pools, struct layer_step *step);
bool prepare_depthwise(const struct layer_spec *spec, struct pools pools, struct layer_step *step);
bool prepare_winograd(const struct layer_spec *spec, size_t tile, struct pools pools,
                      struct layer_step *step);

/* The side of the output tiles with which Winograd's method is quickest, or 0 if it does not pay.
 */
int winograd_tile(const struct layer_spec *spec);

/* A channel's bias as a lane holds it: a float's bits, or an integer's low ones. */
INLINE int32_t bias_bits(const struct layer_spec *spec, size_t channel)
{
    return spec->float_bias ? load_splat(&spec->float_bias[channel])[0]
                            : (int32_t)spec->bias[channel];
}
