#include "support/builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *must(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

struct builder builder_new(uint64_t seed)
{
    tosa_graph *graph = must(graph_new());
    graph->info.version = "1.0.0";
    return (struct builder){graph, must(graph_add_block(graph, "main")), .seed = seed};
}

void builder_free(struct builder *b)
{
    for (size_t i = 0; i < b->block->n_inputs; i++)
        free((void *)b->inputs[i]);
    tosa_graph_free(b->graph);
}

int64_t pick(struct builder *b, int64_t low, int64_t high)
{
    return random_int(&b->seed, low, high);
}

int64_t pick_size(struct builder *b, int64_t low, int64_t high, int64_t typical)
{
    return b->typical ? typical : pick(b, low, high);
}

struct shape shape_of(const struct value *value)
{
    struct shape shape = {.rank = value->rank};
    memcpy(shape.dims, value->shape, sizeof shape.dims);
    return shape;
}

static struct value *new_value(struct builder *b, tosa_dtype dtype, struct shape shape)
{
    const char *name = must(pool_printf(&b->graph->pool, "t%zu", b->block->n_values));
    return must(graph_add_value(b->graph, b->block, name, dtype, shape.rank, shape.dims));
}

static void *fill(struct builder *b, const struct value *value, void *data, double low, double high)
{
    for (size_t i = 0, count = value_count(value); i < count; i++) {
        int64_t end = pick(b, 0, 31);
        double from = end == 1 ? high : low, to = end == 0 ? low : high;
        if (dtype_is_float(value->dtype) && b->whole)
            store_float(value->dtype, data, i, (double)pick(b, (int64_t)from, (int64_t)to));
        else if (dtype_is_float(value->dtype))
            store_float(value->dtype, data, i,
                        from + (to - from) * (random_float(&b->seed) + 1) / 2);
        else
            store_int(value->dtype, data, i, pick(b, (int64_t)from, (int64_t)to));
    }
    return data;
}

static void append(struct builder *b, size_t *count, struct value ***list, struct value *value)
{
    *list = must(pool_grow(&b->graph->pool, *list, *count, sizeof **list));
    (*list)[(*count)++] = value;
}

struct value *build_input_in(struct builder *b, tosa_dtype dtype, struct shape shape, double low,
                             double high)
{
    struct value *value = new_value(b, dtype, shape);
    size_t index = b->block->n_inputs;
    b->inputs = must(pool_grow(&b->graph->pool, b->inputs, index, sizeof *b->inputs));
    b->inputs[index] =
        b->hollow ? NULL : fill(b, value, must(malloc(value_size(value))), low, high);
    append(b, &b->block->n_inputs, &b->block->inputs, value);
    return value;
}

struct value *build_input(struct builder *b, tosa_dtype dtype, struct shape shape)
{
    if (dtype_is_float(dtype))
        return build_input_in(b, dtype, shape, -1, 1);
    return build_input_in(b, dtype, shape, (double)dtype_min(dtype), (double)dtype_max(dtype));
}

struct value *build_constant(struct builder *b, tosa_dtype dtype, struct shape shape, double low,
                             double high)
{
    struct value *value = new_value(b, dtype, shape);
    value->data =
        fill(b, value, must(pool_alloc(&b->graph->pool, value_size(value), 1)), low, high);
    return value;
}

struct value *build_scalar(struct builder *b, tosa_dtype dtype, int rank, double value)
{
    return build_constant(b, dtype, (struct shape){rank, {1, 1, 1, 1, 1, 1}}, value, value);
}

struct value *build_shape(struct builder *b, struct shape contents)
{
    struct value *value = new_value(b, TOSA_SHAPE, SHAPE(contents.rank));
    value->data = must(pool_copy(&b->graph->pool, contents.dims, sizeof contents.dims));
    return value;
}

struct value *build_node(struct builder *b, enum op op, tosa_dtype dtype, struct shape shape,
                         size_t n_in, struct value *const in[])
{
    struct value *out = new_value(b, dtype, shape);
    must(graph_add_node(b->graph, b->block, op, n_in, in, 1, &out));
    return out;
}

static struct shape broadcast(struct shape shape, const struct value *other)
{
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = max_int(shape.dims[axis], other->shape[axis]);
    return shape;
}

struct value *build_unary(struct builder *b, enum op op, struct value *x)
{
    if (op != OP_NEGATE)
        return BUILD(b, op, x->dtype, shape_of(x), x);
    int64_t most = x->dtype == TOSA_INT8 ? 127 : 0;
    struct value *input_zp = build_scalar(b, x->dtype, 1, (double)pick(b, -most, most));
    struct value *output_zp = build_scalar(b, x->dtype, 1, (double)pick(b, -most, most));
    return BUILD(b, op, x->dtype, shape_of(x), x, input_zp, output_zp);
}

struct value *build_binary(struct builder *b, enum op op, struct value *x, struct value *y)
{
    if (op == OP_MUL)
        return build_mul(b, x, y, 0);
    bool compares = op == OP_EQUAL || op == OP_GREATER || op == OP_GREATER_EQUAL;
    return BUILD(b, op, compares ? TOSA_BOOL : x->dtype, broadcast(shape_of(x), y), x, y);
}

struct value *build_mul(struct builder *b, struct value *x, struct value *y, int shift)
{
    return BUILD(b, OP_MUL, dtype_is_float(x->dtype) ? x->dtype : TOSA_INT32,
                 broadcast(shape_of(x), y), x, y, build_scalar(b, TOSA_INT8, 1, shift));
}

struct value *build_select(struct builder *b, struct value *test, struct value *x, struct value *y)
{
    return BUILD(b, OP_SELECT, x->dtype, broadcast(broadcast(shape_of(x), y), test), test, x, y);
}

struct value *build_cast(struct builder *b, struct value *x, tosa_dtype dtype)
{
    return BUILD(b, OP_CAST, dtype, shape_of(x), x);
}

static union scalar bound(tosa_dtype dtype, double value)
{
    if (!dtype_is_float(dtype))
        return (union scalar){.i = (int64_t)value};
    float rounded[1];
    store_float(dtype, rounded, 0, value);
    return (union scalar){.f = load_float(dtype, rounded, 0)};
}

struct value *build_clamp(struct builder *b, struct value *x, double low, double high)
{
    struct value *out = build_unary(b, OP_CLAMP, x);
    out->producer->attr.min = bound(x->dtype, low);
    out->producer->attr.max = bound(x->dtype, high);
    return out;
}

struct value *build_table(struct builder *b, struct value *x)
{
    if (x->dtype == TOSA_INT8)
        return BUILD(b, OP_TABLE, TOSA_INT8, shape_of(x), x,
                     build_constant(b, TOSA_INT8, SHAPE(256), INT8_MIN, INT8_MAX));
    return BUILD(b, OP_TABLE, TOSA_INT32, shape_of(x), x,
                 build_constant(b, TOSA_INT16, SHAPE(513), -16384, 16383));
}

struct value *build_reduce(struct builder *b, enum op op, struct value *x, int axis)
{
    bool indexes = op == OP_ARGMAX || op == OP_ARGMIN;
    struct shape shape = shape_of(x);
    shape.dims[axis] = 1;
    shape.rank -= indexes;
    for (int i = axis; indexes && i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    struct value *out = BUILD(b, op, indexes ? TOSA_INT32 : x->dtype, shape, x);
    out->producer->attr.axis = axis;
    return out;
}

struct value *build_reshape(struct builder *b, struct value *x, struct shape shape)
{
    return BUILD(b, OP_RESHAPE, x->dtype, shape, x, build_shape(b, shape));
}

struct value *build_transpose(struct builder *b, struct value *x, const int32_t perms[])
{
    struct shape shape = {.rank = x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = x->shape[perms[axis]];
    struct value *out = BUILD(b, OP_TRANSPOSE, x->dtype, shape, x);
    out->producer->attr.n_perms = x->rank;
    memcpy(out->producer->attr.perms, perms, (size_t)x->rank * sizeof *perms);
    return out;
}

struct value *build_rescale(struct builder *b, struct value *x, tosa_dtype dtype,
                            struct rescaling how)
{
    int exponent, bits = how.scale16 ? 15 : 31;
    bool exact = frexp(how.scale, &exponent) == 0.5 && !how.per_channel;
    struct shape shape = SHAPE(how.per_channel ? x->shape[x->rank - 1] : 1);
    double least = ldexp(1, bits - 1), shift = (double)clamp_int(bits - exponent, 2, 61);
    struct value *multiplier = build_constant(b, how.scale16 ? TOSA_INT16 : TOSA_INT32, shape,
                                              least, exact ? least : 2 * least - 1);
    struct value *shifts = build_constant(b, TOSA_INT8, shape, shift, shift + how.per_channel);
    struct value *input_zp = build_scalar(b, x->dtype, 1, (double)how.input_zp);
    struct value *output_zp = build_scalar(b, dtype, 1, (double)how.output_zp);
    struct value *out =
        BUILD(b, OP_RESCALE, dtype, shape_of(x), x, multiplier, shifts, input_zp, output_zp);
    struct attributes *attr = &out->producer->attr;
    attr->rounding = how.rounding;
    attr->scale32 = !how.scale16;
    attr->per_channel = how.per_channel;
    attr->input_unsigned = how.input_unsigned;
    attr->output_unsigned = how.output_unsigned;
    return out;
}

void build_output(struct builder *b, struct value *value)
{
    append(b, &b->block->n_outputs, &b->block->outputs, value);
}
