/* Writes one tile of an attention as a block, and adds the step that runs it on each. */
#include "base/arith.h"
#include "compile/lower/attention/attention.h"
#include "graph/builder.h"
#include "graph/op.h"

/* In the tile each tensor is [1, rows or 1, tokens or 1]. */
struct tiler {
    struct attention *attention;
    struct graph_builder b;
    struct value *results[MAX_ATTENTION_NODES];
};

static struct value *add_input(struct tiler *t, struct value *operand, struct tile_input input,
                               int64_t rows, int64_t columns)
{
    struct attention *a = t->attention;
    a->operands[a->tiling.n_inputs] = operand;
    a->tiling.inputs[a->tiling.n_inputs++] = input;
    return emit_input(&t->b, operand->name, operand->dtype, 3, (int64_t[]){1, rows, columns});
}

static struct value *copy_constant(struct tiler *t, const struct value *constant)
{
    return emit_constant(&t->b, constant->dtype, constant->rank, constant->shape, constant->data);
}

static struct value *tensor_operand(struct tiler *t, struct value *operand,
                                    const struct value *result)
{
    const struct attention *a = t->attention;
    for (size_t i = 0; i < a->n_nodes; i++)
        if (a->nodes[i] == operand->producer)
            return t->results[i];
    if (operand->data && value_count(operand) == 1)
        return emit_constant(&t->b, operand->dtype, 3, (int64_t[]){1, 1, 1}, operand->data);
    struct tile_input input = follow_rows(a, operand, result);
    size_t all = a->batch * a->rows, count = value_count(operand);
    bool wide = count == all * a->tokens ||
                (value_count(result) > all && count > 1 && operand->shape[operand->rank - 1] > 1);
    return add_input(t, operand, input, input.axes[0].stride ? (int64_t)a->tile_rows : 1,
                     wide ? (int64_t)a->tokens : 1);
}

static struct value *tile_product(struct tiler *t, const struct node *node)
{
    const struct attention *a = t->attention;
    struct value *left = node->in[0], *right = node->in[1];
    struct tile_input by_row = {1, {{a->batch * a->rows, value_size(left) / (a->batch * a->rows)}}};
    struct tile_input by_batch = {2, {{a->rows, 0}, {a->batch, value_size(right) / a->batch}}};
    left = node == a->nodes[0] ? tensor_operand(t, left, left)
                               : add_input(t, left, by_row, (int64_t)a->tile_rows, left->shape[2]);
    right = add_input(t, right, by_batch, right->shape[1], right->shape[2]);
    return EMIT(&t->b, MATMUL, node->out[0]->dtype, &node->attr, left, right,
                copy_constant(t, node->in[2]), copy_constant(t, node->in[3]));
}

static struct value *reshape_to(struct tiler *t, struct value *value, int rank,
                                const int64_t shape[])
{
    return value ? EMIT(&t->b, RESHAPE, value->dtype, NULL, value, emit_shape(&t->b, rank, shape))
                 : NULL;
}

static struct value *tile_node(struct tiler *t, const struct node *node)
{
    struct value *in[5] = {0}, *out = node->out[0];
    for (size_t i = 0; i < node->n_in; i++)
        in[i] = i - first_tensor(node) < count_tensors(node) ? tensor_operand(t, node->in[i], out)
                                                             : copy_constant(t, node->in[i]);
    if (node->op == OP_RESHAPE || t->b.failed)
        return in[0];
    if (node->op == OP_GATHER && in[1]) {
        int64_t flat[] = {1, (int64_t)value_count(in[1])};
        out = EMIT(&t->b, GATHER, out->dtype, NULL, in[0], reshape_to(t, in[1], 2, flat));
        return reshape_to(t, out, 3, in[1]->shape);
    }
    struct attributes attr = node->attr;
    attr.axis = 2;
    return emit_op(&t->b, node->op, out->dtype, &attr, node->n_in, in);
}

bool write_tile(struct compiler *c, struct attention *a)
{
    tosa_error error;
    struct tiler t = {a, {c->graph, .error = &error}};
    a->tile = emit_block(&t.b, "");
    for (size_t i = a->n_nodes; i-- > 0 && !t.b.failed;) {
        const struct node *node = a->nodes[i];
        t.b.location = node->location;
        t.results[i] = node->op == OP_MATMUL ? tile_product(&t, node) : tile_node(&t, node);
        if (t.results[i] && node->op != OP_RESHAPE)
            t.results[i]->name = node->out[0]->name;
    }
    emit_output(&t.b, t.results[0]);
    a->tiling.rows = a->tile_rows;
    a->tiling.result_size = t.b.failed ? 0 : value_size(t.results[0]);
    if (t.b.failed && error.status != TOSA_INVALID)
        checked(c, NULL);
    return !t.b.failed;
}

bool lower_attention(struct compiler *c, const struct node *node)
{
    const struct attention *a = facts(c, node->out[0])->attention;
    if (!a || a->nodes[0] != node)
        return false;
    const struct program *program = compile_part(c, a->tile, a->operands);
    if (!program)
        return true;
    size_t tiles = a->batch * a->rows / a->tile_rows;
    struct control control = {RUN_TILES, .programs = {program},
                              .tiling = lasting_copy(c, &a->tiling, sizeof a->tiling)};
    add_step(c, &(struct draft){"attention", NULL, lasting_copy(c, &control, sizeof control), tiles,
                                program->cost * (double)tiles, program->arena_size,
                                a->tiling.n_inputs, 1, a->operands, node->out});
    return true;
}
