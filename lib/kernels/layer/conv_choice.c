/* Which product a convolution takes: its kind, and whether it is folded or crossed. */
#include "kernels/cpu.h"
#include "kernels/layer/conv.h"
#include "kernels/layer/methods.h"

static size_t run_length(const struct window *w)
{
    return (w->dilation[1] == 1 ? w->kernel[1] : 1) * w->channels;
}

bool checks_weights(const struct layer_spec *spec)
{
    return dtype_is_float(spec->input_dtype) && !spec->weights && window_is_padded(&spec->window);
}

static enum product_kind quickest_kind(const struct layer_spec *spec)
{
    if (!dtype_is_float(spec->input_dtype))
        return HAS_DOT_I8 && spec->input_dtype == TOSA_INT8 ? BYTES : SHORTS;
#ifdef DOT_BF16_FEATURE
    /* One row by MX weights is quickest without the step that pairs them. */
    if (spec->input_dtype == TOSA_BF16 && cpu_features() & DOT_BF16_FEATURE &&
        (spec->weight_scales ? window_pixels(&spec->window) > 1
                             : spec->layout.dtype == TOSA_BF16) &&
        !checks_weights(spec))
        return BFLOATS;
#endif
    return FLOATS;
}

/* An odd run of BFLOATS would be filled up with zero times its neighbour, which may be infinite. */
static enum product_kind unfolded_kind(const struct layer_spec *spec)
{
    enum product_kind kind = quickest_kind(spec);
    return kind == BFLOATS && run_length(&spec->window) % 2 ? FLOATS : kind;
}

/* In dot products, for a pixel. With a single vector of columns, each of them waits for a load. */
static double work_of(const struct layer_spec *spec, struct folding f)
{
    size_t steps = f.runs * divide_up(f.run_length, max_int(f.lanes, 1) * group_length(f.kind));
    double vectors = (double)f.vectors, finish = sums_floats(f.kind) ? 3 : 5;
    double products = (double)steps * fmax(vectors, 1.2);
    if (f.kind == BYTES && spec->layout.zero) /* which takes a sum of each row */
        products += 3 * ((double)f.runs + (double)steps / LANES) + 8 + vectors;
    if (!f.lanes)
        return products + vectors * finish;
    size_t columns = spec->layout.channels;
    return products + vectors * (f.lanes == 2 ? 1 : 1.5) + (finish + 3) * (double)columns / LANES +
           (folded_columns(&f) > columns ? 3 : 0);
}

/* Folded weights are wide, and those without their zero point are widened for each band. So only a
 * layer with many pixels has either. */
struct folding choose_folding(const struct layer_spec *spec)
{
    enum { LEAST_FOLDED_PIXELS = 32 };
    size_t length = run_length(&spec->window), columns = spec->layout.channels;
    struct folding best = {unfolded_kind(spec), 0, divide_up(columns, LANES),
                           spec->layout.depth / length, length};
    if (!spec->weights || spec->weight_scales || spec->long_sums ||
        window_pixels(&spec->window) < LEAST_FOLDED_PIXELS)
        return best;
    struct folding wide = {SHORTS, 0, best.vectors, best.runs, length};
    if (spec->layout.zero && work_of(spec, wide) < work_of(spec, best))
        best = wide;
    for (uint32_t lanes = 2; lanes <= 4; lanes *= 2) {
        struct folding f = {spec->layout.zero ? SHORTS : quickest_kind(spec), lanes,
                            divide_up(columns * lanes, LANES), best.runs, length};
        if (f.vectors <= MAX_FOLDED_VECTORS && work_of(spec, f) < work_of(spec, best))
            best = f;
    }
    return best;
}

double conv_work(const struct layer_spec *spec)
{
    return work_of(spec, choose_folding(spec));
}

bool stages_only_to_flip(const struct layer_spec *spec)
{
    struct folding f = choose_folding(spec);
    size_t step = f.lanes ? folded_step(&f) : spec->layout.dtype == TOSA_INT4 ? 8 : 4;
    return f.run_length % step == 0 && f.kind == BYTES && BYTE_OFFSET != 0 && !spec->layout.zero &&
           !window_is_padded(&spec->window) && window_pixels(&spec->window) > 1;
}

/* In cycles for a row, crossing saves a little on each product and pays for balancing. FP32 is
 * stored balanced, so its method may not depend on the rows: all of a model's plans share it.
 * Narrow weights are balanced again for each band. */
bool crossing_pays(const struct layer_spec *spec, const struct matrix *m)
{
    enum { MOST_DEPTH = 4608, LEAST_NARROW_ROWS = 32 };
    const struct window *w = &spec->window;
    double depth = (double)m->groups, saved = (0.12 * depth - 2) * (double)m->vectors;
    return can_cross() && m->kind == FLOATS && spec->weights && !spec->weight_scales &&
           !spec->local_bound && m->groups <= MOST_DEPTH &&
           saved > (m->runs > 1 ? 0.3 : 0.2) * depth + 16 &&
           (m->dtype == TOSA_FP32 || w->out[0] * w->out[1] >= LEAST_NARROW_ROWS);
}
