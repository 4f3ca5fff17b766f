/* Layout operators as strided copies. */
#include "kernels/tensor/move.h"

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"

enum { USUAL_UNITS = 256, UNIT_BYTES = 8192, MOST_UNIT_BYTES = 1 << 20 };

/* All of an input, copied to the start of the result. */
static struct move whole(const struct node *node, size_t input)
{
    const struct value *in = node->in[input], *out = node->out[0];
    struct move m = {input, .width = tosa_dtype_size(out->dtype), .rank = out->rank};
    int64_t from = (int64_t)m.width, to = from;
    for (int axis = out->rank - 1; axis >= 0; from *= in->shape[axis], to *= out->shape[axis--])
        m.axes[axis] = (struct move_axis){in->shape[axis], from, to};
    return m;
}

static struct move transposed(const struct node *node)
{
    struct move straight = whole(node, 0), m = straight;
    for (int axis = 0; axis < m.rank; axis++) {
        m.axes[axis].size = node->out[0]->shape[axis];
        m.axes[axis].from = straight.axes[node->attr.perms[axis]].from;
    }
    return m;
}

static struct move reversed(const struct node *node)
{
    struct move m = whole(node, 0);
    struct move_axis *axis = &m.axes[node->attr.axis];
    m.from = (axis->size - 1) * axis->from;
    axis->from = -axis->from;
    return m;
}

static struct move sliced(const struct node *node)
{
    struct move m = whole(node, 0);
    for (int axis = 0; axis < m.rank; axis++) {
        m.axes[axis].size = node->out[0]->shape[axis];
        m.from += constant_int(node->in[1], axis) * m.axes[axis].from;
    }
    return m;
}

static struct move tiled(const struct node *node)
{
    struct move m = whole(node, 0);
    for (int axis = m.rank - 1; axis >= 0; axis--) {
        struct move_axis once = m.axes[axis];
        m.axes[2 * axis] =
            (struct move_axis){constant_int(node->in[1], axis), 0, once.size * once.to};
        m.axes[2 * axis + 1] = once;
    }
    m.rank *= 2;
    return m;
}

static size_t concatenated(const struct node *node, struct move moves[])
{
    int64_t to = 0;
    for (size_t i = 0; i < node->n_in; i++) {
        moves[i] = whole(node, i);
        moves[i].to = to;
        to += moves[i].axes[node->attr.axis].size * moves[i].axes[node->attr.axis].to;
    }
    return node->n_in;
}

/* Each axis in turn has its two borders filled, within what the axes before it have left. */
static size_t padded(const struct node *node, struct move moves[])
{
    struct move inside = whole(node, 0), rest = inside;
    size_t count = 0;
    rest.input = 2;
    for (int axis = 0; axis < rest.rank; axis++)
        rest.axes[axis] = (struct move_axis){node->out[0]->shape[axis], 0, rest.axes[axis].to};
    for (int axis = 0; axis < rest.rank; axis++) {
        int64_t before = constant_int(node->in[1], 2 * axis), size = inside.axes[axis].size;
        for (int side = 0; side < 2; side++) {
            moves[count] = rest;
            moves[count].axes[axis].size = constant_int(node->in[1], 2 * axis + side);
            moves[count].to += side * (before + size) * rest.axes[axis].to;
            count += moves[count].axes[axis].size > 0;
        }
        rest.axes[axis].size = size;
        rest.to += before * rest.axes[axis].to;
    }
    inside.to = rest.to;
    moves[count] = inside;
    return count + 1;
}

/* Drops axes of one element, and joins those that continue each other. */
static void simplify(struct move *m)
{
    int rank = 0;
    for (int axis = 0; axis < m->rank; axis++) {
        struct move_axis next = m->axes[axis], *last = &m->axes[rank ? rank - 1 : 0];
        if (rank && last->from == next.size * next.from && last->to == next.size * next.to)
            *last = (struct move_axis){last->size * next.size, next.from, next.to};
        else if (next.size > 1)
            m->axes[rank++] = next;
    }
    m->rank = rank;
}

static void choose_kind(struct move *m)
{
    struct move_axis *inner = &m->axes[m->rank ? m->rank - 1 : 0];
    int64_t width = (int64_t)m->width;
    if (!m->rank || inner->to != width)
        return;
    if (inner->from == width) {
        m->width *= (size_t)inner->size;
        m->rank--;
    } else if (width <= 4) {
        /* A few copies of each element are the transpose of as many equal planes. */
        bool repeats = inner->from == 0, many = repeats && inner->size > 4;
        m->kind = repeats ? MOVE_FILL : MOVE_RUNS;
        for (int axis = 0; !many && axis < m->rank - 1; axis++)
            if (m->axes[axis].from == width) {
                struct move_axis read = m->axes[axis];
                m->axes[axis] = inner[-1];
                inner[-1] = read;
                m->kind = MOVE_TRANSPOSE;
                return;
            }
    }
}

/* Units divide the outermost axis that gives each some, or else the longest, or a long run. */
static void choose_split(struct move *m, size_t size)
{
    for (; m->rank < 2; m->rank++) {
        m->axes[1] = m->axes[0];
        m->axes[0] = (struct move_axis){.size = 1};
    }
    int64_t enough = max_int(8, size / MOST_UNIT_BYTES);
    for (int axis = 1; axis < m->rank && m->axes[m->split].size < enough; axis++)
        if (m->axes[axis].size > m->axes[m->split].size)
            m->split = axis;
    if (m->axes[m->split].size < enough && m->width > MOST_UNIT_BYTES / 4)
        m->split = m->rank;
}

/* In nanoseconds. A strided copy of a large tensor misses the cache. */
static double move_cost(const struct move *m, size_t size)
{
    double runs = 1;
    for (int axis = 0; axis < m->rank; axis++)
        runs *= (double)m->axes[axis].size;
    double each = m->kind == MOVE_RUNS ? 1 : 0.05;
    return 20 + (runs * each + runs * (double)m->width / 32) * (size > CACHED_BYTES ? 6 : 1);
}

static size_t list_moves(const struct node *node, struct move moves[])
{
    if (node->op == OP_CONCAT || node->op == OP_PAD)
        return node->op == OP_PAD ? padded(node, moves) : concatenated(node, moves);
    moves[0] = node->op == OP_TRANSPOSE ? transposed(node)
               : node->op == OP_REVERSE ? reversed(node)
               : node->op == OP_SLICE   ? sliced(node)
                                        : tiled(node);
    return 1;
}

bool lower_move(struct compiler *c, const struct node *node)
{
    if (op_kind(node->op) != LAYOUT_OP || node->op == OP_RESHAPE || node->op == OP_IDENTITY)
        return false;
    struct move *moves = temporary(c, node->n_in + MAX_MOVE_RANK, sizeof *moves);
    if (!moves)
        return true;
    size_t size = value_size(node->out[0]);
    struct moves all = {
        list_moves(node, moves),
        max_int(clamp_int(size / UNIT_BYTES, 1, USUAL_UNITS), size / MOST_UNIT_BYTES), NULL};
    double cost = 0;
    for (size_t i = 0; i < all.count; i++) {
        simplify(&moves[i]);
        choose_kind(&moves[i]);
        choose_split(&moves[i], size);
        cost += move_cost(&moves[i], size);
    }
    all.moves = lasting_copy(c, moves, all.count * sizeof *moves);
    add_step(c,
             &(struct draft){"move", move_kernels_at(c->level)->move,
                             lasting_copy(c, &all, sizeof all), .units = all.units, .cost = cost,
                             .n_in = node->op == OP_CONCAT || node->op == OP_PAD ? node->n_in : 1,
                             .in = node->in, .n_out = 1, .out = node->out});
    return true;
}
