#include "import/tflite/ops/window.h"

/* A convolution absorbs a PAD or a SLICE but not both, so a PAD that came before gives way. */
static struct value *crop(struct translator *t, struct value *x, const struct size excess[])
{
    const struct node *pad = x->producer;
    bool shrinks = pad && pad->op == OP_PAD && pad->in[1]->data, crops = false;
    struct size padding[2 * TOSA_MAX_RANK] = {0}, starts[TOSA_MAX_RANK] = {0},
                            counts[TOSA_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        crops |= !size_is(excess[axis], 0);
        counts[axis] =
            size_is(excess[axis], 0) ? REST : SIZE(t, SUB, tfl_size(t, x, axis), excess[axis]);
        if (shrinks) {
            const int64_t *entries = pad->in[1]->data;
            padding[2 * axis].known = entries[2 * axis];
            padding[2 * axis + 1].known = entries[2 * axis + 1] - excess[axis].known;
            shrinks = !excess[axis].open && padding[2 * axis + 1].known >= 0;
        }
    }
    return !crops    ? x
           : shrinks ? tfl_pad(t, pad->in[0], padding, pad->in[2])
                     : tfl_slice(t, x, starts, counts);
}

/* What a window reaches beyond the input, or less than 0 for what it leaves out. */
static struct size overhang(struct translator *t, struct size size, int64_t extent, int stride)
{
    bool same = tfl_byte(t, "padding") == SAME;
    if (stride == 1)
        return KNOWN(same ? extent - 1 : 0);
    struct size last = SIZE(t, SUB, size, KNOWN(same ? 1 : extent));
    return SIZE(t, SUB, KNOWN(same ? extent - 1 : 0), SIZE(t, MOD, last, KNOWN(stride)));
}

struct value *tfl_slide(struct translator *t, struct value *x, struct sliding *sliding)
{
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d", "dilation_h", "dilation_w"};
    struct attributes *attr = &sliding->attr;
    struct size excess[TOSA_MAX_RANK] = {0}, *padding = sliding->padding;
    for (int axis = 0, name = 3 - sliding->axes; axis < sliding->axes; axis++, name++) {
        attr->stride[axis] = tfl_int(t, strides[name]);
        attr->dilation[axis] =
            (int32_t)get_integer_or(t->frame.options, dilations[name], TOSA_INT32, 1);
        if (attr->stride[axis] < 1 || attr->dilation[axis] < 1 || sliding->kernel[axis] < 1)
            return tfl_fail(t, TOSA_INVALID, "its kernel, strides and dilations must be positive");
        int64_t extent =
            tfl_fixed(t, KNOWN((sliding->kernel[axis] - 1) * attr->dilation[axis] + 1));
        struct size beyond = overhang(t, tfl_size(t, x, 1 + axis), extent, attr->stride[axis]);
        struct size total =
            tfl_byte(t, "padding") == SAME ? SIZE(t, MAX, beyond, KNOWN(0)) : KNOWN(0);
        excess[1 + axis] = SIZE(t, SUB, total, beyond);
        padding[2 * axis] = SIZE(t, DIV_FLOOR, total, KNOWN(2));
        padding[2 * axis + 1] = SIZE(t, SUB, total, padding[2 * axis]);
        sliding->open |= total.open != NULL;
    }
    for (int i = 0; !sliding->open && i < 2 * sliding->axes; i++)
        attr->pad[i] = (int32_t)padding[i].known;
    return crop(t, x, excess);
}

/* Pools */

static struct value *pool(struct translator *t, struct value *x, bool averages)
{
    struct sliding sliding = {2, {tfl_int(t, "height"), tfl_int(t, "width")}};
    x = tfl_slide(t, x, &sliding);
    struct attributes attr = sliding.attr;
    attr.kernel[0] = (int32_t)sliding.kernel[0];
    attr.kernel[1] = (int32_t)sliding.kernel[1];
    attr.acc_type = dtype_is_float(x->dtype) ? TOSA_FP32 : TOSA_INT32;
    /* LiteRT rounds the mean of the stored integers away from 0. */
    bool is_unsigned = x->dtype == TOSA_INT8 && tfl_in(t, 0)->is_unsigned;
    struct value *zero = tfl_number(t, x->dtype, 1, is_unsigned ? INT8_MIN : 0),
                 *in[6] = {x, zero, zero};
    size_t n_in = averages ? 3 : 1;
    if (!sliding.open)
        return tfl_op(t, averages ? OP_AVG_POOL2D : OP_MAX_POOL2D, x->dtype, &attr, n_in, in);
    in[n_in++] = emit_shape(t->b, 2, sliding.kernel);
    in[n_in++] = emit_shape(t->b, 2, (int64_t[]){attr.stride[0], attr.stride[1]});
    in[n_in++] = tfl_shape(t, 4, sliding.padding);
    return tfl_op(t, averages ? OP_AVG_POOL2D_ADAPTIVE : OP_MAX_POOL2D_ADAPTIVE, x->dtype, &attr,
                  n_in, in);
}

static struct value *plain_pool(struct translator *t, int averages)
{
    return tfl_fused(t, pool(t, tfl_ranked(t, 0, 4), averages));
}

static struct value *l2_pool(struct translator *t, UNUSED int variant)
{
    struct value *x = tfl_real(t, 0);
    return tfl_fused(t, tfl_sqrt(t, pool(t, MAP(t, MUL, x, x), true)));
}

#define POOL_OPTIONS "padding stride_w stride_h width height activation"

const struct builtin tfl_pool_ops[] = {
    {"AVERAGE_POOL_2D", plain_pool, POOL_OPTIONS, true},
    {"MAX_POOL_2D", plain_pool, POOL_OPTIONS, false},
    {"L2_POOL_2D", l2_pool, POOL_OPTIONS},
    {0},
};
