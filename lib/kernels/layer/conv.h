/*
 * A convolution as a matrix product whose rows are the windows of the staged input. Nothing is
 * gathered: two tables of offsets find each run of each window. A unit of work is one panel of
 * output channels in one band.
 */
#pragma once

#include "kernels/layer/band.h"
#include "kernels/layer/crossed.h"
#include "kernels/layer/folded.h"
#include "kernels/layer/mx.h"

#define choose_folding LEVELED(choose_folding)
#define crossing_pays LEVELED(crossing_pays)
#define checks_weights LEVELED(checks_weights)
#define convolve LEVELED(convolve)
#define convolve_crossed LEVELED(convolve_crossed)
#define convolve_panel LEVELED(convolve_panel)
#define convolve_folded LEVELED(convolve_folded)
#define convolve_row LEVELED(convolve_row)
#define pack_operand LEVELED(pack_operand)

struct conv {
    struct finish finish;
    struct window window;
    struct bands bands;
    struct stage stage;
    struct matrix matrix;
    struct mx_matrix
        mx; /* if it has codes, they are the weights, and `matrix` is what they become */
    struct folding folding;
    /* If it has a pitch, the product is crossed, and scratch holds its balanced rows. */
    struct {
        size_t pitch, rows_offset;
        size_t terms; /* room for those of so many rows */
        const size_t *rows;
        const struct column_terms *columns;
    } crossed;
    size_t together; /* pixels of a folded product that are finished as one row */
    struct weight_layout layout;
    const size_t *rows, *runs;
    const char *weights;          /* packed; NULL if they come with the run */
    const vi32 *bias;             /* or NULL */
    const struct wide *long_bias; /* or NULL */
    /* The weights' zero point for each element of a run, and then zeros up to a whole vector. NULL
     * if it is 0, or if widen_panel takes it out. */
    const vi32 *weight_zeros;
    tosa_dtype input_dtype;
    int32_t input_zero; /* as it is staged */
    bool stages, streams, cached, long_sums, weights_per_image;
    /* For floats that come with the run, and must not meet padding unless they are finite. */
    bool checks_weights;
    size_t weights_size, packed_size; /* of one image's; packed ones are followed by their bias */
    /* Scratch holds the staged rows, and then these. */
    size_t staged_size, terms_offset, panel_offset, sums_offset;
};

/* For conv_plan.c: the choices that need no layout. */
struct folding choose_folding(const struct layer_spec *spec);
bool crossing_pays(const struct layer_spec *spec, const struct matrix *m);
bool checks_weights(const struct layer_spec *spec);

/* Rows whose sums pass through memory together. */
enum { SUM_ROWS = 24 };

/* With room to read too far. */
INLINE size_t folded_sums_size(const struct conv *conv)
{
    return SUM_ROWS * conv->together * folded_columns(&conv->folding) * 4 + 2 * VECTOR_BYTES;
}

/* Pixels of a band that are adjacent in the output: all of them, or else one row. */
struct segment {
    size_t first; /* in the table of rows */
    size_t pixel, pixels;
};

INLINE size_t count_segments(const struct conv *conv, const struct band *band)
{
    return conv->bands.across > 1 ? band->rows : 1;
}

INLINE struct segment segment_at(const struct conv *conv, const struct band *band, size_t index)
{
    const size_t *out = conv->window.out;
    return (struct segment){index * conv->bands.columns,
                            (band->image * out[0] + band->y + index) * out[1] + band->x,
                            band->columns * (conv->bands.across > 1 ? 1 : band->rows)};
}

/* Returns where the table of rows finds the band's input. */
INLINE const char *stage_band(const struct conv *conv, const struct work *work,
                              const struct band *band)
{
    const struct stage *stage = &conv->stage;
    const char *input = work->in[LAYER_INPUT];
    size_t y = band->y * conv->window.stride[0], x = band->x * conv->window.stride[1];
    size_t rows = window_span(&conv->window, 0, band->rows);
    if (!conv->stages)
        return input + band->image * stage->in_image + y * stage->in_row + x * stage->in_pixel;
    if (band->is_staged)
        return work->scratch;
    stage_rows(stage, input, band->image, y, x, rows, work->scratch);
    if (stage->conversion == LOW_BYTES) {
        struct stage high = *stage;
        high.conversion = HIGH_BYTES;
        stage_rows(&high, input, band->image, y, x, rows,
                   (char *)work->scratch + conv->staged_size);
    }
    return work->scratch;
}

/* Stages a band, and gives a product all but its panel and its aim. */
INLINE void start_product(const struct conv *conv, const struct work *work, const struct band *band,
                          struct product *product)
{
    const struct matrix *m = &conv->matrix;
    product->kind = m->kind;
    product->input = stage_band(conv, work, band);
    product->runs = conv->runs;
    product->n_runs = m->runs;
    product->run_groups = m->run_groups;
    product->row_terms = NULL;
    product->finish = &conv->finish;
    product->crossing = NULL;
}

/* Whether the last of some panels may store whole vectors, which spill into the first. */
INLINE bool may_spill(const struct matrix *m, size_t first, size_t end)
{
    return end - first == m->panels && m->columns % LANES;
}

/* Then the last one goes first. */
INLINE struct panel panel_in_turn(const struct matrix *m, size_t turn, bool spills)
{
    return panel_at(m, spills ? (turn ? turn : m->panels) - 1 : turn);
}

/* Gives the product a panel's weights, as its multiplier takes them. */
INLINE void load_panel(const struct conv *conv, const char *packed, struct panel panel,
                       bool streams, vi32 *wide, struct product *product)
{
    const struct matrix *m = &conv->matrix;
    product->vectors = panel.vectors;
    if (conv->mx.packed_codes) {
        if (!streams)
            widen_mx(&conv->mx, panel, m->kind, wide);
        product->weights = product->ahead = (const char *)wide;
        return;
    }
    product->weights = packed + panel.offset;
    product->ahead = product->weights + panel.size;
    if (is_narrow(m->kind, m->dtype) && !streams) {
        widen_panel(m, panel.vectors, product->weights, conv->weight_zeros ? 0 : conv->layout.zero,
                    wide);
        product->weights = (const char *)wide;
    }
}

/* Gives the product a segment's rows, and the place of their results. */
INLINE void aim_product(const struct conv *conv, const struct work *work, struct segment segment,
                        struct panel panel, bool spills, struct product *product)
{
    size_t columns = conv->matrix.columns;
    product->rows = conv->rows + segment.first;
    product->patch = patch_at(&conv->finish, work, columns, segment.pixel, segment.pixels,
                              panel.column, panel.columns);
    product->room = spills ? (segment.pixels * columns - panel.column) * conv->finish.size : 0;
}

/* One panel of a band, plainly. The product is that of start_product. */
void convolve_panel(const struct conv *conv, const struct work *work, const struct band *band,
                    struct product *product, struct panel panel, bool spills);

kernel_fn convolve, convolve_crossed, convolve_folded, convolve_row;

/* Packs weights that come with the run. A unit is one panel of one image's. */
kernel_fn pack_operand;
