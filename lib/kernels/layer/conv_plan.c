/* Lays out a convolution's input, weights and work. */
#include "kernels/cpu.h"
#include "kernels/layer/conv.h"
#include "kernels/layer/methods.h"

/* Bytes of input and output in a band. Beside small weights it stays in the first cache. Large
 * weights are read once for each band, so there it fills a part of the second, and has enough
 * pixels to hide their way from memory. */
enum { SMALL_WEIGHTS = 16 << 10, SMALL_BAND = 20 << 10, LARGE_BAND = 256 << 10 };
enum { LEAST_PIXELS = 144 };

enum { TILE_STEP = 24 }; /* pixels that make whole tiles of any height */

static size_t run_length(const struct window *w)
{
    return (w->dilation[1] == 1 ? w->kernel[1] : 1) * w->channels;
}

static bool checks_weights(const struct layer_spec *spec)
{
    return dtype_is_float(spec->input_dtype) && !spec->weights && window_is_padded(&spec->window);
}

enum product_kind conv_kind(const struct layer_spec *spec)
{
    if (!dtype_is_float(spec->input_dtype))
        return spec->input_dtype == TOSA_INT8 && HAS_DOT_I8 ? BYTES : SHORTS;
#ifdef DOT_BF16_FEATURE
    /* An odd run would be filled up with zero times its neighbour, which may be infinite. */
    if (spec->input_dtype == TOSA_BF16 && spec->layout.dtype == TOSA_BF16 &&
        cpu_features() & DOT_BF16_FEATURE && run_length(&spec->window) % 2 == 0 &&
        !checks_weights(spec))
        return BFLOATS;
#endif
    return FLOATS;
}

static enum conversion choose_conversion(const struct layer_spec *spec, enum product_kind kind)
{
    if (kind == BYTES || kind == BFLOATS)
        return kind == BYTES && BYTE_OFFSET ? OFFSET_BYTES : AS_IT_IS;
    return spec->layout.dtype == TOSA_INT16 ? LOW_BYTES : widening(spec->input_dtype);
}

static void plan_work(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    size_t pixel = w->stride[0] * w->stride[1] * w->channels * 4 / group_length(m->kind) +
                   m->columns * conv->finish.size;
    size_t fit = m->size <= SMALL_WEIGHTS ? SMALL_BAND / pixel
                                          : (size_t)max_int(LARGE_BAND / pixel, LEAST_PIXELS);
    /* Threads part the image, unless the weights are the larger thing to read twice. */
    bool by_panel =
        m->size > pixel * w->out[0] * w->out[1] && m->panels >= 2 * (size_t)spec->threads;
    struct band_limits limits = {
        fit,
        .roomy = 2 * LARGE_BAND / pixel,
        .most = UNIT_OPERATIONS / ((m->groups + 6) * m->panel_vectors),
        .halo = {window_halo(w, 0), window_halo(w, 1)},
        .step = {w->out[1] == 1 ? TILE_STEP : 1, TILE_STEP},
        .parts = by_panel ? 1 : spec->threads,
    };
    conv->bands = plan_bands(w->batch, w->out, limits);

    size_t pixels = w->out[0] * w->out[1];
    bool few = is_narrow(m->kind, m->dtype) ? pixels <= 2 * STREAM_ROWS
                                            : pixels == 1 && sums_floats(m->kind);
    conv->streams = few && m->runs == 1 && m->panel_vectors == PANEL_VECTORS && !spec->long_sums &&
                    !conv->checks_weights;
}

static void plan_input(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    enum conversion conversion = choose_conversion(spec, m->kind);
    conv->stage = plan_stage(spec, conversion, 1, window_span(w, 1, conv->bands.columns));
    conv->input_zero = staged_zero(spec, conversion);
    conv->stages = window_is_padded(w) || conversion != AS_IT_IS ||
                   m->run_groups * group_length(m->kind) > m->run_length;
    if (conv->stages)
        conv->staged_size = stage_size(&conv->stage, window_span(w, 0, conv->bands.rows));
    else
        conv->stage.pitch = conv->stage.in_row;
}

static bool plan_offsets(struct conv *conv, struct pool *pool)
{
    const struct window *w = &conv->window;
    const struct bands *bands = &conv->bands;
    size_t runs = conv->matrix.runs, runs_per_row = runs / w->kernel[0];
    size_t pitch = conv->stage.pitch, pixel = conv->stage.pixel;
    size_t *offset = pool_alloc(pool, bands->rows * bands->columns + runs, sizeof *offset);
    if (!offset)
        return false;
    conv->rows = offset;
    for (size_t y = 0; y < bands->rows; y++)
        for (size_t x = 0; x < bands->columns; x++)
            *offset++ = y * w->stride[0] * pitch + x * w->stride[1] * pixel;
    conv->runs = offset;
    for (size_t run = 0; run < runs; run++)
        *offset++ = run / runs_per_row * w->dilation[0] * pitch +
                    run % runs_per_row * w->dilation[1] * pixel;
    return true;
}

struct zeros_key {
    size_t runs, run_length, run_groups;
    enum product_kind kind;
    int32_t zero;
};

static void derive_weight_zeros(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct zeros_key *key = params;
    size_t length = group_length(key->kind), bits = 32 / length;
    for (size_t group = 0; group < key->runs * key->run_groups; group++) {
        uint32_t lane = 0;
        for (size_t i = 0; i < length; i++)
            if (group % key->run_groups * length + i < key->run_length)
                lane |= ((uint32_t)key->zero & UINT32_MAX >> (32 - bits)) << i * bits;
        ((vi32 *)to)[group] = splat((int32_t)lane);
    }
}

static bool plan_weight_zeros(struct conv *conv, const struct layer_spec *spec)
{
    const struct matrix *m = &conv->matrix;
    if (!spec->layout.zero || (m->kind == SHORTS && !conv->streams))
        return true;
    struct zeros_key key = {m->runs, m->run_length, m->run_groups, m->kind, spec->layout.zero};
    conv->weight_zeros =
        cache_derive(spec->cache, derive_weight_zeros, &key, sizeof key, m->groups * VECTOR_BYTES);
    return conv->weight_zeros;
}

static bool plan_weights(struct conv *conv, const struct layer_spec *spec, struct lane_map map,
                         struct layer_step *step)
{
    const struct matrix *m = &conv->matrix;
    if (spec->long_sums) {
        conv->long_bias = spec->bias;
    } else if (spec->bias.count || (spec->weights && conv->input_zero)) {
        conv->bias = plan_bias(spec, map, conv->input_zero);
        if (!conv->bias)
            return false;
    }
    if (spec->weights) {
        conv->weights = pack_constant(m, spec);
        return conv->weights;
    }
    size_t images = spec->weights_per_image ? spec->window.batch : 1;
    conv->weights_size = m->columns * spec->layout.depth * tosa_dtype_size(spec->layout.dtype);
    conv->packed_size = size_aligned(m->size + m->vectors * VECTOR_BYTES);
    step->pack = pack_operand;
    step->pack_units = images * m->panels;
    step->packed_size = images * conv->packed_size;
    return true;
}

static const char *name_of(const struct layer_spec *spec)
{
    static const char *const names[] = {
        [TOSA_INT8] = "conv_i8",   [TOSA_INT16] = "conv_i16", [TOSA_FP16] = "conv_f16",
        [TOSA_BF16] = "conv_bf16", [TOSA_FP32] = "conv_f32",
    };
    return conv_kind(spec) == BFLOATS ? "conv_bf16_dot" : names[spec->input_dtype];
}

static struct layer_step plan_step(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    const struct bands *bands = &conv->bands;
    size_t halves = conv->stage.conversion == LOW_BYTES ? 2 : 1;
    size_t row_size = m->panel_vectors * VECTOR_BYTES;
    size_t terms = conv->weight_zeros ? bands->rows * bands->columns : 0;
    conv->terms_offset = halves * conv->staged_size;
    conv->panel_offset = size_aligned(conv->terms_offset + terms * VECTOR_BYTES);
    conv->sums_offset =
        conv->panel_offset + (is_narrow(m->kind, m->dtype) ? m->groups * row_size : 0);

    double cost =
        (double)bands->count * product_cost(bands->rows * bands->columns, m->groups, m->vectors);
    if (conv->stages)
        cost += stage_cost(&conv->stage, bands, window_span(w, 0, bands->rows));
    return (struct layer_step){
        .name = name_of(spec),
        .kernel = convolve,
        .params = conv,
        .units = bands->count * m->panels,
        .scratch_size = conv->sums_offset + SUM_ROWS * row_size,
        .cost = (double)halves * cost,
    };
}

bool prepare_conv(const struct layer_spec *spec, struct pool *pool, struct layer_step *step)
{
    const struct window *w = &spec->window;
    struct lane_map map = {w->out_channels, w->out_channels};
    struct conv *conv = pool_alloc(pool, 1, sizeof *conv);
    if (!conv || !plan_finish(&conv->finish, spec, map))
        return false;
    /* INT4 that comes with the run has a byte for each element, and is not worth narrowing. */
    bool bytes = spec->layout.dtype == TOSA_INT4 && !spec->weights;
    conv->matrix = plan_matrix(conv_kind(spec), bytes ? TOSA_INT8 : spec->layout.dtype,
                               w->out_channels, spec->layout.depth / run_length(w), run_length(w));
    conv->window = *w;
    conv->layout = spec->layout;
    conv->long_sums = spec->long_sums;
    conv->weights_per_image = spec->weights_per_image;
    conv->checks_weights = checks_weights(spec);
    plan_work(conv, spec);
    plan_input(conv, spec);
    if (!plan_offsets(conv, pool) || !plan_weight_zeros(conv, spec))
        return false;
    *step = plan_step(conv, spec);
    return plan_weights(conv, spec, map, step);
}
