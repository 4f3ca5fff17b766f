#include "kernels/layer/methods.h"

static bool prepare(const struct layer_spec *spec, struct pool *pool, struct layer_step *step)
{
    if (spec->layout.order == DEPTHWISE)
        return prepare_depthwise(spec, pool, step);
    int tile = winograd_tile(spec);
    return tile ? prepare_winograd(spec, tile, pool, step) : prepare_conv(spec, pool, step);
}

static bool takes_flipped(const struct layer_spec *spec)
{
    return spec->layout.order != DEPTHWISE && !winograd_tile(spec) && stages_only_to_flip(spec);
}

const struct layer_kernels LEVELED(layer_kernels) = {prepare, join_siblings, takes_flipped, weigh};
