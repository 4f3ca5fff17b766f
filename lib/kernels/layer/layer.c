#include "base/arith.h"
#include "kernels/layer/methods.h"

static bool prepare(const struct layer_spec *spec, struct pools pools, struct layer_step *step)
{
    if (spec->order == DEPTHWISE)
        return prepare_depthwise(spec, pools, step);
#ifdef SIMD_AVX512
    /* Half-empty vectors cost as much as full ones. */
    if (spec->input_dtype == TOSA_FP32 && spec->window.out_channels <= LANES / 2)
        return layer_kernels_avx2.prepare(spec, pools, step);
#endif
    int tile = winograd_tile(spec);
    return tile ? prepare_winograd(spec, tile, pools, step) : prepare_conv(spec, pools, step);
}

static int64_t add_lanes(vi32 v)
{
    int64_t total = 0;
    for (int i = 0; i < LANES; i++)
        total += v[i];
    return total;
}

static void weigh(const int8_t *weights, size_t count, int zero, int64_t *sum, int64_t *magnitude)
{
    enum { STEP = 2 * LANES, SAFE_STEPS = 1 << 20 }; /* before a lane could overflow */
    const vi16 ones = (vi16){0} + 1;
    *sum = *magnitude = 0;
    size_t i = 0;
    while (count - i >= STEP) {
        vi32 sums = {0}, magnitudes = {0};
        for (size_t n = min_int((count - i) / STEP, SAFE_STEPS); n--; i += STEP) {
            vi16 w = load_widened(weights + i) - (int16_t)zero;
            sums = dot_i16(sums, w, ones);
            magnitudes = dot_i16(magnitudes, w, w >> 15 | ones);
        }
        *sum += add_lanes(sums);
        *magnitude += add_lanes(magnitudes);
    }
    for (; i < count; i++) {
        *sum += weights[i] - zero;
        *magnitude += max_int(weights[i] - zero, zero - weights[i]);
    }
}

const struct layer_kernels LEVELED(layer_kernels) = {prepare, weigh};
