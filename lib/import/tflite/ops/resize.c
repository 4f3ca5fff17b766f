/* Resizing. Along an axis, TOSA takes the result's index i from (i * d + offset) / n in the input.
 */
#include "import/tflite/quantize.h"

enum { MAX_NUMERATOR = 2048, MAX_IMAGE = 16383 };

struct axis {
    struct size in, out, n, d, offset, border;
};

struct resizing {
    bool bilinear, corners, half;
    bool ten_bits; /* LiteRT's positions have ten bits of fraction, for signed integers */
    struct axis axes[2];
};

static struct axis plan_axis(struct translator *t, const struct resizing *r, struct size in,
                             struct size out)
{
    struct size less = KNOWN(r->corners && !size_is(out, 1));
    struct size steps = SIZE(t, SUB, out, less), span = SIZE(t, SUB, in, less);
    struct axis a = {in, out, SIZE(t, MUL, steps, KNOWN(2)), SIZE(t, MUL, span, KNOWN(2))};
    if (r->ten_bits) {
        a.n = KNOWN(1024);
        a.d =
            SIZE(t, DIV_FLOOR,
                 SIZE(t, ADD, SIZE(t, MUL, span, a.n), SIZE(t, DIV_FLOOR, steps, KNOWN(2))), steps);
    }
    /* TOSA's nearest neighbour rounds, where LiteRT's mostly drops the fraction. */
    a.offset = r->half ? SIZE(t, DIV_FLOOR, a.d, KNOWN(2)) : KNOWN(0);
    if (r->bilinear ? r->half : !r->corners)
        a.offset = SIZE(t, SUB, a.offset, SIZE(t, DIV_FLOOR, a.n, KNOWN(2)));
    if (!in.open && !out.open && !t->b->failed) {
        int64_t divisor =
            common_divisor(common_divisor(a.n.known, a.d.known), llabs(a.offset.known));
        a.n.known /= divisor;
        a.d.known /= divisor;
        a.offset.known /= divisor;
    }
    a.border = SIZE(t, SUB, SIZE(t, ADD, SIZE(t, MUL, SIZE(t, SUB, out, KNOWN(1)), a.d), a.offset),
                    SIZE(t, MUL, SIZE(t, SUB, in, KNOWN(1)), a.n));
    return a;
}

/* Where LiteRT looks for the result's index i. Its floats do not always hit a whole number. */
static double position(const struct resizing *r, const struct axis *a, int64_t i)
{
    int64_t less = r->corners && a->out.known > 1;
    float scale = (float)(a->in.known - less) / (float)(a->out.known - less),
          half = r->half ? 0.5F : 0;
    float at = ((float)i + half) * scale;
    double found = r->ten_bits   ? (double)(i * a->d.known + a->offset.known) / (double)a->n.known
                   : r->bilinear ? at - half
                   : r->corners  ? roundf(at)
                                 : floorf(at);
    return fmin(fmax(found, 0), (double)a->in.known - 1);
}

static bool fits_tosa(struct translator *t, const struct resizing *r, const struct axis *a)
{
    int64_t n = a->n.known, d = a->d.known, offset = a->offset.known;
    if (a->border.open)
        return true;
    bool fits = n <= MAX_NUMERATOR && d > 0 && d < 16 * n && a->border.known >= -16 * n &&
                a->border.known < n && max_int(a->in.known, a->out.known) <= MAX_IMAGE &&
                source_charge(&t->model.source, a->out.known / 8);
    for (int64_t i = 0; fits && !r->bilinear && i < a->out.known; i++) {
        int64_t nearest = min_int((2 * (i * d + offset) + n) / (2 * n), a->in.known - 1);
        fits = position(r, a, i) == (double)nearest;
    }
    return fits;
}

/* For what RESIZE cannot do: each index and weight is spelled out. */
static struct value *gather_along(struct translator *t, const struct resizing *r, struct value *x,
                                  int axis)
{
    const struct axis *a = &r->axes[axis - 1];
    int64_t count = tfl_fixed(t, a->out), last = tfl_fixed(t, a->in) - 1, shape[] = {count, 1, 1};
    int32_t *below = emit_alloc(t->b, count, sizeof *below),
            *above = emit_alloc(t->b, count, sizeof *above);
    float *weights = emit_alloc(t->b, count, sizeof *weights);
    for (int64_t i = 0; weights && i < count; i++) {
        double at = position(r, a, i);
        below[i] = (int32_t)at;
        above[i] = (int32_t)min_int(below[i] + INT64_C(1), last);
        weights[i] = (float)(at - below[i]);
    }
    struct value *first = tfl_gather(t, x, axis, tfl_constant(t, TOSA_INT32, 1, shape, below), 0);
    if (!r->bilinear)
        return first;
    struct value *second = tfl_gather(t, x, axis, tfl_constant(t, TOSA_INT32, 1, shape, above), 0);
    return MAP(t, ADD, first,
               MAP(t, MUL, MAP(t, SUB, second, first),
                   tfl_constant(t, TOSA_FP32, 4 - axis, shape, weights)));
}

/* LiteRT rounds ties up for UINT8, and away from zero for signed integers. */
static struct value *divide_sums(struct translator *t, const struct resizing *r, struct value *sums,
                                 tosa_dtype dtype)
{
    int64_t unit = tfl_fixed(t, r->axes[0].n) * tfl_fixed(t, r->axes[1].n);
    struct ratio ratio = tfl_ratio(t, 1 / (double)unit);
    int bits = ratio.shift - 30;
    if (r->ten_bits && bits > 0 && (dtype == TOSA_INT8 || bits < 15)) {
        sums = dtype == TOSA_INT8 ? sums : tfl_scale(t, sums, 1);
        ratio = ratio_away(bits);
    }
    return tfl_rescale(t, sums, ratio, (struct rescaling){dtype, .rounds_once = true});
}

static struct value *resize_planned(struct translator *t, const struct resizing *r, struct value *x)
{
    const struct axis *y_axis = &r->axes[0], *x_axis = &r->axes[1];
    bool sums = r->bilinear && !dtype_is_float(x->dtype);
    bool in_tosa = dtype_is_float(x->dtype) || x->dtype == TOSA_INT8 || x->dtype == TOSA_INT16;
    if (!in_tosa || !fits_tosa(t, r, y_axis) || !fits_tosa(t, r, x_axis)) {
        struct value *wide = r->bilinear ? tfl_cast(t, x, TOSA_FP32) : x;
        return tfl_cast(t, gather_along(t, r, gather_along(t, r, wide, 1), 2), x->dtype);
    }
    struct value *y =
        OP(t, RESIZE,
           !sums                   ? x->dtype
           : x->dtype == TOSA_INT8 ? TOSA_INT32
                                   : TOSA_INT48,
           &(struct attributes){.bilinear = r->bilinear}, x,
           tfl_shape(t, LIST_OF(struct size, y_axis->n, y_axis->d, x_axis->n, x_axis->d)),
           tfl_shape(t, LIST_OF(struct size, y_axis->offset, x_axis->offset)),
           tfl_shape(t, LIST_OF(struct size, y_axis->border, x_axis->border)));
    return sums ? divide_sums(t, r, y, x->dtype) : y;
}

/* An axis of one pixel is only repeated. */
static struct value *resize(struct translator *t, int bilinear)
{
    struct value *x = tfl_ranked(t, 0, 4);
    struct resizing r = {bilinear, tfl_byte(t, "corners"), tfl_byte(t, "half"),
                         bilinear && !dtype_is_float(x->dtype) && !tfl_in(t, 0)->is_unsigned};
    struct size multiples[TOSA_MAX_RANK] = {KNOWN(1), KNOWN(1), KNOWN(1), KNOWN(1)};
    bool changes = false;
    for (int axis = 0; axis < 2; axis++) {
        struct size in = tfl_size(t, x, 1 + axis), out = tfl_entry(t, 1, axis);
        if (!out.open && tfl_fixed(t, out) < 1)
            return tfl_fail(t, TOSA_INVALID, "its new size must be positive");
        if (size_is(in, 1)) {
            multiples[1 + axis] = out;
            out = in;
        }
        changes |= in.open || !size_is(out, in.known);
        r.axes[axis] = plan_axis(t, &r, in, out);
    }
    return tfl_tile(t, changes && !t->b->failed ? resize_planned(t, &r, x) : x, multiples);
}

const struct builtin tfl_resize_ops[] = {
    {"RESIZE_BILINEAR", resize, "_ _ corners half", true},
    {"RESIZE_NEAREST_NEIGHBOR", resize, "corners half", false},
    {0},
};
