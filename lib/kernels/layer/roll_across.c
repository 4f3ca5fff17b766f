/* A 3x3 depthwise window of floats, rolled along each row so that each input is loaded just once for
 * the three outputs along the way that read it. */
#include "kernels/layer/depthwise.h"

/* The three rows of a window. One that is padding reads a vector of zeros again and again. */
struct float_rows {
    const char *start[3];
    size_t pixel[3]; /* steps to the next, or 0 */
};

INLINE void load_column(tosa_dtype dtype, const struct float_rows *rows, size_t x, size_t width,
                        vf32 column[3])
{
    if (x < width)
        unrolled_for (int y = 0; y < 3; y++)
            column[y] = (vf32)load_lanes(dtype, rows->start[y] + x * rows->pixel[y]);
    else
        column[0] = column[1] = column[2] = (vf32){0};
}

INLINE vf32 add_column(vf32 sum, const vf32 column[3], const vf32 *w)
{
    unrolled_for (int y = 0; y < 3; y++)
        sum = multiply_add(column[y], w[3 * y], sum);
    return sum;
}

/* One vector of channels of each pixel in a row of a band. Columns left of the image wrap to huge
 * ones. */
INLINE void roll_across(tosa_dtype dtype, int stride, const struct depthwise *d,
                        const struct float_rows *rows, struct band band, size_t vector, char *out)
{
    const struct finish *finish = &d->finish;
    size_t x = band.x * stride - d->window.pad[1], width = d->window.in[1];
    size_t pixel = d->window.channels * finish->size;
    vf32 bias = (vf32)d->bias[vector], w[9], column[3], next = bias;
    unrolled_for (int tap = 0; tap < 9; tap++)
        w[tap] = (vf32)d->weights[vector / 2 * 18 + 2 * tap + vector % 2];
    load_column(dtype, rows, x++, width, column);
    vf32 sum = add_column(bias, column, w);
    if (stride == 1) {
        load_column(dtype, rows, x++, width, column);
        sum = add_column(sum, column, w + 1);
        next = add_column(bias, column, w);
    }
    bool is_plain = finish->epilogue.dtype == dtype && !finish->affines;
    for (size_t left = band.columns; left--; out += pixel) {
        if (stride == 2) {
            load_column(dtype, rows, x++, width, column);
            sum = add_column(sum, column, w + 1);
        }
        load_column(dtype, rows, x++, width, column);
        vi32 result = (vi32)add_column(sum, column, w + 2);
        if (__builtin_expect(is_plain, 1)) {
            store_floats(dtype, out, clamp_floats(finish, result));
        } else {
            apply_affines(1, 1, finish, vector, &result);
            WITH_FLOAT_TYPE(other, finish->epilogue.dtype,
                            store_floats(other, out, clamp_floats(finish, result)));
        }
        sum = stride == 1 ? add_column(next, column, w + 1) : add_column(bias, column, w);
        next = add_column(bias, column, w);
    }
}

/* Down the band with one vector of channels, whose rows then stay in the first cache. */
INLINE void roll_rows(tosa_dtype dtype, int stride, const struct depthwise *d, const char *image,
                      struct band band, const struct patch *patch)
{
    static const vi32 zeros;
    const struct window *w = &d->window;
    for (size_t v = 0; v < w->channels / LANES; v++, image += LANES * element_size(dtype))
        for (size_t row = 0; row < band.rows; row++) {
            struct float_rows rows;
            unrolled_for (int i = 0; i < 3; i++) {
                size_t y = (band.y + row) * w->stride[0] + i * w->dilation[0] - w->pad[0];
                bool inside = y < w->in[0];
                rows.start[i] = inside ? image + y * d->stage.in_row : (const char *)&zeros;
                rows.pixel[i] = inside ? d->stage.in_pixel : 0;
            }
            roll_across(dtype, stride, d, &rows, band, v,
                        patch->out + row * patch->pitch + v * LANES * d->finish.size);
        }
}

void roll_across_floats(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch)
{
    const char *image = input + band.image * d->stage.in_image;
    if (d->window.stride[1] == 1)
        WITH_FLOAT_TYPE(type, d->input_dtype, roll_rows(type, 1, d, image, band, patch));
    else
        WITH_FLOAT_TYPE(type, d->input_dtype, roll_rows(type, 2, d, image, band, patch));
}
