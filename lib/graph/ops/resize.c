/* RESIZE. Along each axis its scale is a fraction, n / d, and positions are in units of 1 / n. */
#include "graph/ops/kernel.h"

enum { MAX_IMAGE = 16383, MAX_NUMERATOR = 2048 };

static bool check_scale(struct check *check, int n, int d, int offset, int border, int64_t *size)
{
    ERROR_IF(check, n < 1 || d < 1 || n > MAX_NUMERATOR || d >= 16 * n,
             "the scale %d/%d must be above 1/16, with a numerator of 1 to %d", n, d,
             MAX_NUMERATOR);
    ERROR_IF(check, offset < -n || offset >= 16 * n, "the offset %d is outside the range %d to %d",
             offset, -n, 16 * n - 1);
    ERROR_IF(check, border < -16 * n || border >= n, "the border %d is outside the range %d to %d",
             border, -16 * n, n - 1);
    limit_8k(check, n, 256 * d);
    if (*size == OPEN)
        return true;
    int64_t span = (*size - 1) * n - offset + border;
    ERROR_IF(check, span < 0 || span % d,
             "the scale %d/%d, offset %d and border %d give no whole size from %" PRId64, n, d,
             offset, border, *size);
    ERROR_IF(check, *size > MAX_IMAGE || span / d + 1 > MAX_IMAGE,
             "the sizes %" PRId64 " and %" PRId64 " must be at most %d", *size, span / d + 1,
             MAX_IMAGE);
    *size = span / d + 1;
    return true;
}

static bool rule_resize(struct check *check)
{
    const struct node *node = check->node;
    struct value result = *node->in[0];
    bool widens = node->out[0]->dtype != result.dtype;
    ERROR_IF(check, !dtype_is_float(result.dtype) && widens != node->attr.bilinear,
             "an integer result is wider than the input in BILINEAR mode, and only then");
    const int64_t *scale, *offset, *border;
    if (!check_entries(check, 1, 4, &scale) || !check_entries(check, 2, 2, &offset) ||
        !check_entries(check, 3, 2, &border))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (!scale || !offset || !border)
            result.shape[axis + 1] = OPEN;
        else if (!check_scale(check, (int)scale[2 * axis], (int)scale[2 * axis + 1],
                              (int)offset[axis], (int)border[axis], &result.shape[axis + 1]))
            return false;
    return check_result(check, 4, result.shape);
}

/* The two neighbours of a position along one axis, and their weights, which add up to n. */
struct neighbours {
    int64_t index[2], weight[2];
};

static struct neighbours neighbours_at(const struct op_call *call, int axis, int64_t position)
{
    const int64_t *scale = (const int64_t *)call->in[1] + 2 * axis;
    /* The offset is at least -n, so adding n makes the division round down. */
    int64_t n = scale[0], shifted = position * scale[1] + operand_int(call, 2, axis) + n;
    int64_t next = shifted / n, rest = shifted % n, last = call->node->in[0]->shape[axis + 1] - 1;
    return (struct neighbours){{max_int(next - 1, 0), min_int(next, last)}, {n - rest, rest}};
}

static uint64_t count_neighbours(const struct node *node)
{
    return node->attr.bilinear ? 4 : 1;
}

static void interpolate(const struct op_call *call, const struct rows *row, const int64_t from[4],
                        const int64_t weight[4])
{
    double total = (double)(weight[0] + weight[1] + weight[2] + weight[3]);
    for (size_t i = 0; i < row->count; i++)
        if (dtype_is_float(call->node->in[0]->dtype)) {
            double sum = -0.0;
            for (int k = 0; k < 4; k++)
                sum += operand_float(call, 0, from[k] + i) * (double)weight[k];
            result_float(call, row->at + i, sum / total);
        } else {
            int64_t sum = 0;
            for (int k = 0; k < 4; k++)
                sum += operand_int(call, 0, from[k] + i) * weight[k];
            result_int(call, row->at + i, sum);
        }
}

static bool run_resize(const struct op_call *call)
{
    const int64_t *shape = call->node->in[0]->shape;
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        struct neighbours y = neighbours_at(call, 0, row.index[1]);
        struct neighbours x = neighbours_at(call, 1, row.index[2]);
        int64_t from[4], weight[4];
        for (int k = 0; k < 4; k++) {
            int64_t pixel = (row.index[0] * shape[1] + y.index[k / 2]) * shape[2] + x.index[k % 2];
            from[k] = pixel * shape[3] + row.index[3];
            weight[k] = y.weight[k / 2] * x.weight[k % 2];
        }
        int nearest = 2 * (y.weight[1] >= y.weight[0]) + (x.weight[1] >= x.weight[0]);
        if (call->node->attr.bilinear)
            interpolate(call, &row, from, weight);
        else
            copy_elements(call, row.at, 0, from[nearest], 1, row.count);
    }
    return true;
}

op_family resize_ops = {
    ROW(RESIZE, "a4 s1 s1 s1", "b",
        SIGNATURES({{I8, I8 | I32}, PRO_INT}, {{I16, I16 | I48}, PRO_INT | EXT_INT16},
                   {{F16, F16}, 0}, {{BF16, BF16}, 0}, {{F32, F32}, 0}, {{E4M3, E4M3}, DRAFT},
                   {{E5M2, E5M2}, DRAFT}),
        rule_resize, run_resize, .terms_each = count_neighbours, .moves = true),
};
