/* Pooling. The rule of an adaptive pool copies its last three operands into the attributes. */
#include "graph/ops/kernel.h"

static bool rule_pool(struct check *check)
{
    const struct attributes *attr = &check->node->attr;
    struct value result = *check->node->in[0];
    for (int axis = 0; axis < 2; axis++) {
        int kernel = attr->kernel[axis],
            pad = max_int(attr->pad[2 * axis], attr->pad[2 * axis + 1]);
        int64_t *size = &result.shape[axis + 1];
        ERROR_IF(check, kernel < 1, "a kernel size is %d, but must be at least 1", kernel);
        ERROR_IF(check, pad >= kernel, "a padding of %d must be less than the kernel size, %d", pad,
                 kernel);
        if (!check_window(check, axis, *size, kernel, 1, size))
            return false;
    }
    return check_result(check, 4, result.shape);
}

static bool rule_adaptive_pool(struct check *check)
{
    struct node *node = check->node;
    const int64_t *kernel, *stride, *pad, *shape = node->in[0]->shape;
    if (!check_entries(check, node->n_in - 3, 2, &kernel) ||
        !check_entries(check, node->n_in - 2, 2, &stride) ||
        !check_entries(check, node->n_in - 1, 4, &pad))
        return false;
    if (!kernel || !stride || !pad)
        return check_result(check, 4, (int64_t[]){shape[0], OPEN, OPEN, shape[3]});
    for (int i = 0; i < 4; i++) {
        node->attr.kernel[i / 2] = (int32_t)kernel[i / 2];
        node->attr.stride[i / 2] = (int32_t)stride[i / 2];
        node->attr.pad[i] = (int32_t)pad[i];
    }
    return rule_pool(check);
}

/* The part of a window that lies within the input, which is never empty. */
struct window {
    size_t first, height, width, y_step, x_step;
};

static struct window window_at(const struct node *node, const struct rows *row)
{
    const int64_t *shape = node->in[0]->shape;
    int64_t begin[2], end[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t start = row->index[axis + 1] * node->attr.stride[axis] - node->attr.pad[2 * axis];
        begin[axis] = max_int(start, 0);
        end[axis] = min_int(start + node->attr.kernel[axis], shape[axis + 1]);
    }
    int64_t pixel = (row->index[0] * shape[1] + begin[0]) * shape[2] + begin[1];
    return (struct window){pixel * shape[3] + row->index[3], end[0] - begin[0], end[1] - begin[1],
                           shape[2] * shape[3], shape[3]};
}

static uint64_t count_taps(const struct node *node)
{
    const int64_t *shape = node->in[0]->shape;
    return (uint64_t)(min_int(node->attr.kernel[0], shape[1]) *
                      min_int(node->attr.kernel[1], shape[2]));
}

#define FOR_EACH_TAP(at, window)                                                                   \
    for (size_t y = 0; y < (window)->height && spend(call, 1); y++)                                \
        for (size_t x = 0, (at) = (window)->first + y * (window)->y_step;                          \
             x < (window)->width && spend(call, 1); x++, (at) += (window)->x_step)

static bool int_max_pool(const struct op_call *call, const struct window *window, size_t to)
{
    int64_t max = INT64_MIN;
    FOR_EACH_TAP(at, window)
    max = max_int(max, operand_int(call, 0, at));
    result_int(call, to, max);
    return true;
}

static bool float_max_pool(const struct op_call *call, const struct window *window, size_t to)
{
    struct operation operation = {.call = call};
    double max = operand_float(call, 0, window->first);
    FOR_EACH_TAP(at, window)
    max = float_maximum(&operation, max, operand_float(call, 0, at));
    result_float(call, to, max);
    return true;
}

/* TOSA divides by a reciprocal of 31 bits. The sum is multiplied in two parts, so that the result
 * is exact even where an INT32 accumulator would overflow. */
static int64_t divide_sum(int64_t sum, int64_t count)
{
    int bits = count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0, shift = 30 + bits;
    int64_t multiplier = (((INT64_C(1) << 30) + 1) << bits) / count;
    int64_t low = (sum & 0xffff) * multiplier + (INT64_C(1) << (shift - 1));
    return ((sum >> 16) * multiplier + (low >> 16)) >> (shift - 16);
}

static bool int_average_pool(const struct op_call *call, const struct window *window, size_t to)
{
    const struct value *out = call->node->out[0];
    int64_t zero_point = operand_int(call, 1, 0), count = (int64_t)(window->height * window->width);
    struct sum sum = {.max = INT32_MAX};
    FOR_EACH_TAP(at, window)
    sum_add(&sum, operand_int(call, 0, at) - zero_point);
    if ((sum.strayed && call->strict) || count > UINT32_MAX)
        return unpredictable(call, out, to, "the sum overflows INT32");
    int64_t average = divide_sum(sum.total, max_int(count, 1)) + operand_int(call, 2, 0);
    result_int(call, to, clamp_int(average, dtype_min(out->dtype), dtype_max(out->dtype)));
    return true;
}

static bool float_average_pool(const struct op_call *call, const struct window *window, size_t to)
{
    double sum = 0;
    FOR_EACH_TAP(at, window)
    sum += operand_float(call, 0, at);
    result_float(call, to, sum / (double)(window->height * window->width));
    return true;
}

static bool run_pool(const struct op_call *call,
                     bool (*pool)(const struct op_call *, const struct window *, size_t))
{
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        struct window window = window_at(call->node, &row);
        for (size_t i = 0; i < row.count; i++, window.first++)
            if (!pool(call, &window, row.at + i))
                return false;
    }
    return true;
}

static bool run_max_pool(const struct op_call *call)
{
    return run_pool(call, dtype_is_float(call->node->in[0]->dtype) ? float_max_pool : int_max_pool);
}

static bool run_average_pool(const struct op_call *call)
{
    bool floats = dtype_is_float(call->node->in[0]->dtype);
    return run_pool(call, floats ? float_average_pool : int_average_pool);
}

static const struct signature maxima[] = {
    {{I8 | FP8S | FLOATS}, PRO_INT},
    {{I16}, PRO_INT | EXT_INT16},
    {{0}, 0},
};

static const struct signature averages[] = {
    {{I8, 0, 0, I32}, PRO_INT},
    {{I16, 0, 0, I32}, PRO_INT | EXT_INT16},
    {{FP8S | F16, 0, 0, F16}, 0},
    {{FLOATS, 0, 0, F32}, 0},
    {{0}, 0},
};

#define POOL(...) ROW(__VA_ARGS__, .terms_each = count_taps)

op_family pool_ops = {
    POOL(AVG_POOL2D, "a4 az az", "a", averages, rule_pool, run_average_pool),
    POOL(MAX_POOL2D, "a4", "a", maxima, rule_pool, run_max_pool),
    POOL(AVG_POOL2D_ADAPTIVE, "a4 az az s1 s1 s1", "a", averages, rule_adaptive_pool,
         run_average_pool, .needs = DRAFT),
    POOL(MAX_POOL2D_ADAPTIVE, "a4 s1 s1 s1", "a", maxima, rule_adaptive_pool, run_max_pool,
         .needs = DRAFT),
};
