/* Layout operators as strided copies. A CONCAT or a PAD has the layout operators that make its
 * operands write straight into its own result. */
#include "kernels/tensor/move.h"

#include "base/arith.h"
#include "compile/lower/tensor/tensor.h"

enum { USUAL_UNITS = 256, UNIT_BYTES = 8192, LEAST_SHARE_BYTES = 1024, MOST_UNIT_BYTES = 1 << 20 };
enum { MAX_DEPTH = 8, MAX_PLANES = 256, SQUARE_BYTES = 16 };

/* The moves of one step, each with an input of its own. */
struct listing {
    struct compiler *c;
    const struct value *out;
    size_t count;
    struct move *moves;
    struct value **inputs;
};

static void add_move(struct listing *l, struct value *in, struct move m)
{
    struct pool *pool = &l->c->graph->pool;
    if (l->c->failed)
        return;
    l->moves = checked(l->c, pool_grow(pool, l->moves, l->count, sizeof *l->moves));
    l->inputs = checked(l->c, pool_grow(pool, l->inputs, l->count, sizeof *l->inputs));
    if (l->c->failed)
        return;
    m.input = l->count;
    l->inputs[l->count] = in;
    l->moves[l->count++] = m;
}

/* All of a value, copied to an offset in the result. */
static struct move whole(const struct value *in, const struct value *out, int64_t offset)
{
    struct move m = {.to = offset, .width = tosa_dtype_size(out->dtype), .rank = out->rank};
    int64_t from = (int64_t)m.width, to = from;
    for (int axis = out->rank - 1; axis >= 0; from *= in->shape[axis], to *= out->shape[axis--])
        m.axes[axis] = (struct move_axis){in->shape[axis], from, to};
    return m;
}

/* These change a move of a node's whole input into one that makes its result. */

static struct move transposed(const struct node *node, struct move straight)
{
    struct move m = straight;
    for (int axis = 0; axis < m.rank; axis++) {
        m.axes[axis].size = node->out[0]->shape[axis];
        m.axes[axis].from = straight.axes[node->attr.perms[axis]].from;
    }
    return m;
}

static struct move reversed(const struct node *node, struct move m)
{
    struct move_axis *axis = &m.axes[node->attr.axis];
    m.from = (axis->size - 1) * axis->from;
    axis->from = -axis->from;
    return m;
}

static struct move sliced(const struct node *node, struct move m)
{
    for (int axis = 0; axis < m.rank; axis++) {
        m.axes[axis].size = node->out[0]->shape[axis];
        m.from += constant_int(node->in[1], axis) * m.axes[axis].from;
    }
    return m;
}

/* TILE repeats each axis whole, and RESIZE each element along it. */
static struct move repeated(const struct node *node, struct move m)
{
    for (int axis = m.rank - 1; axis >= 0; axis--) {
        struct move_axis once = m.axes[axis], *pair = &m.axes[2 * axis];
        int64_t copies = node->out[0]->shape[axis] / once.size;
        if (node->op == OP_TILE) {
            pair[0] = (struct move_axis){copies, 0, once.size * once.to};
            pair[1] = once;
        } else {
            pair[0] = (struct move_axis){once.size, once.from, copies * once.to};
            pair[1] = (struct move_axis){copies, 0, once.to};
        }
    }
    m.rank *= 2;
    return m;
}

static bool is_move(const struct node *node)
{
    return op_kind(node->op) == LAYOUT_OP && node->op != OP_RESHAPE && node->op != OP_IDENTITY;
}

/* Transposing the innermost axis is fast only into a result of its own. */
static bool can_write_part(const struct node *node)
{
    int last = node->out[0]->rank - 1;
    for (size_t i = 0; node->op == OP_CONCAT && i < node->n_in; i++)
        if (!value_count(node->in[i]))
            return false;
    return node->op == OP_RESIZE      ? repeats_pixels(node)
           : node->op == OP_TRANSPOSE ? node->attr.perms[last] == last
                                      : is_move(node) && value_count(node->in[0]);
}

static void list_node(struct listing *l, const struct node *node, int64_t offset, int depth);

static void list_operand(struct listing *l, struct value *value, int64_t offset, int depth)
{
    const struct node *producer = sole_user(l->c, value) ? absorbable(l->c, value) : NULL;
    if (producer && depth < MAX_DEPTH && can_write_part(producer))
        list_node(l, producer, offset, depth + 1);
    else
        add_move(l, value, whole(value, l->out, offset));
}

/* Each axis in turn has its two borders filled, within what the axes before it have left. Returns
 * the offset of the inside. */
static int64_t list_borders(struct listing *l, const struct node *pad, int64_t offset)
{
    struct move rest = whole(pad->out[0], l->out, offset);
    for (int axis = 0; axis < rest.rank; axis++)
        rest.axes[axis].from = 0;
    for (int axis = 0; axis < rest.rank; axis++) {
        int64_t before = constant_int(pad->in[1], 2 * axis), size = pad->in[0]->shape[axis];
        for (int side = 0; side < 2; side++) {
            struct move border = rest;
            border.axes[axis].size = constant_int(pad->in[1], 2 * axis + side);
            border.to += side * (before + size) * rest.axes[axis].to;
            if (border.axes[axis].size)
                add_move(l, pad->in[2], border);
        }
        rest.axes[axis].size = size;
        rest.to += before * rest.axes[axis].to;
    }
    return rest.to;
}

static void list_node(struct listing *l, const struct node *node, int64_t offset, int depth)
{
    struct move all = whole(node->in[0], l->out, offset);
    if (node->op == OP_CONCAT) {
        for (size_t i = 0; i < node->n_in; i++) {
            list_operand(l, node->in[i], offset, depth);
            offset += node->in[i]->shape[node->attr.axis] * all.axes[node->attr.axis].to;
        }
    } else if (node->op == OP_PAD) {
        list_operand(l, node->in[0], list_borders(l, node, offset), depth);
    } else {
        add_move(l, node->in[0],
                 node->op == OP_TRANSPOSE ? transposed(node, all)
                 : node->op == OP_REVERSE ? reversed(node, all)
                 : node->op == OP_SLICE   ? sliced(node, all)
                                          : repeated(node, all));
    }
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

/* The outer axis that moves so far through the input, or -1. */
static int find_axis(const struct move *m, int64_t from)
{
    for (int axis = 0; axis < m->rank - 1; axis++)
        if (m->axes[axis].from == from)
            return axis;
    return -1;
}

/* Where no one axis reads enough for a square, several that read a run together make the planes of
 * an unzipping, as in a pixel shuffle. Up to four planes of one axis have a kernel of their own. */
static bool choose_unzip(struct compiler *c, struct move *m)
{
    struct move_axis pixels = m->axes[m->rank - 1];
    int64_t width = (int64_t)m->width, count = 1, planes[MAX_PLANES] = {0};
    struct move rest = *m;
    int taken = 0;
    for (int axis; count * width < SQUARE_BYTES && (axis = find_axis(&rest, count * width)) >= 0 &&
                   count * rest.axes[axis].size <= MAX_PLANES;
         taken++) {
        for (int64_t i = count; i < count * rest.axes[axis].size; i++)
            planes[i] = planes[i - count] + rest.axes[axis].to;
        count *= rest.axes[axis].size;
        rest.axes[axis] = (struct move_axis){.size = 1};
    }
    bool woven = count <= 4 && pixels.from == count * width;
    if (pixels.from < count * width || pixels.size * width < 2 * SQUARE_BYTES || !taken ||
        (taken == 1 && (woven || count * width >= SQUARE_BYTES)))
        return false;
    *m = rest;
    simplify(m);
    m->kind = MOVE_UNZIP;
    m->n_planes = count;
    m->planes = lasting_copy(c, planes, (size_t)count * sizeof *planes);
    return true;
}

static void choose_kind(struct compiler *c, struct move *m)
{
    if (m->rank && m->axes[m->rank - 1].from == (int64_t)m->width &&
        m->axes[m->rank - 1].to == (int64_t)m->width)
        m->width *= (size_t)m->axes[--m->rank].size;
    struct move_axis *inner = &m->axes[m->rank ? m->rank - 1 : 0];
    int64_t width = (int64_t)m->width;
    if (!m->rank || inner->to != width || width == 3 || width > 4 || choose_unzip(c, m))
        return;
    /* A few copies of each element are the transpose of as many equal planes. */
    int axis = inner->from == 0 && inner->size > 4 ? -1 : find_axis(m, width);
    m->kind = axis >= 0 ? MOVE_TRANSPOSE : inner->from == 0 ? MOVE_FILL : MOVE_RUNS;
    if (axis >= 0) {
        struct move_axis read = m->axes[axis];
        m->axes[axis] = inner[-1];
        inner[-1] = read;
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
    double runs = (double)max_int(m->n_planes, 1);
    for (int axis = 0; axis < m->rank; axis++)
        runs *= (double)m->axes[axis].size;
    double each = m->kind == MOVE_RUNS ? 1 : 0.05;
    return 20 + (runs * each + runs * (double)m->width / 32) * (size > CACHED_BYTES ? 6 : 1);
}

/* Each unit takes up every move, so many moves make for few units. */
static size_t count_units(size_t size, size_t n_moves)
{
    size_t usual = max_int(clamp_int(size / UNIT_BYTES, 1, USUAL_UNITS), size / MOST_UNIT_BYTES);
    return clamp_int(size / n_moves / LEAST_SHARE_BYTES, 1, usual);
}

bool lower_move(struct compiler *c, const struct node *node)
{
    if (!is_move(node))
        return false;
    struct listing l = {c, node->out[0]};
    list_node(&l, node, 0, 0);
    if (c->failed || !l.count)
        return true;
    size_t size = value_size(l.out);
    double cost = 0;
    for (struct move *m = l.moves; m < l.moves + l.count; m++) {
        simplify(m);
        choose_kind(c, m);
        choose_split(m, size);
        cost += move_cost(m, size);
    }
    struct moves all = {l.count, count_units(size, l.count),
                        lasting_copy(c, l.moves, l.count * sizeof *l.moves)};
    add_step(c, &(struct draft){"move", move_kernels_at(c->level)->move,
                                lasting_copy(c, &all, sizeof all), .units = all.units, .cost = cost,
                                .n_in = l.count, .in = l.inputs, .n_out = 1, .out = node->out});
    return true;
}
