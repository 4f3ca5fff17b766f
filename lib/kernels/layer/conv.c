/*
 * A convolution as a matrix product whose rows are the windows of the staged input. Nothing is
 * gathered: two tables of offsets find each group of each window. A unit of work is one panel of
 * output channels in one band.
 */
#include "base/arith.h"
#include "kernels/layer/band.h"
#include "kernels/layer/matrix.h"
#include "kernels/layer/methods.h"

/* Bytes of input and output in a band. Beside small weights it stays in the first cache. Large
 * weights are read once for each band, so there it fills a part of the second. */
enum { SMALL_WEIGHTS = 16 << 10, SMALL_BAND = 20 << 10, LARGE_BAND = 256 << 10 };

/* As many groups as a 32-bit sum surely holds, of a byte times an int16. */
enum { SAFE_GROUPS = 128 };

struct conv {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    struct matrix matrix;
    const uint32_t *rows, *offsets;
    const char *weights; /* packed, and then the bias; NULL if they come with the run */
    const vi32 *bias;
    const int64_t *long_bias; /* where sums may need more than 32 bits; else NULL */
    const char *weight_zeros; /* one vector of columns that hold the zero point, unless that is 0 */
    int32_t input_zero, weight_zero;
    enum weight_order order;
    bool stages, weights_per_image;
    size_t weights_size, packed_size; /* of one image's */
    size_t staged_size, sums_offset;  /* scratch holds staged rows, row terms, and sums */
};

/* With a zero point, each weight's product with an input is too large by that times the input. */
static const vi32 *find_row_terms(const struct conv *conv, struct product product, size_t pixels,
                                  vi32 *terms)
{
    product.weights = conv->weight_zeros;
    product.vectors = 1;
    product.patch = sums_patch(terms, pixels, 1);
    multiply(&product);
    return terms;
}

static void add_to_longs(const struct patch *patch, const int32_t *sums, size_t pitch,
                         int64_t weight)
{
    for (size_t row = 0; row < patch->rows; row++) {
        int64_t *out = (int64_t *)(patch->out + row * patch->pitch);
        for (size_t i = 0; i < patch->columns; i++)
            out[i] += sums[row * pitch + i] * weight;
    }
}

/* Adds up the product in parts that fit 32 bits. Against int16 weights the input is staged twice,
 * as its low bytes and its high ones. */
static void multiply_long(const struct conv *conv, const struct product *whole,
                          const struct patch *patch, int32_t *sums)
{
    copy_rows(patch->out, patch->pitch, conv->long_bias + patch->first_vector * LANES, 0,
              patch->rows, patch->columns * sizeof(int64_t));
    struct product part = *whole;
    part.bias = NULL;
    for (size_t half = 0; half < (part.kind == SHORTS_BY_SHORTS ? 2 : 1); half++)
        for (size_t group = 0; group < whole->groups; group += SAFE_GROUPS) {
            part.input = whole->input + half * conv->staged_size;
            part.offsets = whole->offsets + group;
            part.groups = min_int(whole->groups - group, SAFE_GROUPS);
            part.weights = whole->weights + group * part.vectors * packed_vector_size(part.kind);
            multiply(&part);
            add_to_longs(patch, sums, part.vectors * LANES, half ? 256 : 1);
        }
}

/* Outputs of INT16 and INT48 take their sums through memory. */
static void multiply_to_wide(const struct conv *conv, struct product product, void *sums)
{
    struct patch patch = product.patch;
    product.patch = sums_patch(sums, patch.rows, product.vectors);
    if (conv->long_bias) {
        multiply_long(conv, &product, &patch, sums);
        return;
    }
    multiply(&product);
    finish_rows(&conv->finish, &patch, sums, product.vectors);
}

static const char *stage_band(const struct conv *conv, const struct work *work, struct band band)
{
    const struct stage *stage = &conv->stage;
    const char *input = work->in[LAYER_INPUT];
    size_t y = band.y * conv->window.stride[0], rows = window_span(&conv->window, 0, band.rows);
    if (!conv->stages)
        return input + band.image * stage->in_image + y * stage->in_row;
    stage_rows(stage, input, band.image, y, rows, work->scratch);
    if (stage->conversion == LOW_BYTES) {
        struct stage high = *stage;
        high.conversion = HIGH_BYTES;
        stage_rows(&high, input, band.image, y, rows, (char *)work->scratch + conv->staged_size);
    }
    return work->scratch;
}

static void run_band(const void *params, const struct work *work, struct band band, size_t first,
                     size_t end)
{
    const struct conv *conv = params;
    const struct matrix *matrix = &conv->matrix;
    size_t width = conv->window.out[1], pixels = band.rows * width;
    size_t pixel = (band.image * conv->window.out[0] + band.y) * width;
    const char *weights = conv->weights;
    if (!weights)
        weights = (const char *)work->in[LAYER_PACKED] +
                  (conv->weights_per_image ? band.image * conv->packed_size : 0);
    const vi32 *bias = conv->weights ? conv->bias : (const vi32 *)(weights + matrix->size);
    char *scratch = work->scratch;

    struct product product = {matrix->kind, stage_band(conv, work, band), conv->rows, conv->offsets,
                              .groups = matrix->groups};
    if (conv->weight_zeros)
        product.row_terms =
            find_row_terms(conv, product, pixels, (vi32 *)(scratch + conv->staged_size));
    tosa_dtype dtype = conv->finish.epilogue.dtype;
    product.finish = dtype == TOSA_INT8 || dtype == TOSA_FP32 ? &conv->finish : NULL;
    /* The last panel goes first if it may spill into the first one. */
    bool spills = end - first == matrix->panels && matrix->columns % LANES;
    for (size_t i = first; i < end; i++) {
        struct panel panel = panel_at(matrix, spills ? (i ? i : end) - 1 : i);
        product.patch = patch_at(&conv->finish, work, matrix->columns, pixel, pixels, panel.column,
                                 panel.columns);
        product.weights = weights + panel.offset;
        product.vectors = panel.vectors;
        product.bias = bias + panel.first_vector;
        product.room = spills ? pixels * product.patch.pitch - panel.column * conv->finish.size : 0;
        if (dtype == TOSA_INT16 || dtype == TOSA_INT48)
            multiply_to_wide(conv, product, scratch + conv->sums_offset);
        else
            multiply(&product);
    }
    finish_panels(&conv->finish, work, matrix, pixel, pixels, first, end);
}

static bool convolve(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    for_each_band(&conv->bands, conv->matrix.panels, run_band, conv, work);
    return true;
}

static bool pack_operand(const void *params, const struct work *work)
{
    const struct conv *conv = params;
    const struct matrix *matrix = &conv->matrix;
    for (size_t image = work->begin; image < work->end; image++) {
        char *packed = (char *)work->out[0] + image * conv->packed_size;
        vi32 *bias = memcpy(packed + matrix->size, conv->bias, matrix->vectors * VECTOR_BYTES);
        pack_matrix(matrix, (const char *)work->in[0] + image * conv->weights_size, conv->order,
                    packed);
        pack_bias(matrix, packed, conv->input_zero, conv->weight_zero, bias);
    }
    return true;
}

static void plan_input(struct conv *conv, const struct layer_spec *spec)
{
    const struct window *w = &spec->window;
    enum product_kind kind = SHORTS_BY_BYTES;
    enum conversion conversion = spec->input_dtype == TOSA_INT8 ? WIDEN_BYTES : AS_IT_IS;
    if (spec->input_dtype == TOSA_FP32) {
        kind = FLOATS_BY_FLOATS;
    } else if (spec->weight_dtype == TOSA_INT16) {
        kind = SHORTS_BY_SHORTS;
        conversion = LOW_BYTES;
    } else if (spec->input_dtype == TOSA_INT8 && HAS_DOT_I8) {
        kind = BYTES_BY_BYTES;
        conversion = BYTE_OFFSET ? OFFSET_BYTES : AS_IT_IS;
    }
    size_t adjacent = w->dilation[1] == 1 ? w->kernel[1] : 1, width = window_span(w, 1, w->out[1]);
    conv->matrix = plan_matrix(kind, w->out_channels, w->kernel[0] * w->kernel[1] / adjacent,
                               adjacent * w->channels);
    conv->stage = plan_stage(spec, conversion, 1, width);
    conv->input_zero = staged_zero(spec, &conv->stage);

    bool padded =
        w->pad[0] || w->pad[1] || width > w->in[1] || window_span(w, 0, w->out[0]) > w->in[0];
    conv->stages = padded || conversion != AS_IT_IS || conv->matrix.run_length % group_length(kind);
    if (!conv->stages)
        conv->stage.pitch = conv->stage.in_row;
}

static void plan_work(struct conv *conv, const struct layer_spec *spec, struct layer_step *step)
{
    const struct window *w = &spec->window;
    const struct matrix *m = &conv->matrix;
    size_t row = w->stride[0] * conv->stage.pitch + w->out[1] * m->columns * conv->finish.size;
    size_t rows = (m->size <= SMALL_WEIGHTS ? SMALL_BAND : LARGE_BAND) / row;
    /* Threads part the image, unless the weights are the larger thing to read twice. */
    bool by_panel = m->size > row * w->out[0] && m->panels >= 2 * (size_t)spec->threads;
    conv->bands = plan_bands(w->batch, w->out[0], rows, w->out[1] == 1 && rows >= 48 ? 24 : 1,
                             by_panel ? 1 : spec->threads);

    size_t pixels = conv->bands.rows * w->out[1];
    if (conv->stages)
        conv->staged_size = stage_size(&conv->stage, window_span(w, 0, conv->bands.rows));
    conv->sums_offset = conv->staged_size * (m->kind == SHORTS_BY_SHORTS ? 2 : 1) +
                        (spec->weight_zero ? pixels * VECTOR_BYTES : 0);
    bool has_sums = spec->input_dtype == TOSA_INT16 || spec->epilogue.dtype == TOSA_INT16;
    static const char *const names[] = {
        [TOSA_INT8] = "conv_i8", [TOSA_INT16] = "conv_i16", [TOSA_FP32] = "conv_f32"};
    *step = (struct layer_step){
        .name = names[spec->input_dtype],
        .kernel = convolve,
        .params = conv,
        .units = conv->bands.count * m->panels,
        .scratch_size = conv->sums_offset + has_sums * pixels * m->panel_vectors * VECTOR_BYTES,
        .cost = product_cost(w->batch * w->out[0] * w->out[1], m->groups, m->vectors),
    };
}

static bool plan_offsets(struct conv *conv, struct pool *pool)
{
    const struct window *w = &conv->window;
    const struct matrix *m = &conv->matrix;
    size_t pixels = conv->bands.rows * w->out[1], runs_per_row = m->runs / w->kernel[0];
    size_t pitch = conv->stage.pitch, pixel = conv->stage.pixel;
    uint32_t *rows = pool_alloc(pool, pixels + m->groups, sizeof *rows);
    if (!rows)
        return false;
    conv->rows = rows;
    for (size_t y = 0; y < conv->bands.rows; y++)
        for (size_t x = 0; x < w->out[1]; x++)
            *rows++ = y * w->stride[0] * pitch + x * w->stride[1] * pixel;
    conv->offsets = rows;
    for (size_t run = 0; run < m->runs; run++)
        for (size_t group = 0; group < m->run_groups; group++)
            *rows++ = run / runs_per_row * w->dilation[0] * pitch +
                      run % runs_per_row * w->dilation[1] * pixel + 4 * group;
    return true;
}

static bool plan_weight_zeros(struct conv *conv, struct pools pools)
{
    const struct matrix *m = &conv->matrix;
    struct matrix column = plan_matrix(m->kind, LANES, m->runs, m->run_length);
    size_t count = LANES * m->runs * m->run_length;
    void *zeros = pool_alloc(pools.temporary, count, 1);
    char *packed = pool_alloc(pools.lasting, column.size, 1);
    if (zeros && packed)
        pack_matrix(&column, memset(zeros, conv->weight_zero, count), BY_CHANNEL, packed);
    conv->weight_zeros = packed;
    return zeros && packed;
}

static const char *pack_constant(const struct matrix *m, const struct layer_spec *spec,
                                 struct pool *pool)
{
    struct packing *last = spec->packing;
    if (last->packed && last->kind == m->kind && last->columns == m->columns &&
        last->runs == m->runs && last->run_length == m->run_length && last->order == spec->order)
        return last->packed;
    char *packed = pool_alloc(pool, m->size, 1);
    if (packed)
        pack_matrix(m, spec->weights, spec->order, packed);
    *last = (struct packing){packed, spec->order, m->kind, m->columns, m->runs, m->run_length};
    return packed;
}

static bool plan_weights(struct conv *conv, const struct layer_spec *spec, struct pool *pool,
                         struct layer_step *step)
{
    const struct matrix *m = &conv->matrix;
    vi32 *bias = pool_alloc(pool, m->vectors, sizeof *bias);
    if (!bias)
        return false;
    conv->bias = bias;
    for (size_t i = 0; i < m->columns; i++)
        bias[i / LANES][i % LANES] = bias_bits(spec, i);
    if (spec->epilogue.dtype == TOSA_INT48 &&
        !(conv->long_bias = pool_copy(pool, spec->bias, m->columns * sizeof *spec->bias)))
        return false;

    if (!spec->weights) {
        conv->weights_size =
            m->columns * m->runs * m->run_length * tosa_dtype_size(spec->weight_dtype);
        conv->packed_size = size_aligned(m->size + m->vectors * VECTOR_BYTES);
        step->pack = pack_operand;
        step->pack_units = spec->weights_per_image ? spec->window.batch : 1;
        step->packed_size = step->pack_units * conv->packed_size;
        return true;
    }
    conv->weights = pack_constant(m, spec, pool);
    if (conv->weights)
        pack_bias(m, conv->weights, conv->input_zero, conv->weight_zero, bias);
    return conv->weights;
}

bool prepare_conv(const struct layer_spec *spec, struct pools pools, struct layer_step *step)
{
    struct conv *conv = pool_alloc(pools.lasting, 1, sizeof *conv);
    if (!conv || !plan_finish(&conv->finish, spec, spec->window.out_channels, NULL, pools.lasting))
        return false;
    conv->window = spec->window;
    conv->weight_zero = spec->weight_zero;
    conv->order = spec->order;
    conv->weights_per_image = spec->weights_per_image;
    plan_input(conv, spec);
    plan_work(conv, spec, step);
    return plan_offsets(conv, pools.lasting) && plan_weights(conv, spec, pools.lasting, step) &&
           (!spec->weight_zero || plan_weight_zeros(conv, pools));
}
