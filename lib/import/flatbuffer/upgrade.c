/*
 * TOSA 0.30 to 0.80 in terms of 1.x. Most of it turns attributes into constant operands. The
 * verifier then applies the rules, so the checks here are those that the rewriting would hide.
 */
#include <string.h>

#include "import/flatbuffer/reader.h"

/* An operator on its way to 1.x. After a failure, its operands may be NULL. */
struct upgrade {
    struct reader *reader;
    struct node *node;
    struct table attribute;
    struct value *in[5], *out; /* what `node` points at */
    tosa_dtype dtype;          /* of the first input, as the file has it */
};

static void append(struct upgrade *up, struct value *operand)
{
    up->in[up->node->n_in++] = operand;
}

/* A constant of rank 1, with zeros in `*data` for the caller to fill in. */
static struct value *add_constant(struct upgrade *up, tosa_dtype dtype, size_t count, void **data)
{
    struct source *source = &up->reader->source;
    *data = source_allocated(source, pool_alloc(source->pool, count, tosa_dtype_size(dtype)));
    struct value *value =
        *data ? emit_value(up->reader, dtype, 1, &(int64_t){(int64_t)count}) : NULL;
    if (value)
        value->data = *data;
    return value;
}

/* A constant of the signless `dtype`, for numbers that must fit `dtype`. */
static struct value *add_numbers(struct upgrade *up, const char *field, tosa_dtype dtype,
                                 struct span numbers, tosa_dtype stored)
{
    void *data;
    struct value *value = add_constant(up, dtype_signless(dtype), numbers.count, &data);
    for (size_t i = 0; value && i < numbers.count; i++) {
        int64_t number = load_int(stored, numbers.data, i);
        if (dtype_is_float(dtype))
            store_float(dtype, data, i, (double)number);
        else if (number >= dtype_min(dtype) && number <= dtype_max(dtype))
            store_int(dtype, data, i, number);
        else
            refuse(up->reader, up->node, TOSA_INVALID, "%s has %lld, which does not fit %s", field,
                   (long long)number, tosa_dtype_name(dtype));
    }
    return value;
}

static void append_list(struct upgrade *up, const char *field, tosa_dtype stored, tosa_dtype dtype)
{
    append(up, add_numbers(up, field, dtype, get_integers(up->attribute, field, stored), stored));
}

static void append_number(struct upgrade *up, const char *field, tosa_dtype dtype)
{
    int64_t number = get_integer(up->attribute, field, TOSA_INT32);
    /* 0.80 reads an unsigned zero point as the bits of a signless one. */
    if (number < 0 && up->reader->version >= 80)
        dtype = dtype_signless(dtype);
    append(up, add_numbers(up, field, dtype, (struct span){&number, 1}, TOSA_INT64));
}

/* From 0.60 on, a float is a list of the bytes of an FP32, whatever the tensor's type. */
static float get_float(struct upgrade *up, const char *field)
{
    if (!table_defines(up->reader->root, "regions"))
        return get_real(up->attribute, field);
    struct span bytes = get_integers(up->attribute, field, TOSA_UINT8);
    float value = 0;
    if (bytes.count >= sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    else if (bytes.count)
        refuse(up->reader, up->node, TOSA_INVALID, "%s must have the 4 bytes of an FP32", field);
    return value;
}

/* Appends a node that the rewriting needs, and returns its result. */
static struct value *add_helper(struct upgrade *up, enum op op, size_t n_in, struct value *in[],
                                struct value *out)
{
    emit_node(up->reader, &(struct node){.op = op,
                                         .n_in = n_in,
                                         .n_out = 1,
                                         .in = in,
                                         .out = &out,
                                         .spelling = up->node->spelling,
                                         .location = up->node->location});
    return out;
}

static struct value *add_shape(struct upgrade *up, size_t rank, const int64_t shape[])
{
    return add_numbers(up, "", TOSA_SHAPE, (struct span){shape, rank}, TOSA_INT64);
}

static struct value *reshape(struct upgrade *up, struct value *value, int rank,
                             const int64_t shape[])
{
    return add_helper(up, OP_RESHAPE, 2, (struct value *[]){value, add_shape(up, rank, shape)},
                      emit_value(up->reader, value->dtype, rank, shape));
}

static void upgrade_average_pool(struct upgrade *up)
{
    append_number(up, "input_zp", up->dtype);
    append_number(up, "output_zp", up->dtype);
    up->node->attr.acc_type = dtype_is_float(up->dtype) ? TOSA_FP32 : TOSA_INT32;
    if (has_choice(up->attribute, "accum_dtype"))
        up->node->attr.acc_type = get_dtype(up->reader, up->attribute, "accum_dtype", "AVG_POOL2D");
}

/* The result has the accumulator's type. */
static void upgrade_convolution(struct upgrade *up)
{
    append_number(up, "input_zp", up->dtype);
    append_number(up, "weight_zp", up->in[1]->dtype);
    up->node->attr.acc_type = up->out->dtype;
}

static void upgrade_fully_connected(struct upgrade *up)
{
    struct value *input = up->in[0], *weight = up->in[1], *result = up->out;
    if (input->rank != 2 || weight->rank != 2 || (result->rank != 2 && result->rank != -1)) {
        refuse(up->reader, up->node, TOSA_INVALID, "its input, weight and output must have rank 2");
        return;
    }
    int64_t rows = input->shape[0], columns = weight->shape[0];
    up->node->op = OP_CONV2D;
    /* It had no attribute that allowed the looser error bound. */
    up->node->attr = (struct attributes){.stride = {1, 1}, .dilation = {1, 1}, .local_bound = true};
    upgrade_convolution(up);
    for (int i = 0; i < 2; i++)
        up->in[i] =
            reshape(up, up->in[i], 4, (int64_t[]){up->in[i]->shape[0], 1, 1, up->in[i]->shape[1]});
    up->out = emit_value(up->reader, result->dtype, 4, (int64_t[]){rows, 1, 1, columns});
    add_helper(up, OP_RESHAPE, 2,
               (struct value *[]){up->out, add_shape(up, 2, (int64_t[]){rows, columns})}, result);
}

/* The height (axis 0) or width (1) of a transposed convolution with no padding. */
static int64_t full_extent(const struct upgrade *up, int axis)
{
    return (up->in[0]->shape[1 + axis] - 1) * up->node->attr.stride[axis] +
           up->in[1]->shape[1 + axis];
}

/* In 0.30 out_pad crops. Where the file does not hold its version, the output's shape tells. */
static bool out_pad_crops(const struct upgrade *up)
{
    const int32_t *pad = up->node->attr.pad;
    bool crops = up->reader->oldest == 30;
    for (int axis = 0; axis < 2 && up->reader->version > 30; axis++)
        crops &=
            pad[2 * axis] >= 0 && pad[2 * axis + 1] >= 0 &&
            up->out->shape[1 + axis] == full_extent(up, axis) - pad[2 * axis] - pad[2 * axis + 1];
    return crops && (pad[0] || pad[1] || pad[2] || pad[3]);
}

/* A negative out_pad of 1.x crops less than the kernel, so a SLICE crops instead. */
static void crop_with_slice(struct upgrade *up)
{
    int32_t *pad = up->node->attr.pad;
    struct value *result = up->out;
    int64_t full[] = {result->shape[0], full_extent(up, 0), full_extent(up, 1), result->shape[3]};
    int64_t start[] = {0, pad[0], pad[2], 0};
    int64_t size[] = {full[0], full[1] - pad[0] - pad[1], full[2] - pad[2] - pad[3], full[3]};
    if (pad[0] < 0 || pad[1] < 0 || pad[2] < 0 || pad[3] < 0 || size[1] < 1 || size[2] < 1)
        refuse(up->reader, up->node, TOSA_INVALID,
               "in TOSA 0.30 out_pad must not be negative, nor crop the whole output");
    memset(pad, 0, sizeof up->node->attr.pad);
    up->out = emit_value(up->reader, result->dtype, 4, full);
    add_helper(up, OP_SLICE, 3,
               (struct value *[]){up->out, add_shape(up, 4, start), add_shape(up, 4, size)},
               result);
}

static void upgrade_transpose_conv(struct upgrade *up)
{
    struct span stated = get_integers(up->attribute, "output_shape", TOSA_INT32);
    for (int axis = 0; axis < up->out->rank && (size_t)axis < stated.count; axis++) {
        int64_t extent = load_int(TOSA_INT32, stated.data, axis);
        if (extent > 0 && up->out->shape[axis] > 0 && extent != up->out->shape[axis])
            refuse(up->reader, up->node, TOSA_INVALID, "output_shape is not the output's shape");
    }
    bool ranked = up->in[0]->rank == 4 && up->in[1]->rank == 4 && up->out->rank == 4;
    upgrade_convolution(up);
    if (ranked && out_pad_crops(up))
        crop_with_slice(up);
}

static void upgrade_matmul(struct upgrade *up)
{
    append_number(up, "a_zp", up->dtype);
    append_number(up, "b_zp", up->in[1]->dtype);
}

static void upgrade_negate(struct upgrade *up)
{
    append_number(up, "input1_zp", up->dtype);
    append_number(up, "output_zp", up->dtype);
}

static void upgrade_mul(struct upgrade *up)
{
    if (up->dtype != TOSA_INT32 && get_integer(up->attribute, "shift", TOSA_INT32) != 0)
        refuse(up->reader, up->node, TOSA_INVALID, "only INT32 takes a shift");
    append_number(up, "shift", TOSA_INT8);
}

/* The file's bounds are INT32 or FP32, and those of the IR are of the tensor's type. */
static union scalar narrow_bound(tosa_dtype dtype, double bound)
{
    if (!dtype_is_float(dtype))
        return (union scalar){.i = clamp_int((int64_t)bound, dtype_min(dtype), dtype_max(dtype))};
    return (union scalar){
        .f = dtype == TOSA_FP32 ? bound : narrow_decode(dtype, narrow_encode(dtype, bound))};
}

static double get_either(struct upgrade *up, const char *int_field, const char *float_field)
{
    return dtype_is_float(up->dtype) ? get_float(up, float_field)
                                     : (double)get_integer(up->attribute, int_field, TOSA_INT32);
}

static void upgrade_clamp(struct upgrade *up)
{
    double min = get_either(up, "min_int", "min_fp"), max = get_either(up, "max_int", "max_fp");
    if (max < min)
        refuse(up->reader, up->node, TOSA_INVALID, "its maximum, %g, is below its minimum, %g", max,
               min);
    up->node->attr.min = narrow_bound(up->dtype, min);
    up->node->attr.max = narrow_bound(up->dtype, max);
}

static void upgrade_pad(struct upgrade *up)
{
    append_list(up, "padding", TOSA_INT32, TOSA_SHAPE);
    if (!dtype_is_float(up->dtype) && up->dtype != TOSA_BOOL) {
        append_number(up, "pad_const_int", up->dtype);
        return;
    }
    void *data;
    double fill = get_either(up, "pad_const_int", "pad_const_fp");
    append(up, add_constant(up, up->dtype, 1, &data));
    if (data && up->dtype == TOSA_BOOL)
        store_int(up->dtype, data, 0, fill != 0);
    else if (data)
        store_float(up->dtype, data, 0, fill);
}

static void upgrade_reshape(struct upgrade *up)
{
    append_list(up, "new_shape", TOSA_INT32, TOSA_SHAPE);
}

static void upgrade_slice(struct upgrade *up)
{
    append_list(up, "start", TOSA_INT32, TOSA_SHAPE);
    append_list(up, "size", TOSA_INT32, TOSA_SHAPE);
}

static void upgrade_tile(struct upgrade *up)
{
    append_list(up, "multiples", TOSA_INT32, TOSA_SHAPE);
}

static void upgrade_table(struct upgrade *up)
{
    append_list(up, "table", TOSA_INT16, up->dtype == TOSA_INT8 ? TOSA_INT8 : TOSA_INT16);
}

static void upgrade_resize(struct upgrade *up)
{
    append_list(up, "scale", TOSA_INT16, TOSA_SHAPE);
    append_list(up, "offset", TOSA_INT16, TOSA_SHAPE);
    append_list(up, "border", TOSA_INT16, TOSA_SHAPE);
}

static void upgrade_rescale(struct upgrade *up)
{
    struct attributes *attr = &up->node->attr;
    attr->input_unsigned |= up->in[0]->declared_unsigned;
    attr->output_unsigned |= up->out->declared_unsigned;
    tosa_dtype from = attr->input_unsigned ? dtype_unsigned(up->dtype) : up->dtype;
    tosa_dtype to = attr->output_unsigned ? dtype_unsigned(up->out->dtype) : up->out->dtype;

    if (up->reader->version < 80 &&
        ((from == TOSA_UINT16 && to != TOSA_INT16) || (to == TOSA_UINT16 && from != TOSA_INT16)))
        refuse(up->reader, up->node, TOSA_INVALID, "UINT16 goes only to or from INT16");
    attr->rounding = get_bool(up->attribute, "double_round") ? DOUBLE_ROUND : SINGLE_ROUND;
    append_list(up, "multiplier", TOSA_INT32, attr->scale32 ? TOSA_INT32 : TOSA_INT16);
    append_list(up, "shift", TOSA_INT32, TOSA_INT8);
    append_number(up, "input_zp", from);
    append_number(up, "output_zp", to);
}

/* The operators that gain operands, with the number of inputs that a file gives them. */
static const struct {
    size_t n_in;
    void (*upgrade)(struct upgrade *up);
} upgrades[OP_UNSUPPORTED] = {
    [OP_AVG_POOL2D] = {1, upgrade_average_pool},
    [OP_CONV2D] = {3, upgrade_convolution},
    [OP_CONV3D] = {3, upgrade_convolution},
    [OP_DEPTHWISE_CONV2D] = {3, upgrade_convolution},
    [OP_FULLY_CONNECTED] = {3, upgrade_fully_connected},
    [OP_TRANSPOSE_CONV2D] = {3, upgrade_transpose_conv},
    [OP_MATMUL] = {2, upgrade_matmul},
    [OP_CLAMP] = {1, upgrade_clamp},
    [OP_MUL] = {2, upgrade_mul},
    [OP_TABLE] = {1, upgrade_table},
    [OP_NEGATE] = {1, upgrade_negate},
    [OP_PAD] = {1, upgrade_pad},
    [OP_RESHAPE] = {1, upgrade_reshape},
    [OP_SLICE] = {1, upgrade_slice},
    [OP_TILE] = {1, upgrade_tile},
    [OP_RESIZE] = {1, upgrade_resize},
    [OP_RESCALE] = {1, upgrade_rescale},
};

/* 0.80 computes on shapes with the operators of tensors. */
static enum op shape_operator(enum op op)
{
    static const enum op twins[][2] = {
        {OP_ADD, OP_ADD_SHAPE},          {OP_SUB, OP_SUB_SHAPE},       {OP_MUL, OP_MUL_SHAPE},
        {OP_INTDIV, OP_DIV_FLOOR_SHAPE}, {OP_CONCAT, OP_CONCAT_SHAPE},
    };
    for (size_t i = 0; i < COUNT_OF(twins); i++)
        if (twins[i][0] == op)
            return twins[i][1];
    return op;
}

/* The IR has no unsigned types, so any other operator would read such a tensor as signed. */
static void check_signs(struct reader *reader, const struct node *node)
{
    if (node->op == OP_RESCALE || node->attr.blocks[0])
        return;
    for (size_t i = 0; i < node->n_in + node->n_out; i++)
        if ((i < node->n_in ? node->in[i] : node->out[i - node->n_in])->declared_unsigned)
            refuse(reader, node, TOSA_INVALID, "only RESCALE takes an unsigned type");
}

/* What keeps its operands, but changes in some other way. */
static void upgrade_in_place(struct upgrade *up)
{
    struct node *node = up->node;
    /* Until 0.80 ARGMAX compares with ">", which no NaN passes. */
    node->attr.ignore_nan = node->op == OP_ARGMAX && up->reader->version < 80;
    /* 0.80 joins scalars into a vector. */
    bool scalars = node->op == OP_CONCAT && up->reader->version >= 80;
    for (size_t i = 0; scalars && i < node->n_in; i++)
        scalars = node->in[i]->rank == 0;
    for (size_t i = 0; scalars && i < node->n_in; i++)
        node->in[i] = reshape(up, node->in[i], 1, (int64_t[]){1});
}

void upgrade(struct reader *reader, int op, struct node *node, struct table attribute)
{
    struct upgrade up = {.reader = reader, .node = node, .attribute = attribute};
    check_signs(reader, node);
    if (node->n_in > 0 && node->in[0]->dtype == TOSA_SHAPE && shape_operator(node->op) != node->op)
        op = node->op = shape_operator(node->op);
    size_t n_in = upgrades[op].n_in;
    if (!n_in) {
        upgrade_in_place(&up);
        emit_node(reader, node);
    } else if (node->n_in != n_in || node->n_out != 1) {
        refuse(reader, node, TOSA_INVALID, "it takes %zu input%s and 1 output", n_in,
               n_in > 1 ? "s" : "");
    } else {
        struct node upgraded = *node;
        up.node = &upgraded;
        up.dtype = node->in[0]->dtype;
        up.out = node->out[0];
        upgraded.in = memcpy(up.in, node->in, n_in * sizeof *node->in);
        upgraded.out = &up.out;
        upgrades[op].upgrade(&up);
        emit_node(reader, &upgraded);
    }
}
