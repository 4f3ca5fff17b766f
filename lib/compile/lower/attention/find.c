/* Finds the nodes that make up an attention. */
#include "base/arith.h"
#include "compile/lower/attention/attention.h"
#include "graph/op.h"

enum {
    LEAST_SCORES = 1 << 17, /* fewer stay in the cache anyway */
    LEAST_TILE_ROWS = 256,  /* each tile packs the keys and the values again */
    MAX_DISTANCE = 400,     /* in nodes, between the two products */
};

size_t first_tensor(const struct node *node)
{
    return node->op == OP_GATHER;
}

size_t count_tensors(const struct node *node)
{
    return max_int(op_broadcast_operands(node), 1);
}

bool attention_holds(const struct attention *attention, const struct value *value)
{
    for (size_t i = 0; i < attention->n_nodes; i++)
        if (attention->nodes[i] == value->producer)
            return true;
    return false;
}

static size_t last_length(const struct value *value)
{
    return value->rank ? (size_t)value->shape[value->rank - 1] : 1;
}

static size_t count_rows(const struct attention *a)
{
    return a->batch * a->rows;
}

static bool is_full(const struct attention *a, const struct value *value)
{
    return value_count(value) == count_rows(a) * a->tokens;
}

struct tile_input follow_rows(const struct attention *attention, const struct value *operand,
                              const struct value *result)
{
    size_t count = value_count(operand), size = tosa_dtype_size(operand->dtype);
    if (count == 1 || count >= value_count(result))
        return (struct tile_input){
            1, {{count_rows(attention), count / count_rows(attention) * size * (count > 1)}}};
    struct tile_input input = {0};
    int axis = result->rank - 1;
    if (is_full(attention, result))
        size *= (size_t)operand->shape[axis--];
    for (; axis >= 0; size *= (size_t)operand->shape[axis--]) {
        size_t length = (size_t)result->shape[axis], stride = operand->shape[axis] > 1 ? size : 0;
        if (input.rank && (length == 1 || !input.axes[input.rank - 1].stride == !stride))
            input.axes[input.rank - 1].size *= length;
        else if (length > 1)
            input.axes[input.rank++] = (struct stride){length, stride};
    }
    return input;
}

static bool has_constant_parameters(const struct node *node)
{
    for (size_t i = 0; i < node->n_in; i++)
        if ((i < first_tensor(node) || i >= first_tensor(node) + count_tensors(node)) &&
            !node->in[i]->data)
            return false;
    return true;
}

/* Whether each row of the result needs just that row of the operands. */
static bool works_by_rows(const struct attention *a, const struct node *node)
{
    const struct value *in = node->in[0], *out = node->out[0];
    bool full = is_full(a, out), by_position = node->op == OP_RESCALE && node->attr.per_channel;
    if ((!full && value_count(out) != count_rows(a)) || !has_constant_parameters(node))
        return false;
    if (op_kind(node->op) == REDUCTION_OP)
        return !full && is_full(a, in) && out->rank == in->rank &&
               node->attr.axis == in->rank - 1 && last_length(in) == a->tokens;
    if (node->op == OP_GATHER)
        return in->shape[0] == 1 && in->shape[2] == 1;
    for (size_t i = 0; i < op_broadcast_operands(node); i++)
        by_position |= value_count(node->in[i]) > 1 && value_count(node->in[i]) < value_count(out);
    return (node->op == OP_RESHAPE || op_kind(node->op) == ELEMENTWISE_OP) &&
           (!by_position || last_length(out) == (full ? a->tokens : 1));
}

static bool is_plain_product(const struct compiler *c, const struct node *node)
{
    return node->op == OP_MATMUL && node->in[0]->rank == 3 && node->in[1]->rank == 3 &&
           node->in[0]->shape[0] == node->in[1]->shape[0] && !is_constant(c, node->in[1]) &&
           node->in[2]->data && node->in[3]->data && value_count(node->in[0]) &&
           value_count(node->in[1]) && !facts(c, node->out[0])->attention;
}

/* Whether only the attention reads a value, and always in the order of its own rows. */
static bool is_inside(const struct compiler *c, const struct attention *a,
                      const struct value *value)
{
    size_t uses = a->nodes[0]->in[0] == value;
    for (size_t i = 1; i < a->n_nodes; i++)
        for (size_t k = 0; a->nodes[i]->op != OP_MATMUL && k < a->nodes[i]->n_in; k++) {
            bool spreads = value_count(value) < value_count(a->nodes[i]->out[0]);
            uses += a->nodes[i]->in[k] == value &&
                    (!spreads || (is_full(a, a->nodes[i]->out[0]) && last_length(value) == 1));
        }
    return uses && uses == facts(c, value)->uses;
}

/* Returns the first product, or NULL. */
static const struct node *gather_nodes(const struct compiler *c, struct attention *a, size_t end)
{
    for (size_t i = end; i-- > 0 && end - i < MAX_DISTANCE && a->n_nodes < MAX_ATTENTION_NODES;) {
        const struct node *node = c->block->nodes[i];
        if (node->n_out != 1 || !node->n_in || !is_inside(c, a, node->out[0]))
            continue;
        if (is_plain_product(c, node) && is_full(a, node->out[0]) &&
            (size_t)node->out[0]->shape[0] == a->batch && last_length(node->out[0]) == a->tokens)
            return a->nodes[a->n_nodes++] = node;
        if (works_by_rows(a, node))
            a->nodes[a->n_nodes++] = node;
    }
    return NULL;
}

/* The tile's rows must lie in one run of each operand from outside. 0 if those are too many. */
static size_t choose_tile_rows(const struct attention *a)
{
    size_t run = a->rows, inputs = 3;
    for (size_t i = 1; i + 1 < a->n_nodes; i++) {
        const struct node *node = a->nodes[i];
        for (size_t k = first_tensor(node); k < first_tensor(node) + count_tensors(node); k++) {
            const struct value *operand = node->in[k];
            if (attention_holds(a, operand) || (operand->data && value_count(operand) == 1))
                continue;
            run = common_divisor(run, follow_rows(a, operand, node->out[0]).axes[0].size);
            inputs++;
        }
    }
    size_t rows = run;
    for (size_t parts = 2; parts <= run / LEAST_TILE_ROWS; parts++)
        rows = run % parts ? rows : run / parts;
    return inputs <= MAX_TILE_INPUTS && rows >= LEAST_TILE_ROWS / 4 ? rows : 0;
}

static bool gives_threads_equal_work(size_t tiles, size_t threads)
{
    return tiles > 1 && (tiles % threads == 0 || tiles >= 6 * threads);
}

void find_attention(struct compiler *c)
{
    for (size_t i = 0; i < c->block->n_nodes && !c->failed; i++) {
        const struct node *last = c->block->nodes[i];
        if (!is_plain_product(c, last) || value_count(last->in[0]) < LEAST_SCORES)
            continue;
        const int64_t *shape = last->in[0]->shape;
        struct attention a = {shape[0], shape[1], shape[2], .n_nodes = 1, .nodes = {last}};
        const struct node *first = a.tokens > 1 && a.rows > 1 ? gather_nodes(c, &a, i) : NULL;
        a.tile_rows = first ? choose_tile_rows(&a) : 0;
        if (a.tile_rows &&
            gives_threads_equal_work(count_rows(&a) / a.tile_rows, (size_t)c->plan->threads) &&
            write_tile(c, &a))
            facts(c, first->out[0])->attention = facts(c, last->out[0])->attention =
                checked(c, pool_copy(&c->graph->pool, &a, sizeof a));
    }
}
