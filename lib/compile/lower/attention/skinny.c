/* Finds where the matrix of a skinny product lies, behind the operators that only rearrange it. */
#include "kernels/attention/skinny.h"

#include "base/arith.h"
#include "compile/lower/lower.h"
#include "compile/lower/tensor/tensor.h"

enum { BATCH, DEPTH, COLUMN, AXES };
enum { MAX_DETOUR = 16, MAX_WIDTH = 1 << 15 };

/* A batch of matrices, whose three axes lie in `value` in some order, with no gaps. */
struct layout {
    struct value *value;
    size_t sizes[AXES];
    int order[AXES]; /* the outermost first */
};

static size_t stride_of(const struct layout *layout, int axis)
{
    size_t stride = 1;
    for (int i = AXES - 1; layout->order[i] != axis; i--)
        stride *= layout->sizes[layout->order[i]];
    return stride;
}

/* The axis along which lines follow each other. The other of the two runs along a line. */
static int token_axis(const struct layout *layout)
{
    return layout->order[AXES - 1] == COLUMN ? DEPTH : COLUMN;
}

static size_t count_from(const struct value *value, int axis)
{
    return shape_count(value->rank - axis, value->shape + axis);
}

/* Whether a TRANSPOSE turns `before` into `after`: each of its axes must be a part of one of the
 * three, and have the same place within that on both sides. */
static bool is_transposed_to(const struct node *node, const struct layout *before,
                             const struct layout *after)
{
    const struct value *out = node->out[0];
    for (int axis = 0; axis < out->rank; axis++) {
        size_t stride = count_from(out, axis + 1), size = (size_t)out->shape[axis];
        bool found = size == 1;
        for (int own = 0; own < AXES && !found; own++) {
            size_t unit = stride_of(after, own), within = stride / unit;
            found = stride % unit == 0 && after->sizes[own] % (within * size) == 0 &&
                    count_from(node->in[0], node->attr.perms[axis] + 1) ==
                        within * stride_of(before, own);
        }
        if (!found)
            return false;
    }
    return true;
}

static bool undo_transpose(const struct node *node, struct layout *layout)
{
    static const int orders[][AXES] = {{BATCH, DEPTH, COLUMN},
                                       {BATCH, COLUMN, DEPTH},
                                       {DEPTH, BATCH, COLUMN},
                                       {COLUMN, BATCH, DEPTH}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct layout before = *layout;
        for (int k = 0; k < AXES; k++)
            before.order[k] = orders[i][k];
        if (is_transposed_to(node, &before, layout)) {
            *layout = before;
            return true;
        }
    }
    return false;
}

static bool is_skinny_float(tosa_dtype dtype)
{
    return dtype == TOSA_FP16 || dtype == TOSA_BF16 || dtype == TOSA_FP32;
}

static bool only_widens(const struct node *node)
{
    return node->op == OP_CAST && is_skinny_float(node->in[0]->dtype) &&
           node->out[0]->dtype == TOSA_FP32;
}

static void look_behind(const struct compiler *c, struct layout *layout)
{
    for (int i = 0; i < MAX_DETOUR; i++) {
        const struct node *node = absorbable(c, layout->value);
        if (!node || !(node->op == OP_RESHAPE || only_widens(node) ||
                       (node->op == OP_TRANSPOSE && undo_transpose(node, layout))))
            return;
        layout->value = node->in[0];
    }
}

static bool joins_tokens(const struct node *node, const struct layout *layout)
{
    if (!node || node->op != OP_CONCAT || node->n_in > MAX_SKINNY_PARTS)
        return false;
    for (size_t i = 0; i < node->n_in; i++)
        if (!value_count(node->in[i]))
            return false;
    int axis = token_axis(layout);
    return (size_t)node->out[0]->shape[node->attr.axis] == layout->sizes[axis] &&
           count_from(node->out[0], node->attr.axis + 1) == stride_of(layout, axis);
}

static struct skinny_part describe_part(struct layout layout, const struct value *part)
{
    int axis = token_axis(&layout);
    size_t size = tosa_dtype_size(part->dtype);
    layout.sizes[axis] = value_count(part) / (value_count(layout.value) / layout.sizes[axis]);
    return (struct skinny_part){layout.sizes[axis], stride_of(&layout, axis) * size,
                                stride_of(&layout, BATCH) * size, value_size(part)};
}

static bool has_skinny_types(const struct node *node, size_t depth)
{
    tosa_dtype a = node->in[0]->dtype, b = node->in[1]->dtype, out = node->out[0]->dtype;
    if (!node->in[2]->data || !node->in[3]->data)
        return false;
    if (a == TOSA_INT8) /* no sum may overflow */
        return b == TOSA_INT8 && depth <= INT32_MAX / (255 * 255);
    return is_skinny_float(a) && is_skinny_float(b) && is_skinny_float(out);
}

/* Fills in the kernel's parameters, its operands, and whether it gives a score for each token. */
static bool describe(const struct compiler *c, const struct node *node, struct skinny *s,
                     struct value *in[1 + MAX_SKINNY_PARTS], bool *scores)
{
    if ((node->op != OP_MATMUL && node->op != OP_MATMUL_T) || is_constant(c, node->in[1]))
        return false;
    struct value *a = node->in[0], *b = node->in[1], *out = node->out[0];
    size_t depth = (size_t)a->shape[a->rank - 1], columns = (size_t)out->shape[out->rank - 1];
    size_t batch = shape_count(b->rank - 2, b->shape),
           lines = shape_count(out->rank - 1, out->shape);
    if (!depth || !value_count(out) || value_count(a) != lines * depth ||
        (batch != 1 && batch != shape_count(out->rank - 2, out->shape)) ||
        lines / batch > MAX_SKINNY_ROWS || !has_skinny_types(node, depth))
        return false;

    bool flipped = node->op == OP_MATMUL_T;
    struct layout layout = {
        b, {batch, depth, columns}, {BATCH, flipped ? COLUMN : DEPTH, flipped ? DEPTH : COLUMN}};
    look_behind(c, &layout);
    *scores = token_axis(&layout) == COLUMN;
    *s = (struct skinny){a->dtype,
                         layout.value->dtype,
                         out->dtype,
                         .batch = batch,
                         .rows = lines / batch,
                         .tokens = *scores ? columns : depth,
                         .width = *scores ? depth : columns};
    if (a->dtype == TOSA_INT8) {
        s->row_zero = (int32_t)constant_int(node->in[2], 0);
        s->line_zero = (int32_t)constant_int(node->in[3], 0);
    }
    const struct node *join = absorbable(c, layout.value);
    bool joined = joins_tokens(join, &layout);
    s->n_parts = joined ? join->n_in : 1;
    in[0] = a;
    for (size_t i = 0; i < s->n_parts; i++) {
        in[1 + i] = joined ? join->in[i] : layout.value;
        s->parts[i] = describe_part(layout, in[1 + i]);
    }
    return !*scores || s->width <= MAX_WIDTH;
}

bool is_attention_product(const struct compiler *c, const struct node *node)
{
    struct value *in[1 + MAX_SKINNY_PARTS];
    return (node->n_out && facts(c, node->out[0])->attention) ||
           describe(c, node, &(struct skinny){0}, in, &(bool){false});
}

bool lower_skinny_product(struct compiler *c, const struct node *node)
{
    struct skinny s;
    struct value *in[1 + MAX_SKINNY_PARTS];
    bool scores;
    if (!describe(c, node, &s, in, &scores))
        return false;
    const struct skinny_kernels *kernels = skinny_kernels_at(c->level);
    size_t units =
        scores ? divide_up(s.tokens, SKINNY_TOKENS) : divide_up(s.width, kernels->mixed_columns);
    double lines = (double)s.batch * (double)s.tokens;
    add_step(c,
             &(struct draft){
                 scores ? "skinny_score" : "skinny_mix", scores ? kernels->score : kernels->mix,
                 lasting_copy(c, &s, sizeof s), .units = s.batch * units,
                 .cost = 100 + lines * (double)(s.rows + 1) * (1 + (double)s.width / 48),
                 .scratch_size = scores * (s.rows + 1) * (s.width * sizeof(float) + TOSA_ALIGNMENT),
                 .n_in = 1 + s.n_parts, .in = in, .n_out = 1, .out = node->out});
    return true;
}
