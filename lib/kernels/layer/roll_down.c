/*
 * A 3x3 depthwise window of integers, rolled down the image so that each input is loaded just once
 * for the three outputs along the way that read it.
 *
 * A level with masks reads the input where it lies: lanes outside the image keep the zero point,
 * and under a stride each pixel of a chunk is a load of its own. The others read a staged band.
 */
#include "kernels/layer/depthwise.h"

/* What is constant in one specialisation. */
struct roll {
    enum product_kind kind;
    int stride, pieces;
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

/* Where a window is on its way down. Rows above the image wrap to huge ones. */
struct column {
    uintptr_t at;
    size_t taps[3], pitch;
#if HAS_MASKS
    size_t y, y_step, height;
    size_t jump; /* that the stride adds from one piece to the next */
    vi32 padding;
    lane_mask masks[3][MAX_PIECES];
#endif
};

INLINE vi32 load_tap(struct roll how, const struct column *c, int tap)
{
#if HAS_MASKS
    vi32 v = c->padding;
    unrolled_for (int i = 0; i < how.pieces; i++)
        v = load_flipped(v, c->masks[tap][i], c->at + c->taps[tap] + i * c->jump,
                         (vi32)((vu8){0} + (uint8_t)(how.kind == BYTES ? BYTE_OFFSET : 0)));
    return v;
#else
    (void)how;
    return load((const void *)(c->at + c->taps[tap])); /* NOLINT(performance-no-int-to-ptr) */
#endif
}

INLINE void zip_taps_of(struct roll how, const vi32 taps[3], vi32 lanes[4])
{
    unrolled_for (int half = 0; half < 2; half++)
        if (how.kind == BYTES) {
            vi16 a = (vi16)zip_i8((vi8)taps[0], (vi8)taps[1], half);
            vi16 b = (vi16)zip_i8((vi8)taps[2], (vi8)taps[2], half);
            lanes[2 * half] = (vi32)zip_i16(a, b, false);
            lanes[2 * half + 1] = (vi32)zip_i16(a, b, true);
        } else {
            lanes[half] = (vi32)zip_i16((vi16)taps[0], (vi16)taps[1], half);
            lanes[2 + half] = (vi32)zip_i16((vi16)taps[2], (vi16)taps[2], half);
        }
}

/* Takes the next row. */
INLINE void zip_row(struct roll how, struct column *c, vi32 lanes[4])
{
    vi32 taps[3];
#if HAS_MASKS
    bool inside = c->y < c->height;
    c->y += c->y_step;
    if (__builtin_expect(!inside, 0))
        taps[0] = taps[1] = taps[2] = c->padding;
    else
#endif
        unrolled_for (int tap = 0; tap < 3; tap++)
            taps[tap] = load_tap(how, c, tap);
    zip_taps_of(how, taps, lanes);
    c->at += c->pitch;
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
                      struct scales scales, struct column *c, char *out, size_t out_pitch,
                      size_t rows, size_t size)
{
    vi32 lanes[4], sums[4], next[4], zeros = splat((-d->weight_zero & 0xff) * 0x010101);
    zip_row(how, c, lanes);
    copy_sums(how, sums, w);
    add_row(how, sums, lanes, w + 4, zeros);
    if (how.stride == 1) {
        zip_row(how, c, lanes);
        add_row(how, sums, lanes, w + 8, zeros);
        copy_sums(how, next, w);
        add_row(how, next, lanes, w + 4, zeros);
    }
    for (; rows--; out += out_pitch) {
        if (how.stride == 2) {
            zip_row(how, c, lanes);
            add_row(how, sums, lanes, w + 8, zeros);
        }
        zip_row(how, c, lanes);
        add_row(how, sums, lanes, w + 12, zeros);
        rescale_tile(how.form, 1, count_sums(how), scales, sums);
        store_sums(how, &d->finish, sums, out, size);
        if (how.stride == 1) {
            add_row(how, next, lanes, w + 8, zeros);
            copy_sums(how, sums, next);
        }
        copy_sums(how, how.stride == 1 ? next : sums, w);
        add_row(how, how.stride == 1 ? next : sums, lanes, w + 4, zeros);
    }
}

/* For the chunk at byte `x` of a band's row `y`, as if the input had no stride. The same chunk of
 * the next cycle is `cycle` bytes further. */
struct place {
    size_t y, x, cycle;
};

#if HAS_MASKS

/* Where the chunks of one phase are, in bytes from the start of the input's row. */
struct phase {
    uintptr_t row;
    size_t y, offset, step;
    vi32 offsets, pieces; /* of each lane, from the chunk's */
};

INLINE struct phase find_phase(struct roll how, const struct depthwise *d, const char *input,
                               struct band band, struct place place)
{
    const struct window *w = &d->window;
    size_t pixel = d->stage.in_pixel, before = (uint32_t)place.x / (uint32_t)pixel;
    size_t jump = pixel * (w->stride[1] - 1), y = (band.y + place.y) * how.stride - w->pad[0];
    vi32 pieces = {0}, channels = lane_numbers() * 4 + (int32_t)(place.x - before * pixel);
    unrolled_for (int i = 1; i < how.pieces; i++)
        pieces -= channels >= (int32_t)(i * pixel);
    return (struct phase){(uintptr_t)input + band.image * d->stage.in_image + y * d->stage.in_row,
                          y,
                          (band.x * w->stride[1] - w->pad[1]) * pixel + place.x + before * jump,
                          place.cycle * w->stride[1],
                          lane_numbers() * 4 + pieces * (int32_t)jump,
                          pieces};
}

INLINE struct column next_column(struct roll how, const struct depthwise *d, struct phase *phase)
{
    const struct window *w = &d->window;
    size_t pixel = d->stage.in_pixel, apart = w->dilation[1] * pixel;
    struct column c = {phase->row + phase->offset,
                       {0, apart, 2 * apart},
                       w->dilation[0] * d->stage.in_row,
                       phase->y,
                       w->dilation[0],
                       w->in[0],
                       pixel * (w->stride[1] - 1),
                       splat(d->stage.padding)};
    unrolled_for (int tap = 0; tap < 3; tap++) {
        vu32 offsets = (vu32)phase->offsets + (uint32_t)(phase->offset + c.taps[tap]);
        vi32 inside = offsets < (uint32_t)(w->in[1] * pixel);
        unrolled_for (int i = 0; i < how.pieces; i++)
            c.masks[tap][i] =
                mask_of(how.pieces == 1 ? (vi32)inside : (vi32)(inside & (phase->pieces == i)));
    }
    phase->offset += phase->step;
    return c;
}

#else

struct phase {
    uintptr_t at;
    size_t step;
};

INLINE struct phase find_phase(__attribute__((unused)) struct roll how, const struct depthwise *d,
                               const char *staged, __attribute__((unused)) struct band band,
                               struct place place)
{
    return (struct phase){(uintptr_t)staged + place.y * d->stage.pitch + place.x, place.cycle};
}

INLINE struct column next_column(__attribute__((unused)) struct roll how, const struct depthwise *d,
                                 struct phase *phase)
{
    phase->at += phase->step;
    return (struct column){
        phase->at - phase->step, {0, d->offsets[1], d->offsets[2]}, d->offsets[4]};
}

#endif

/* The columns of one load in a cycle, whose sums are the vectors from `first` on. */
INLINE void roll_phase(struct roll how, const struct depthwise *d, size_t first, const char *input,
                       struct band band, const struct patch *patch)
{
    size_t dilation = d->window.dilation[0], count = count_sums(how), groups = 12 / count;
    size_t size = how.kind == BYTES ? 1 : d->finish.size, cycle = d->phases * VECTOR_BYTES;
    struct scales scales = scales_at(how.form, &d->finish, first);
    const vi32 *weights = d->weights + first / 4 * 4 * groups + first % 4;
    vi32 w[16];
    unrolled_for (size_t v = 0; v < count; v++)
        w[v] = start_sum(how.form, scales, v, d->bias[first + v]);
    unrolled_for (size_t i = 0; i < 12; i++)
        w[4 + i] = weights[i / count * 4 + i % count];
    for (size_t y = 0; y < dilation && y < patch->rows; y++) {
        size_t rows = dilation == 1 ? patch->rows : (size_t)divide_up(patch->rows - y, dilation);
        struct place place = {y, first * LANES * (4 / count), cycle * (4 / count)};
        struct phase phase = find_phase(how, d, input, band, place);
        for (size_t x = first * LANES; x < patch->columns; x += cycle) {
            struct column column = next_column(how, d, &phase);
            roll_down(how, d, w, scales, &column, patch->out + y * patch->pitch + x * size,
                      dilation * patch->pitch, rows, (patch->columns - x) * size);
        }
    }
}

INLINE void roll_in_form(struct roll how, const struct depthwise *d, size_t first,
                         const char *input, struct band band, const struct patch *patch)
{
    bool in_floats = how.kind == BYTES && form_at(&d->finish, first, 4) == IN_FLOATS;
    enum scale_form quickest = in_floats                  ? IN_FLOATS
                               : d->finish.form == SIMPLE ? SIMPLE
                                                          : ELABORATE;
    WITH_SCALE_FORM(
        form, quickest,
        roll_phase((struct roll){how.kind, how.stride, how.pieces, how.weight_zero, form}, d, first,
                   input, band, patch));
}

typedef void roll_fn(const struct depthwise *d, size_t first, const char *input,
                     const struct band *band, const struct patch *patch);

/* Calls X(kind, weight_zero, stride, pieces) for each that the level has. */
#if HAS_MASKS
#define STRIDES(X, ...)                                                                            \
    X(__VA_ARGS__, 1, 1) X(__VA_ARGS__, 2, 1) X(__VA_ARGS__, 2, 2) X(__VA_ARGS__, 2, 4)
#else
#define STRIDES(X, ...) X(__VA_ARGS__, 1, 1) X(__VA_ARGS__, 2, 1)
#endif
#if HAS_DOT_I8
#define ROLLS(X) STRIDES(X, BYTES, 0) STRIDES(X, BYTES, 1) STRIDES(X, SHORTS, 0)
#else
#define ROLLS(X) STRIDES(X, SHORTS, 0)
#endif

#define DEFINE_ROLL(kind, zero, stride, pieces)                                                    \
    static void roll_##kind##_##zero##_##stride##_##pieces(                                        \
        const struct depthwise *d, size_t first, const char *input, const struct band *band,       \
        const struct patch *patch)                                                                 \
    {                                                                                              \
        roll_in_form((struct roll){kind, stride, pieces, zero}, d, first, input, *band, patch);    \
    }
ROLLS(DEFINE_ROLL)

void roll_down_integers(const struct depthwise *d, const char *input, struct band band,
                        const struct patch *patch)
{
#define NAME_ROLL(kind, zero, stride, pieces)                                                      \
    [kind][zero][(stride)-1][(pieces) / 2] = roll_##kind##_##zero##_##stride##_##pieces,
    static roll_fn *const all[2][2][2][3] = {ROLLS(NAME_ROLL)};
    enum product_kind kind = d->taps.kind;
    for (size_t first = 0; first < 4 * d->phases; first += count_sums((struct roll){kind}))
        all[kind][d->keep_zero[first / 4]][d->window.stride[0] - 1][d->pieces / 2](d, first, input,
                                                                                   &band, patch);
}
