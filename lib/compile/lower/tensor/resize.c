/* RESIZE alone, with its RESCALE, or with that and an ARGMAX over the channels. */
#include "kernels/tensor/resize.h"

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"
#include "compile/passes/ranges.h"
#include "compile/passes/sample.h"

/* Elements of a unit, which cannot be cancelled. An 8K picture may have 4,000 channels. */
enum { MAX_ROW = 1 << 25 };

static const struct node *sole_producer(const struct compiler *c, const struct node *node)
{
    return sole_user(c, node->in[0]) ? absorbable(c, node->in[0]) : NULL;
}

/* A unit weight is at most 2^11, so a row's sums fit in 32 bits, and those of INT8 pixels too. */
static bool fits_kernels(const struct node *resize)
{
    return rides_lanes(resize->in[0]->dtype) &&
           shape_count(2, resize->out[0]->shape + 2) <= MAX_ROW;
}

/* A short multiplier is lengthened, and for a shift below 32 the sum is to be shifted `left`. */
static struct scaling scaling_of(const struct node *rescale, int *left)
{
    int more = rescale->attr.scale32 ? 0 : 16, shift = (int)constant_int(rescale->in[2], 0) + more;
    *left = (int)max_int(32 - shift, 0);
    shift += *left;
    return (struct scaling){shift < 63 ? INT64_C(1) << (shift - 1) : 0,
                            (int32_t)(constant_int(rescale->in[1], 0) << more), shift - 32};
}

bool is_rescaled_resize(const struct compiler *c, const struct node *node)
{
    const struct node *resize = node && node->op == OP_RESCALE ? sole_producer(c, node) : NULL;
    if (!resize || resize->op != OP_RESIZE || !resize->attr.bilinear || !fits_kernels(resize) ||
        !has_uniform_parameters(node) || !has_constant_scales(c, node) ||
        node->out[0]->dtype == TOSA_INT32)
        return false;
    int left;
    int64_t shift = constant_int(node->in[2], 0), room = INT64_C(1) << 30;
    if (scaling_of(node, &left).shift > 30 || (node->attr.rounding == DOUBLE_ROUND && shift > 31))
        return false;
    return range_within(exact_range(c, resize),
                        (struct range){-(room >> left), (room >> left) - 1}) &&
           left < 16;
}

static struct tap tap_at(const struct node *node, int axis, int64_t index, int left)
{
    int64_t unit = constant_int(node->in[1], 2 * axis), last = node->in[0]->shape[axis + 1] - 1;
    /* The offset is at least -unit, so adding one more makes the division round down. */
    int64_t position =
        index * constant_int(node->in[1], 2 * axis + 1) + constant_int(node->in[2], axis) + unit;
    int64_t next = position / unit, weight = position % unit;
    struct tap tap = {max_int(next - 1, 0), min_int(next, last), weight << left};
    if (!node->attr.bilinear && 2 * weight >= unit)
        tap.first = tap.second;
    return tap;
}

static struct resize_axis axis_of(struct compiler *c, const struct node *node, int axis, int left)
{
    int64_t results = node->out[0]->shape[axis + 1];
    struct tap *taps = lasting(c, results, sizeof *taps);
    for (int64_t i = 0; taps && i < results; i++)
        taps[i] = tap_at(node, axis, i, left);
    return (struct resize_axis){node->in[0]->shape[axis + 1], results,
                                constant_int(node->in[1], 2 * axis) << left, taps};
}

bool repeats_pixels(const struct node *resize)
{
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = resize->in[0]->shape[axis + 1], results = resize->out[0]->shape[axis + 1];
        if (resize->attr.bilinear || results % size)
            return false;
        for (int64_t i = 0; i < results; i++)
            if (tap_at(resize, axis, i, 0).first != i / (results / size))
                return false;
    }
    return true;
}

/* Small pixels are moved several at a time, if each piece of the result's row has near sources. */
static const struct shuffle *plan_shuffles(struct compiler *c, const struct resizing *r)
{
    enum { PIECE = sizeof((struct shuffle){0}.index) };
    int64_t pixel = r->channels * tosa_dtype_size(r->from), size = r->x.results * pixel;
    int64_t last = r->x.size * pixel - PIECE, count = divide_up(size, PIECE);
    if (!r->x.taps || pixel >= PIECE || size < PIECE || last < 0)
        return NULL;
    struct shuffle *shuffles = temporary(c, count, sizeof *shuffles);
    for (int64_t i = 0; shuffles && i < count; i++) {
        int64_t sources[PIECE], from = last, to = min_int(i * PIECE, size - PIECE);
        for (int k = 0; k < PIECE; k++) {
            sources[k] = r->x.taps[(to + k) / pixel].first * pixel + (to + k) % pixel;
            from = min_int(from, sources[k]);
        }
        shuffles[i].from = (int32_t)from;
        for (int k = 0; k < PIECE; k++) {
            if (sources[k] - from >= PIECE)
                return NULL;
            shuffles[i].index[k] = (int8_t)(sources[k] - from);
        }
    }
    return shuffles ? lasting_copy(c, shuffles, count * sizeof *shuffles) : NULL;
}

/* The shift that a RESCALE comes to, if it never saturates and 8 more bits still fit; or 0. */
static int shift_of(const struct compiler *c, const struct node *rescale, struct scaling scaling,
                    int left)
{
    int shift = scaling.shift + 2;
    int64_t room = INT64_C(1) << 22 >> left;
    bool exact = range_within(exact_range(c, rescale), dtype_range(rescale->out[0]->dtype));
    bool small = range_within(facts(c, rescale->in[0])->range, (struct range){-room, room});
    return scaling.multiplier == 1 << 30 && shift <= 14 && exact && small ? shift : 0;
}

static void add_resize(struct compiler *c, const struct node *resize, const struct node *rescale,
                       const struct node *last)
{
    const struct value *in = resize->in[0];
    struct resizing r = {in->dtype, last->out[0]->dtype, in->shape[0], in->shape[3],
                         .rescales = rescale};
    int left = 0;
    if (rescale) {
        r.scaling = scaling_of(rescale, &left);
        r.zero_point = (int32_t)rescale_zero_point(rescale, OUTPUT_SIDE);
        r.rescaled = rescale->out[0]->dtype;
        r.shift = shift_of(c, rescale, r.scaling, left);
    }
    r.y = axis_of(c, resize, 0, left);
    r.x = axis_of(c, resize, 1, 0);
    r.shuffles = resize->attr.bilinear ? NULL : plan_shuffles(c, &r);
    r.wide = r.to == TOSA_INT48 && !range_within(exact_range(c, resize), dtype_range(TOSA_INT32));
    r.margin = r.shift ? (int32_t)divide_up(1 << r.shift, (int64_t)r.y.unit * r.x.unit) : INT32_MAX;
    double pixels = (double)(r.batch * r.y.results * r.x.results);
    const struct resize_kernels *kernels = resize_kernels_at(c->level);
    struct draft draft = {
        "resize_nearest",
        kernels->nearest,
        lasting_copy(c, &r, sizeof r),
        .units = r.batch * r.y.results,
        .cost = 50 + pixels * (1 + (double)r.channels / (resize->attr.bilinear ? 4 : 16)),
        .n_in = 1,
        .in = resize->in,
        .n_out = 1,
        .out = last->out};
    if (last->op == OP_ARGMAX) {
        draft.name = "resize_argmax";
        draft.kernel = kernels->argmax;
        draft.scratch_size = 3 * r.channels * TOSA_ALIGNMENT;
    } else if (resize->attr.bilinear) {
        draft.name = "resize_bilinear";
        draft.kernel = kernels->bilinear;
        draft.scratch_size = 2 * (size_aligned(r.x.results * r.channels * 4) + TOSA_ALIGNMENT);
    }
    add_step(c, &draft);
}

/* Lanes are columns of one cell, so it takes an enlargement to fill them. */
static bool is_searched_resize(const struct compiler *c, const struct node *node)
{
    const struct node *rescale =
        node->op == OP_ARGMAX && node->attr.axis == 3 ? sole_producer(c, node) : NULL;
    if (!is_rescaled_resize(c, rescale))
        return false;
    const struct value *in = rescale->in[0]->producer->in[0];
    return in->dtype == TOSA_INT8 && in->shape[3] <= MAX_SEARCHED_CHANNELS &&
           value_count(node->in[0]) >= 12 * value_count(in);
}

bool lower_resize(struct compiler *c, const struct node *node)
{
    const struct node *rescale = is_searched_resize(c, node) ? node->in[0]->producer : node;
    if (is_rescaled_resize(c, rescale))
        add_resize(c, rescale->in[0]->producer, rescale, node);
    else if (node->op == OP_RESIZE && fits_kernels(node))
        add_resize(c, node, NULL, node);
    else
        return false;
    return true;
}
