#include "kernels/layer/methods.h"

static bool prepare(const struct layer_spec *spec, struct pool *pool, struct layer_step *step)
{
    if (spec->layout.order == DEPTHWISE)
        return prepare_depthwise(spec, pool, step);
#ifdef SIMD_AVX512
    /* Half-empty vectors cost as much as full ones. */
    if (dtype_is_float(spec->input_dtype) && spec->window.out_channels <= LANES / 2)
        return layer_kernels_avx2.prepare(spec, pool, step);
#endif
    int tile = winograd_tile(spec);
    return tile ? prepare_winograd(spec, tile, pool, step) : prepare_conv(spec, pool, step);
}

const struct layer_kernels LEVELED(layer_kernels) = {prepare, weigh};
