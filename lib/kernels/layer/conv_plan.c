/* Lays out a convolution's input, weights and work. */
#include "kernels/layer/conv.h"
#include "kernels/layer/methods.h"

/* Bytes of input and output in a band. Beside small weights it stays in the first cache. Large
 * weights are read once for each band, so there it fills a part of the second, and has enough
 * pixels to hide their way from memory. */
enum { SMALL_WEIGHTS = 16 << 10, SMALL_BAND = 20 << 10, LARGE_BAND = 256 << 10 };
enum { LEAST_PIXELS = 144, MOST_PIXELS = 768 };

enum { TILE_STEP = 24 }; /* pixels that make whole tiles of any height */

/* The type that the weights have when they are packed. INT4 that comes with the run has a byte for
 * each element, and is not worth narrowing. */
static tosa_dtype packed_dtype(const struct layer_spec *spec, struct folding f)
{
    static const tosa_dtype wide[] = {
        [BYTES] = TOSA_INT8, [SHORTS] = TOSA_INT16, [FLOATS] = TOSA_FP32, [BFLOATS] = TOSA_BF16};
    if (f.lanes || spec->weight_scales)
        return wide[f.kind];
    return spec->layout.dtype == TOSA_INT4 && !spec->weights ? TOSA_INT8 : spec->layout.dtype;
}

/* Returns which channel each lane of the epilogue has. */
static struct lane_map plan_product(struct conv *conv, const struct layer_spec *spec)
{
    size_t columns = spec->layout.channels;
    struct folding f = conv->folding = choose_folding(spec);
    struct matrix *m = &conv->matrix;
    *m = plan_matrix(f.kind, packed_dtype(spec, f), columns, f.runs, f.run_length);
    conv->together = 1;
    if (f.lanes) {
        m->run_groups = round_up(m->run_groups, f.lanes);
        m->groups = m->runs * m->run_groups;
        conv->together =
            folded_columns(&f) > columns ? 4 * LANES / columns : 4 / f.vectors * f.lanes;
    }
    /* Folded pixels are finished four whole vectors at a time. */
    return (struct lane_map){f.lanes ? 4 * LANES : columns, columns};
}

static bool plan_crossing(struct conv *conv, struct pool *pool)
{
    size_t count = conv->bands.rows * conv->bands.columns;
    size_t *rows = pool_alloc(pool, count, sizeof *rows);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = i * conv->crossed.pitch;
    conv->crossed.rows = rows;
    return rows;
}

static enum conversion choose_conversion(const struct layer_spec *spec, enum product_kind kind)
{
    if (kind == BYTES || kind == BFLOATS)
        return BYTE_OFFSET && kind == BYTES && !spec->input_is_flipped ? OFFSET_BYTES : AS_IT_IS;
    return spec->layout.dtype == TOSA_INT16 ? LOW_BYTES : widening(spec->input_dtype);
}

static void plan_work(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    size_t pixel = w->stride[0] * w->stride[1] * w->channels * 4 / group_length(m->kind) +
                   m->columns * conv->finish.size + conv->crossed.pitch;
    size_t fit = m->size <= SMALL_WEIGHTS
                     ? SMALL_BAND / pixel
                     : (size_t)clamp_int(LARGE_BAND / pixel, LEAST_PIXELS, MOST_PIXELS);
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
    /* One row of integers from the cache is quicker as a tile, which is finished in registers. */
    bool few = is_narrow(m->kind, m->dtype) ? pixels <= 2 * STREAM_ROWS
               : spec->weight_scales        ? window_pixels(w) == 1
                                     : pixels == 1 && (sums_floats(m->kind) || !spec->cached);
    conv->streams = few && !conv->crossed.pitch && !conv->folding.lanes && m->runs == 1 &&
                    m->panel_vectors == PANEL_VECTORS && !spec->long_sums && !conv->checks_weights;
}

static void plan_input(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    enum conversion conversion = choose_conversion(spec, m->kind);
    conv->stage = plan_stage(spec, conversion, 1, window_span(w, 1, conv->bands.columns));
    conv->input_zero = staged_zero(spec, conversion);
    conv->stages = window_is_padded(w) || conversion != AS_IT_IS || spec->layout.zero ||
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
    size_t *offset = pool_alloc(pool, bands->rows * bands->columns + LANES + runs, sizeof *offset);
    if (!offset)
        return false;
    conv->rows = offset;
    for (size_t y = 0; y < bands->rows; y++)
        for (size_t x = 0; x < bands->columns; x++)
            *offset++ = y * w->stride[0] * pitch + x * w->stride[1] * pixel;
    conv->runs = offset += LANES; /* find_row_terms takes whole vectors of rows */
    for (size_t run = 0; run < runs; run++)
        *offset++ = run / runs_per_row * w->dilation[0] * pitch +
                    run % runs_per_row * w->dilation[1] * pixel;
    return true;
}

struct zeros_key {
    size_t run_length;
    tosa_dtype dtype;
    int32_t zero;
};

static void derive_weight_zeros(void *to, const void *unused, const void *params)
{
    (void)unused;
    const struct zeros_key *key = params;
    for (size_t i = 0; i < key->run_length; i++)
        store_int(key->dtype, to, i, key->zero);
}

static bool plan_weight_zeros(struct conv *conv, const struct layer_spec *spec)
{
    const struct matrix *m = &conv->matrix;
    if (!spec->layout.zero || conv->folding.lanes || (m->kind == SHORTS && !conv->streams))
        return true;
    struct zeros_key key = {m->run_length, m->kind == BYTES ? TOSA_INT8 : TOSA_INT16,
                            spec->layout.zero};
    conv->weight_zeros = cache_derive(spec->cache, derive_weight_zeros, &key, sizeof key,
                                      size_aligned(4 * m->run_groups));
    return conv->weight_zeros;
}

static bool is_one_row(const struct conv *conv, const struct layer_spec *spec)
{
    const struct matrix *m = &conv->matrix;
    return window_pixels(&spec->window) == 1 && spec->input_dtype == TOSA_INT8 &&
           m->dtype == TOSA_INT8 && m->runs == 1 && !window_is_padded(&spec->window) &&
           spec->weights && spec->cached && !spec->layout.zero && conv->finish.scales &&
           conv->finish.size == 1;
}

static bool plan_weights(struct conv *conv, const struct layer_spec *spec, struct lane_map map,
                         struct layer_step *step)
{
    const struct matrix *m = &conv->matrix;
    const struct folding *f = &conv->folding;
    if (f->lanes)
        map = (struct lane_map){f->vectors * LANES, folded_columns(f)};
    if (spec->bias.count || f->lanes || is_one_row(conv, spec) ||
        (spec->weights && conv->input_zero)) {
        const void *bias = plan_bias(spec, map, conv->input_zero);
        if (!bias)
            return false;
        conv->long_bias = spec->long_sums ? bias : NULL;
        conv->bias = spec->long_sums ? NULL : bias;
    }
    if (spec->weight_scales) {
        bool packed = pack_mx(&conv->mx, spec);
        conv->weights = conv->mx.packed_codes;
        return packed;
    }
    if (conv->crossed.pitch) {
        conv->crossed.columns = balance_matrix(m, spec->weights, &spec->layout, &conv->weights);
        return conv->crossed.columns;
    }
    if (spec->weights) {
        conv->weights =
            f->lanes ? fold_weights(f, spec) : pack_constant(m, spec->weights, &spec->layout);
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

static const char *name_of(const struct conv *conv, const struct layer_spec *spec)
{
    static const char *const names[][3] = {
        [TOSA_INT8] = {"conv_i8", "conv_i8_folded"},
        [TOSA_INT16] = {"conv_i16", "conv_i16_folded"},
        [TOSA_FP16] = {"conv_f16", "conv_f16_folded", "conv_f16_crossed"},
        [TOSA_BF16] = {"conv_bf16", "conv_bf16_folded", "conv_bf16_crossed"},
        [TOSA_FP32] = {"conv_f32", "conv_f32_folded", "conv_f32_crossed"},
    };
    if (spec->weight_scales)
        return "conv_mx";
    if (conv->matrix.kind == BFLOATS)
        return conv->folding.lanes ? "conv_bf16_dot_folded" : "conv_bf16_dot";
    return names[spec->input_dtype][conv->crossed.pitch ? 2 : conv->folding.lanes > 0];
}

static kernel_fn *kernel_of(const struct conv *conv, const struct layer_spec *spec)
{
    if (conv->folding.lanes)
        return convolve_folded;
    return conv->crossed.pitch      ? convolve_crossed
           : is_one_row(conv, spec) ? convolve_row
                                    : convolve;
}

static struct layer_step plan_step(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    const struct bands *bands = &conv->bands;
    size_t halves = conv->stage.conversion == LOW_BYTES ? 2 : 1;
    size_t row_size = m->panel_vectors * VECTOR_BYTES;
    size_t terms = conv->weight_zeros ? bands->rows * bands->columns + LANES : 0;
    conv->terms_offset = halves * conv->staged_size;
    conv->panel_offset = size_aligned(conv->terms_offset + terms * sizeof(int32_t));
    if (conv->crossed.pitch) {
        conv->crossed.terms = bands->rows * bands->columns + LANES;
        conv->crossed.rows_offset = size_aligned(
            conv->terms_offset + 2 * conv->crossed.terms * sizeof(float) + sizeof(bool));
        conv->panel_offset =
            conv->crossed.rows_offset + (bands->rows * bands->columns + 3) * conv->crossed.pitch;
    }
    size_t panel_size = is_narrow(m->kind, m->dtype) || spec->weight_scales || conv->crossed.pitch
                            ? m->groups * row_size
                            : 0;
    size_t sums_size = SUM_ROWS * row_size;
    if (conv->folding.lanes) { /* the panel's place has the sums without their gaps */
        panel_size = (4 * SUM_ROWS + 2) * VECTOR_BYTES;
        sums_size = folded_sums_size(conv);
    }
    conv->sums_offset = conv->panel_offset + panel_size;

    double cost = (double)bands->count * (double)(bands->rows * bands->columns + 1) *
                  conv_work(spec) * DOT_COST;
    if (conv->stages)
        cost += stage_cost(&conv->stage, bands, window_span(w, 0, bands->rows));
    return (struct layer_step){
        .name = name_of(conv, spec),
        .kernel = kernel_of(conv, spec),
        .params = conv,
        .units = bands->count * m->panels,
        .scratch_size = conv->sums_offset + sums_size,
        .cost = (double)halves * cost,
        .strip_rows = bands->rows,
        .joins = conv->folding.lanes && conv->folding.vectors == 1,
    };
}

bool prepare_conv(const struct layer_spec *spec, struct pool *pool, struct layer_step *step)
{
    const struct window *w = &spec->window;
    struct conv *conv = pool_alloc(pool, 1, sizeof *conv);
    if (!conv)
        return false;
    struct lane_map map = plan_product(conv, spec);
    conv->window = *w;
    conv->layout = spec->layout;
    conv->long_sums = spec->long_sums;
    conv->input_dtype = spec->input_dtype;
    conv->cached = spec->cached;
    conv->weights_per_image = spec->weights_per_image;
    conv->checks_weights = checks_weights(spec);
    if (!conv->folding.lanes && crossing_pays(spec, &conv->matrix)) {
        conv->crossed.pitch = odd_lines(conv->matrix.groups * sizeof(float));
        if (conv->matrix.dtype == TOSA_FP32)
            conv->matrix = with_panels(conv->matrix, crossed_width(conv->matrix.vectors));
    }
    plan_work(conv, spec);
    plan_input(conv, spec);
    if (!plan_finish(&conv->finish, spec, map) || !plan_offsets(conv, pool) ||
        !plan_weight_zeros(conv, spec))
        return false;
    *step = plan_step(conv, spec);
    return plan_weights(conv, spec, map, step) &&
           (!conv->crossed.pitch || plan_crossing(conv, pool));
}
