/* Steps for the flat byte kernels. */
#include "base/arith.h"
#include "compile/lower/tensor/byte_sum.h"
#include "compile/lower/tensor/tensor.h"

enum { UNIT = 256 };

struct flat {
    const struct byte_kernels *kernels;
    size_t count;
    struct byte_sum sum;
};

static size_t count_of(const struct flat *flat, const struct work *work)
{
    return (size_t)min_int(work->end * UNIT, flat->count) - work->begin * UNIT;
}

static bool run_table(const void *params, const struct work *work)
{
    const struct flat *flat = params;
    size_t at = work->begin * UNIT;
    flat->kernels->look_up(work->in[1], (const int8_t *)work->in[0] + at,
                           (int8_t *)work->out[0] + at, count_of(flat, work));
    return true;
}

static bool run_sum(const void *params, const struct work *work)
{
    const struct flat *flat = params;
    size_t at = work->begin * UNIT;
    flat->kernels->sum(&flat->sum, (const int8_t *)work->in[0] + at,
                       (const int8_t *)work->in[1] + at, (int8_t *)work->out[0] + at,
                       count_of(flat, work));
    return true;
}

static bool add_flat(struct compiler *c, const struct node *node, struct draft draft,
                     struct byte_sum sum)
{
    struct flat flat = {byte_kernels_at(c->level), value_count(node->out[0]), sum};
    draft.params = lasting_copy(c, &flat, sizeof flat);
    draft.units = divide_up(flat.count, UNIT);
    draft.cost = 10 + (double)flat.count / 16;
    draft.n_in = 2;
    draft.n_out = 1;
    draft.out = node->out;
    add_step(c, &draft);
    return true;
}

bool lower_byte_table(struct compiler *c, const struct node *node)
{
    return node->op == OP_TABLE && node->in[0]->dtype == TOSA_INT8 &&
           add_flat(c, node, (struct draft){"table_i8", run_table, .in = node->in},
                    (struct byte_sum){0});
}

bool lower_byte_sum(struct compiler *c, const struct node *node)
{
    struct byte_sum_match match;
    return node->n_out == 1 && value_count(node->out[0]) >= MIN_BYTE_SUM &&
           find_byte_sum(c, node->out[0], &match) && solve_byte_sum(c, &match) &&
           add_flat(c, node, (struct draft){"sum_i8", run_sum, .in = match.operands}, match.sum);
}
