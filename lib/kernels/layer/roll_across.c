/* A 3x3 depthwise window of floats, rolled along one or two rows so that each input is loaded just
 * once for the outputs along the way that read it. */
#include "kernels/layer/depthwise.h"

enum { MOST_ROWS = VECTOR_REGISTERS == 32 ? 2 : 1, MOST_INPUTS = 2 * MOST_ROWS + 1 };

/* What is constant in one specialisation. Two rows have the same stride between them. */
struct roll {
    tosa_dtype dtype;
    int stride, rows;
};

/* The input's rows. One that is padding, or that no output needs, reads a vector of zeros again and
 * again. */
struct inputs {
    const char *start[MOST_INPUTS];
    size_t step[MOST_INPUTS];
    size_t x, width; /* columns left of the image wrap to huge ones */
};

INLINE void load_column(struct roll how, struct inputs *in, vf32 column[MOST_INPUTS])
{
    if (__builtin_expect(in->x < in->width, 1))
        unrolled_for (int y = 0; y < MOST_INPUTS; y++)
            column[y] = (vf32)load_lanes(how.dtype, in->start[y] + in->x * in->step[y]);
    else
        unrolled_for (int y = 0; y < MOST_INPUTS; y++)
            column[y] = (vf32){0};
    in->x++;
}

INLINE void add_column(struct roll how, vf32 to[], const vf32 from[], const vf32 column[],
                       const vf32 *w)
{
    unrolled_for (int r = 0; r < how.rows; r++) {
        vf32 sum = from[r];
        unrolled_for (int y = 0; y < 3; y++)
            sum = multiply_add(column[r * how.stride + y], w[3 * y], sum);
        to[r] = sum;
    }
}

/* What one vector of channels needs in registers. */
struct constants {
    vf32 bias[MOST_ROWS], w[9], low, high;
    const struct affine_vector *affine;
    enum float_store store;
};

INLINE void store_column(struct roll how, const struct constants *c, const vf32 sums[], char *out,
                         size_t pitch)
{
    vi32 v[MOST_ROWS];
    unrolled_for (int r = 0; r < how.rows; r++)
        v[r] = (vi32)sums[r];
    if (c->affine)
        unrolled_for (int r = 0; r < how.rows; r++)
            v[r] = (vi32)multiply_add(sums[r], c->affine->gain, c->affine->offset);
    unrolled_for (int r = 0; r < how.rows; r++)
        v[r] = (vi32)clamp_f32((vf32)v[r], c->low, c->high);
    if (__builtin_expect(c->store == quickest_store(how.dtype), 1))
        unrolled_for (int r = 0; r < how.rows; r++)
            store_floats(quickest_store(how.dtype), out + r * pitch, v[r]);
    else
        WITH_FLOAT_STORE(way, c->store,
                         unrolled_for (int r = 0; r < how.rows; r++)
                             store_floats(way, out + r * pitch, v[r]));
}

/* One vector of channels of each pixel in some rows of a band. `sums` lack only their windows' last
 * columns, and `next` have just their first. */
INLINE void roll_across(struct roll how, const struct constants *c, struct inputs in,
                        size_t columns, char *out, size_t pixel, size_t pitch)
{
    vf32 column[MOST_INPUTS], sums[MOST_ROWS], next[MOST_ROWS];
    load_column(how, &in, column);
    add_column(how, sums, c->bias, column, c->w);
    if (how.stride == 1) {
        load_column(how, &in, column);
        add_column(how, sums, sums, column, c->w + 1);
        add_column(how, next, c->bias, column, c->w);
    }
    for (; columns--; out += pixel) {
        if (how.stride == 2) {
            load_column(how, &in, column);
            add_column(how, sums, sums, column, c->w + 1);
        }
        load_column(how, &in, column);
        add_column(how, sums, sums, column, c->w + 2);
        store_column(how, c, sums, out, pitch);
        if (how.stride == 1)
            add_column(how, sums, next, column, c->w + 1);
        add_column(how, how.stride == 1 ? next : sums, c->bias, column, c->w);
    }
}

/* Does as many groups of rows as fit from `row` on, and returns the row after them. */
INLINE size_t roll_rows(struct roll how, const struct depthwise *d, const struct constants *c,
                        const char *channels, struct band band, struct patch patch, size_t row)
{
    static const vi32 zeros;
    const struct window *w = &d->window;
    for (; row + how.rows <= band.rows; row += how.rows) {
        struct inputs in = {.x = band.x * how.stride - w->pad[1], w->in[1]};
        unrolled_for (int i = 0; i < MOST_INPUTS; i++) {
            size_t y = (band.y + row) * w->stride[0] + i * w->dilation[0] - w->pad[0];
            bool inside = i < (how.rows - 1) * how.stride + 3 && y < w->in[0];
            in.start[i] = inside ? channels + y * d->stage.in_row : (const char *)&zeros;
            in.step[i] = inside ? d->stage.in_pixel : 0;
        }
        roll_across(how, c, in, band.columns, patch.out + row * patch.pitch,
                    w->channels * d->finish.size, patch.pitch);
    }
    return row;
}

/* Down the band with one vector of channels, whose rows then stay in the first cache. */
INLINE void roll_band(tosa_dtype dtype, int stride, const struct depthwise *d, const char *image,
                      struct band band, struct patch patch)
{
    const struct window *w = &d->window;
    const struct finish *finish = &d->finish;
    for (size_t v = 0; v < w->channels / LANES; v++) {
        struct constants c = {.low = (vf32)finish->low,
                              (vf32)finish->high,
                              finish->affines ? finish->affines + v * finish->step : NULL,
                              finish->store};
        unrolled_for (int r = 0; r < MOST_ROWS; r++)
            c.bias[r] = (vf32)d->bias[v];
        unrolled_for (int tap = 0; tap < 9; tap++)
            c.w[tap] = (vf32)d->weights[v / 2 * 18 + 2 * tap + v % 2];
        size_t row = 0;
        if (MOST_ROWS > 1 && w->stride[0] == (size_t)stride && w->dilation[0] == 1)
            row = roll_rows((struct roll){dtype, stride, MOST_ROWS}, d, &c, image, band, patch, 0);
        roll_rows((struct roll){dtype, stride, 1}, d, &c, image, band, patch, row);
        image += LANES * element_size(dtype);
        patch.out += LANES * finish->size;
    }
}

void roll_across_floats(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch)
{
    const char *image = input + band.image * d->stage.in_image;
    if (d->window.stride[1] == 1)
        WITH_FLOAT_TYPE(type, d->input_dtype, roll_band(type, 1, d, image, band, *patch));
    else
        WITH_FLOAT_TYPE(type, d->input_dtype, roll_band(type, 2, d, image, band, *patch));
}
