/* The ways to compute a layer. Each prepares a step as layer_kernels.prepare does. */
#pragma once

#include "base/element.h"
#include "kernels/layer/product.h"

#define prepare_conv LEVELED(prepare_conv)
#define prepare_depthwise LEVELED(prepare_depthwise)
#define prepare_winograd LEVELED(prepare_winograd)
#define conv_work LEVELED(conv_work)
#define stages_only_to_flip LEVELED(stages_only_to_flip)
#define winograd_tile LEVELED(winograd_tile)
#define join_siblings LEVELED(join_siblings)
#define weigh LEVELED(weigh)

bool prepare_conv(const struct layer_spec *spec, struct pool *pool, struct layer_step *step);
bool prepare_depthwise(const struct layer_spec *spec, struct pool *pool, struct layer_step *step);
bool prepare_winograd(const struct layer_spec *spec, size_t tile, struct pool *pool,
                      struct layer_step *step);

bool join_siblings(size_t count, const struct layer_step steps[], struct cache *cache,
                   struct pool *pool, struct layer_step *joint);

/* About how many dot products prepare_conv's method takes for a pixel. */
double conv_work(const struct layer_spec *spec);

/* Whether that method would copy its input for no other reason than to add BYTE_OFFSET. */
bool stages_only_to_flip(const struct layer_spec *spec);

/* The side of the output tiles with which Winograd's method is quickest, or 0 if it does not pay.
 */
int winograd_tile(const struct layer_spec *spec);

const struct weighing *weigh(struct constant *weights, const struct weight_layout *layout);

/* An integer weight of up to eight bits, with its zero point. */
INLINE int weight_at(const struct weight_layout *layout, const void *weights, size_t index)
{
    if (!layout->packed)
        return ((const int8_t *)weights)[index];
    return ((((const uint8_t *)weights)[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8;
}
