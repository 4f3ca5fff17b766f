/* The commonest depthwise window, rolled over the image so that each input is loaded just once for
 * the three outputs along the way that read it. */
#include "kernels/layer/depthwise.h"

/* What is constant in one specialisation. */
struct roll {
    enum product_kind kind;
    int stride;
    bool weight_zero;
    enum scale_form form;
};

/* One load of bytes makes four vectors of sums, and one of int16 two. Either way a row of the
 * window takes four dot products. */
INLINE int count_sums(struct roll how)
{
    return how.kind == BYTES ? 4 : 2;
}

INLINE void copy_sums(struct roll how, vi32 to[4], const vi32 from[4])
{
    unrolled_for (int v = 0; v < count_sums(how); v++)
        to[v] = from[v];
}

INLINE void zip_row(struct roll how, const char *in, const size_t taps[4], vi32 lanes[4])
{
    if (how.kind == BYTES)
        zip_taps(BYTES, in, taps, lanes);
    else
        unrolled_for (int v = 0; v < 4; v++)
            lanes[v] =
                (vi32)zip_i16((vi16)load(in + taps[v & 2]), (vi16)load(in + taps[v | 1]), v & 1);
}

/* A byte less its zero point needs nine bits, so the zero point has a product of its own. */
INLINE void add_row(struct roll how, vi32 sums[4], const vi32 lanes[4], const vi32 weights[4],
                    vi32 zeros)
{
    unrolled_for (int v = 0; v < 4; v++) {
        vi32 *sum = &sums[v % count_sums(how)];
        *sum = accumulate(how.kind, *sum, lanes[v], weights[v]);
        if (how.weight_zero)
            *sum = accumulate(how.kind, *sum, lanes[v], zeros);
    }
}

INLINE void store_sums(struct roll how, const struct finish *finish, const vi32 v[4], char *out,
                       size_t size)
{
    if (how.kind == BYTES) {
        store_in_chunk(out, 0, narrow_to_bytes(how.form, finish, v), size);
    } else if (finish->size == 2) {
        store_in_chunk(out, 0, narrow_to_shorts(finish, v[0], v[1]), size);
    } else {
        vi32 bytes =
            order_halves(narrow_to_bytes(how.form, finish, (vi32[]){v[0], v[1], v[0], v[1]}));
        if (size >= VECTOR_BYTES / 2)
            store_piece(out, bytes, 0, VECTOR_BYTES / 2);
        else
            store_part(out, bytes, size);
    }
}

/* One load's worth of `rows` rows that are a dilation apart. `w` has the bias, and then the weights
 * of each row. `sums` lacks only its window's last rows, and `next` has just its first. */
INLINE void roll_down(struct roll how, const struct depthwise *d, const vi32 w[16],
                      struct scales scales, const char *in, char *out,
                      size_t out_pitch, size_t rows, size_t size)
{
    const size_t taps[] = {0, d->offsets[1], d->offsets[2], d->offsets[2]};
    size_t pitch = d->offsets[4];
    vi32 lanes[4], sums[4], next[4], zeros = splat((-d->weight_zero & 0xff) * 0x010101);
    zip_row(how, in, taps, lanes);
    copy_sums(how, sums, w);
    add_row(how, sums, lanes, w + 4, zeros);
    if (how.stride == 1) {
        zip_row(how, in += pitch, taps, lanes);
        add_row(how, sums, lanes, w + 8, zeros);
        copy_sums(how, next, w);
        add_row(how, next, lanes, w + 4, zeros);
    }
    for (size_t row = 0; row < rows; row++) {
        if (how.stride == 2) {
            zip_row(how, in += pitch, taps, lanes);
            add_row(how, sums, lanes, w + 8, zeros);
        }
        zip_row(how, in += pitch, taps, lanes);
        add_row(how, sums, lanes, w + 12, zeros);
        rescale_tile(how.form, 1, count_sums(how), scales, sums);
        store_sums(how, &d->finish, sums, out + row * out_pitch, size);
        if (how.stride == 1) {
            add_row(how, next, lanes, w + 8, zeros);
            copy_sums(how, sums, next);
        }
        copy_sums(how, how.stride == 1 ? next : sums, w);
        add_row(how, how.stride == 1 ? next : sums, lanes, w + 4, zeros);
    }
}

/* The columns of one load in a cycle, whose sums are the vectors from `first` on. */
INLINE void roll_phase(struct roll how, const struct depthwise *d, size_t first, const char *staged,
                       struct patch patch)
{
    size_t dilation = d->window.dilation[0], count = count_sums(how), groups = 12 / count;
    size_t size = how.kind == BYTES ? 1 : d->finish.size;
    struct scales scales = scales_at(how.form, &d->finish, first);
    const vi32 *weights = d->weights + first / 4 * 4 * groups + first % 4;
    vi32 w[16];
    unrolled_for (size_t v = 0; v < count; v++)
        w[v] = start_sum(how.form, scales, v, d->bias[first + v]);
    unrolled_for (size_t i = 0; i < 12; i++)
        w[4 + i] = weights[i / count * 4 + i % count];
    for (size_t y = 0; y < dilation && y < patch.rows; y++) {
        size_t rows = dilation == 1 ? patch.rows : (size_t)divide_up(patch.rows - y, dilation);
        for (size_t x = first * LANES; x < patch.columns; x += d->phases * VECTOR_BYTES)
            roll_down(how, d, w, scales, staged + y * d->stage.pitch + x * (4 / count),
                      patch.out + y * patch.pitch + x * size, dilation * patch.pitch, rows,
                      (patch.columns - x) * size);
    }
}

INLINE void roll_strided(enum product_kind kind, int stride, const struct depthwise *d,
                         const char *staged, struct patch patch)
{
    size_t count = count_sums((struct roll){kind});
    for (size_t first = 0; first < 4 * d->phases; first += count)
        if (kind == BYTES && d->weight_zero)
            WITH_SCALE_FORM(form, form_at(&d->finish, first, count),
                            roll_phase((struct roll){kind, stride, true, form}, d, first, staged, patch));
        else
            WITH_SCALE_FORM(form, form_at(&d->finish, first, count),
                            roll_phase((struct roll){kind, stride, false, form}, d, first, staged, patch));
}

void roll_down_integers(const struct depthwise *d, const char *staged, const struct patch *patch)
{
    bool bytes = HAS_DOT_I8 && d->taps.kind == BYTES;
    if (bytes && d->window.stride[0] == 1)
        roll_strided(BYTES, 1, d, staged, *patch);
    else if (bytes)
        roll_strided(BYTES, 2, d, staged, *patch);
    else if (d->window.stride[0] == 1)
        roll_strided(SHORTS, 1, d, staged, *patch);
    else
        roll_strided(SHORTS, 2, d, staged, *patch);
}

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
