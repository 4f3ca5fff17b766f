/* The commonest depthwise window, rolled over the image so that each input is loaded just once for
 * the three outputs along the way that read it. */
#include "kernels/layer/depthwise.h"

INLINE void copy_chunk(vi32 to[4], const vi32 from[4])
{
    unrolled_for (int v = 0; v < 4; v++)
        to[v] = from[v];
}

/* What is constant in one specialisation. */
struct roll {
    int stride;
    bool elaborate, weight_zero;
};

/* A weight less its zero point needs nine bits, so the zero point has a product of its own. */
INLINE void add_row(struct roll how, vi32 sums[4], const vi32 lanes[4], const vi32 weights[4],
                    vi32 zeros)
{
    unrolled_for (int v = 0; v < 4; v++) {
        sums[v] = accumulate(BYTES, sums[v], lanes[v], weights[v]);
        if (how.weight_zero)
            sums[v] = accumulate(BYTES, sums[v], lanes[v], zeros);
    }
}

/* One chunk of `rows` rows that are a dilation apart. `sums` lacks only its window's last rows, and
 * `next` has just its first. */
INLINE void roll_down(struct roll how, const struct depthwise *d, const vi32 w[16],
                      const struct scale_vector *scales, const char *in, char *out,
                      size_t out_pitch, size_t rows, size_t size)
{
    const size_t taps[] = {0, d->offsets[1], d->offsets[2], d->offsets[2]};
    size_t pitch = d->offsets[4];
    vi32 lanes[4], sums[4], next[4], zeros = splat((-d->weight_zero & 0xff) * 0x010101);
    zip_taps(BYTES, in, taps, lanes);
    copy_chunk(sums, w);
    add_row(how, sums, lanes, w + 4, zeros);
    if (how.stride == 1) {
        zip_taps(BYTES, in += pitch, taps, lanes);
        add_row(how, sums, lanes, w + 8, zeros);
        copy_chunk(next, w);
        add_row(how, next, lanes, w + 4, zeros);
    }
    for (size_t row = 0; row < rows; row++) {
        if (how.stride == 2) {
            zip_taps(BYTES, in += pitch, taps, lanes);
            add_row(how, sums, lanes, w + 8, zeros);
        }
        zip_taps(BYTES, in += pitch, taps, lanes);
        add_row(how, sums, lanes, w + 12, zeros);
        rescale_tile(how.elaborate, 1, 4, scales, sums);
        store_in_chunk(out + row * out_pitch, 0, narrow_to_bytes(how.elaborate, &d->finish, sums),
                       size);
        if (how.stride == 1) {
            add_row(how, next, lanes, w + 8, zeros);
            copy_chunk(sums, next);
        }
        copy_chunk(how.stride == 1 ? next : sums, w);
        add_row(how, how.stride == 1 ? next : sums, lanes, w + 4, zeros);
    }
}

INLINE void roll_phases(struct roll how, const struct depthwise *d, const char *staged,
                        struct patch patch)
{
    size_t dilation = d->window.dilation[0];
    for (size_t y = 0; y < dilation && y < patch.rows; y++) {
        size_t count = dilation == 1 ? patch.rows : (size_t)divide_up(patch.rows - y, dilation);
        for (size_t phase = 0; phase < d->phases; phase++) {
            vi32 w[16];
            unrolled_for (int i = 0; i < 16; i++)
                w[i] = i < 4 ? d->bias[phase * 4 + i] : d->weights[phase * 12 + i - 4];
            for (size_t x = phase * VECTOR_BYTES; x < patch.columns; x += d->phases * VECTOR_BYTES)
                roll_down(how, d, w, scales_at(&d->finish, phase * 4),
                          staged + y * d->stage.pitch + x, patch.out + y * patch.pitch + x,
                          dilation * patch.pitch, count, patch.columns - x);
        }
    }
}

INLINE void roll_strided(int stride, const struct depthwise *d, const char *staged,
                         struct patch patch)
{
    if (d->weight_zero)
        roll_phases((struct roll){stride, d->finish.elaborate, true}, d, staged, patch);
    else if (d->finish.elaborate)
        roll_phases((struct roll){stride, true, false}, d, staged, patch);
    else
        roll_phases((struct roll){stride, false, false}, d, staged, patch);
}

void roll_down_bytes(const struct depthwise *d, const char *staged, const struct patch *patch)
{
    if (HAS_DOT_I8 && d->window.stride[0] == 1)
        roll_strided(1, d, staged, *patch);
    else if (HAS_DOT_I8)
        roll_strided(2, d, staged, *patch);
}

/* The three rows of a window. One that is padding reads a vector of zeros again and again. */
struct float_rows {
    const char *start[3];
    size_t pixel[3], channel[3]; /* steps to the next, or 0 */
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

INLINE void roll_row(tosa_dtype dtype, const struct depthwise *d, const char *image,
                     struct band band, size_t row, char *out)
{
    static const vi32 zeros;
    const struct window *w = &d->window;
    struct float_rows rows;
    unrolled_for (int i = 0; i < 3; i++) {
        size_t y = row * w->stride[0] + i * w->dilation[0] - w->pad[0];
        bool inside = y < w->in[0];
        rows.start[i] = inside ? image + y * d->stage.in_row : (const char *)&zeros;
        rows.pixel[i] = inside ? d->stage.in_pixel : 0;
        rows.channel[i] = inside ? LANES * element_size(dtype) : 0;
    }
    for (size_t v = 0; v < w->channels / LANES; v++, out += LANES * d->finish.size) {
        if (w->stride[1] == 1)
            roll_across(dtype, 1, d, &rows, band, v, out);
        else
            roll_across(dtype, 2, d, &rows, band, v, out);
        unrolled_for (int i = 0; i < 3; i++)
            rows.start[i] += rows.channel[i];
    }
}

void roll_across_floats(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch)
{
    const char *image = input + band.image * d->stage.in_image;
    for (size_t y = 0; y < band.rows; y++)
        WITH_FLOAT_TYPE(type, d->input_dtype,
                        roll_row(type, d, image, band, band.y + y, patch->out + y * patch->pitch));
}
