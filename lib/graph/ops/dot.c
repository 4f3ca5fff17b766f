/* Dot products: the convolutions and the matrix products. */
#include "graph/ops/kernel.h"

/* Where a node has its operands. The first two are the factors, and the last two their zero points.
 * But a block-scaled node has no zero points, and each factor is followed by its scales. */
static bool is_scaled(const struct node *node)
{
    return node->op == OP_CONV2D_BLOCK_SCALED || node->op == OP_MATMUL_T_BLOCK_SCALED;
}

static size_t weights_operand(const struct node *node)
{
    return is_scaled(node) ? 2 : 1;
}

static size_t bias_operand(const struct node *node)
{
    return 2 * weights_operand(node);
}

static const struct value *weights_of(const struct node *node)
{
    return node->in[weights_operand(node)];
}

/* A sum of products under way. */
struct dot {
    const struct op_call *call;
    tosa_dtype a_type, b_type;
    const void *a, *b;
    bool packed; /* `b` is */
    int64_t a_zero, b_zero;
    struct sum ints;
    double floats;
};

/* Terms: how many, where their factors start in each operand, and how far apart they are. */
struct terms {
    int64_t count, a, a_step, b, b_step;
};

static struct dot dot_of(const struct op_call *call)
{
    const struct node *node = call->node;
    struct dot dot = {.call = call,
                      .a_type = node->in[0]->dtype,
                      .b_type = weights_of(node)->dtype,
                      .a = call->in[0],
                      .b = call->in[weights_operand(node)],
                      .packed = weights_of(node)->packed};
    if (!dtype_is_float(dot.a_type)) {
        dot.a_zero = operand_int(call, node->n_in - 2, 0);
        dot.b_zero = operand_int(call, node->n_in - 1, 0);
        dot.ints.max = dtype_max(node->out[0]->dtype);
    }
    return dot;
}

__attribute__((always_inline)) static inline void add_typed(struct dot *dot, struct terms terms,
                                                            tosa_dtype a_type, tosa_dtype b_type)
{
    struct dot own = *dot;
    for (; terms.count > 0; terms.count--, terms.a += terms.a_step, terms.b += terms.b_step)
        if (dtype_is_float(a_type))
            own.floats +=
                (double)load_float(a_type, own.a, terms.a) * load_float(b_type, own.b, terms.b);
        else
            sum_add(&own.ints, (load_int(a_type, own.a, terms.a) - own.a_zero) *
                                   (load_int(b_type, own.b, terms.b) - own.b_zero));
    dot->ints = own.ints;
    dot->floats = own.floats;
}

static void add_narrow(struct dot *dot, struct terms terms)
{
    for (; terms.count > 0; terms.count--, terms.a += terms.a_step, terms.b += terms.b_step) {
        uint8_t code = dot->packed ? bits_load(dot->b_type, dot->b, terms.b)
                                   : ((const uint8_t *)dot->b)[terms.b];
        if (is_scaled(dot->call->node))
            dot->floats += (double)load_float(dot->a_type, dot->a, terms.a) *
                           narrow_decode(dot->b_type, code) *
                           operand_float(dot->call, 1, terms.a / MX_BLOCK) *
                           operand_float(dot->call, 3, terms.b / MX_BLOCK);
        else
            sum_add(&dot->ints, (load_int(dot->a_type, dot->a, terms.a) - dot->a_zero) *
                                    ((int8_t)code - dot->b_zero));
    }
}

static void add_piece(struct dot *dot, struct terms terms)
{
    if (dot->packed || is_scaled(dot->call->node))
        add_narrow(dot, terms);
    else if (dot->a_type == TOSA_INT8)
        add_typed(dot, terms, TOSA_INT8, TOSA_INT8);
    else if (dot->a_type == TOSA_FP32 && dot->b_type == TOSA_FP32)
        add_typed(dot, terms, TOSA_FP32, TOSA_FP32);
    else
        add_typed(dot, terms, dot->a_type, dot->b_type);
}

static void dot_add(struct dot *dot, struct terms terms)
{
    for (int64_t left = terms.count; left > 0; left -= terms.count) {
        terms.count = min_int(left, POLL_TERMS);
        if (!spend(dot->call, (size_t)terms.count))
            return;
        add_piece(dot, terms);
        terms.a += terms.count * terms.a_step;
        terms.b += terms.count * terms.b_step;
    }
}

enum { NO_BIAS = -1 };

/* Adds an element of the bias, and writes one of the result. */
static bool dot_store(const struct op_call *call, struct dot *dot, int64_t bias, size_t at)
{
    const struct value *out = call->node->out[0];
    if (dtype_is_float(out->dtype)) {
        result_float(call, at,
                     dot->floats + (bias == NO_BIAS
                                        ? 0
                                        : operand_float(call, bias_operand(call->node), bias)));
        return true;
    }
    struct sum *sum = &dot->ints;
    if (__builtin_add_overflow(sum->total, bias == NO_BIAS ? 0 : operand_int(call, 2, bias),
                               &sum->total) ||
        !sum_fits(sum) || (sum->strayed && call->strict))
        return unpredictable(call, out, at, "the sum overflows %s", tosa_dtype_name(out->dtype));
    result_int(call, at, sum->total);
    return true;
}

/* Convolutions. The spatial axes follow the batch in the input. They follow the output channel in
 * the weights, but for a depthwise convolution, where they come first. */

static bool is_depthwise(const struct node *node)
{
    return node->op == OP_DEPTHWISE_CONV2D;
}

static const int64_t *kernel_shape(const struct node *node)
{
    return weights_of(node)->shape + !is_depthwise(node);
}

static bool check_transposed_window(struct check *check, int axis, int64_t size, int64_t kernel,
                                    int64_t *positions)
{
    const struct attributes *attr = &check->node->attr;
    int stride = attr->stride[axis], before = attr->pad[2 * axis], after = attr->pad[2 * axis + 1];
    ERROR_IF(check, stride < 1, "a stride is %d, but must be at least 1", stride);
    ERROR_IF(check, kernel != OPEN && min_int(before, after) <= -kernel,
             "the out_pad %d, %d must be above minus the kernel's size, %" PRId64, before, after,
             kernel);
    limit_8k(check, max_int(max_int(before, after), max_int(stride, kernel)), LEVEL_8K);
    bool open = size == OPEN || kernel == OPEN;
    *positions = open ? OPEN : (size - 1) * stride + before + after + kernel;
    ERROR_IF(check, !open && *positions < 1, "the out_pad %d, %d leaves no output", before, after);
    return true;
}

static bool rule_convolution(struct check *check)
{
    const struct node *node = check->node;
    const struct value *input = node->in[0], *weights = weights_of(node);
    int last = input->rank - 1;
    const int64_t *kernel = kernel_shape(node);
    int64_t shape[TOSA_MAX_RANK] = {input->shape[0]}, channels = kernel[last - 1];
    for (int axis = 0; axis < last - 1; axis++) {
        int64_t size = input->shape[axis + 1], *positions = &shape[axis + 1];
        if (node->op == OP_TRANSPOSE_CONV2D
                ? !check_transposed_window(check, axis, size, kernel[axis], positions)
                : !check_window(check, axis, size, kernel[axis], node->attr.dilation[axis],
                                positions))
            return false;
    }
    ERROR_IF(check, dims_differ(input->shape[last], channels),
             "the input %s and the weights %s differ in their input channels", SHAPE_OF(input),
             SHAPE_OF(weights));
    shape[last] = !is_depthwise(node)                     ? weights->shape[0]
                  : channels == OPEN || kernel[3] == OPEN ? OPEN
                                                          : channels * kernel[3];
    int64_t biases = node->in[bias_operand(node)]->shape[0];
    ERROR_IF(check, biases != 1 && dims_differ(biases, shape[last]),
             "the bias has %" PRId64 " elements, but must have 1 or one for each of %" PRId64
             " output channels",
             biases, shape[last]);
    return check_result(check, input->rank, shape);
}

/* It copies its last three operands into the attributes. */
static bool rule_scaled_convolution(struct check *check)
{
    struct node *node = check->node;
    const int64_t *pad, *stride, *dilation;
    if (!check_scaled(check, node->in[0], node->in[1]) ||
        !check_scaled(check, node->in[2], node->in[3]) || !check_entries(check, 5, 4, &pad) ||
        !check_entries(check, 6, 2, &stride) || !check_entries(check, 7, 2, &dilation))
        return false;
    if (!pad || !stride || !dilation)
        return check_result(check, 4,
                            (int64_t[]){node->in[0]->shape[0], OPEN, OPEN, node->in[2]->shape[0]});
    for (int i = 0; i < 4; i++) {
        node->attr.pad[i] = (int32_t)pad[i];
        node->attr.stride[i / 2] = (int32_t)stride[i / 2];
        node->attr.dilation[i / 2] = (int32_t)dilation[i / 2];
    }
    return rule_convolution(check);
}

/* The taps along one spatial axis that fall within the input, in units of that axis. */
static struct terms taps_at(const struct node *node, int axis, int64_t position)
{
    int64_t size = node->in[0]->shape[axis + 1], kernel = kernel_shape(node)[axis];
    int64_t stride = node->attr.stride[axis], pad = node->attr.pad[2 * axis];
    if (node->op == OP_TRANSPOSE_CONV2D) {
        int64_t source = min_int((position - pad) / stride, size - 1);
        int64_t first = position - pad - source * stride;
        if (position < pad || first >= kernel)
            return (struct terms){0};
        return (struct terms){min_int(divide_up(kernel - first, stride), source + 1), source, -1,
                              first, stride};
    }
    int64_t dilation = node->attr.dilation[axis], start = position * stride - pad;
    int64_t first = divide_up(max_int(-start, 0), dilation);
    int64_t end = min_int(kernel, divide_up(max_int(size - start, 0), dilation));
    if (first >= end)
        return (struct terms){0};
    return (struct terms){end - first, start + first * dilation, dilation, first, 1};
}

/* A pixel's window as loops, outermost first, in units of elements. The last runs over the input
 * channels, unless the convolution is depthwise. */
struct window {
    int n_loops;
    struct terms loops[4];
    int64_t a, b;
};

static struct window window_at(const struct node *node, const struct rows *row)
{
    const struct value *input = node->in[0], *weights = weights_of(node);
    struct strides a = strides_of(input->rank, input->shape);
    struct strides b = strides_of(weights->rank, weights->shape);
    struct window window = {.a = row->index[0] * a.along[0]};
    for (int axis = 0; axis < row->last - 1; axis++) {
        struct terms taps = taps_at(node, axis, row->index[axis + 1]);
        int64_t a_unit = a.along[axis + 1], b_unit = b.along[axis + !is_depthwise(node)];
        bool steps = taps.count > 1; /* if not, the step is unbounded */
        window.a += taps.a * a_unit;
        window.b += taps.b * b_unit;
        window.loops[window.n_loops++] = (struct terms){.count = taps.count,
                                                        .a_step = steps * taps.a_step * a_unit,
                                                        .b_step = steps * taps.b_step * b_unit};
    }
    if (!is_depthwise(node))
        window.loops[window.n_loops++] = (struct terms){input->shape[row->last], 0, 1, 0, 1};
    return window;
}

static void add_loops(struct dot *dot, int n_loops, const struct terms *loop, int64_t a, int64_t b)
{
    if (n_loops == 1)
        dot_add(dot, (struct terms){loop->count, a, loop->a_step, b, loop->b_step});
    for (int64_t i = 0; n_loops > 1 && i < loop->count && spend(dot->call, 1); i++)
        add_loops(dot, n_loops - 1, loop + 1, a + i * loop->a_step, b + i * loop->b_step);
}

static uint64_t taps_per_element(const struct node *node)
{
    return shape_count(node->in[0]->rank - 1 - is_depthwise(node), kernel_shape(node));
}

static bool run_convolution(const struct op_call *call)
{
    const struct node *node = call->node;
    const struct dot empty = dot_of(call);
    int64_t filter_size = is_depthwise(node) ? 1 : (int64_t)taps_per_element(node);
    int64_t multiplier = weights_of(node)->shape[3],
            bias_step = node->in[bias_operand(node)]->shape[0] > 1;
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        struct window window = window_at(node, &row);
        for (size_t i = 0; i < row.count; i++) {
            int64_t channel = row.index[row.last] + (int64_t)i;
            struct dot dot = empty;
            add_loops(&dot, window.n_loops, window.loops,
                      window.a + (is_depthwise(node) ? channel / multiplier : 0),
                      window.b + channel * filter_size);
            if (!dot_store(call, &dot, channel * bias_step, row.at + i))
                return false;
        }
    }
    return true;
}

/* A transposed convolution meets only one tap in each stride. */
static uint64_t transposed_macs(const struct node *node)
{
    int64_t strides = (int64_t)node->attr.stride[0] * node->attr.stride[1];
    return (uint64_t)divide_up((int64_t)taps_per_element(node), strides);
}

static uint64_t transposed_terms(const struct node *node)
{
    const int64_t *kernel = kernel_shape(node);
    return (uint64_t)(divide_up(kernel[0], node->attr.stride[0]) *
                      divide_up(kernel[1], node->attr.stride[1]) * kernel[2]);
}

/* Matrix products */

/* An operand with 1s in front up to `rank`. */
static struct value widened(const struct value *value, int rank)
{
    struct value wide = *value;
    wide.rank = rank;
    for (int axis = 0, from = value->rank - rank; axis < rank; axis++, from++)
        wide.shape[axis] = from < 0 ? 1 : value->shape[from];
    return wide;
}

static bool rule_matmul(struct check *check)
{
    const struct node *node = check->node;
    const struct value *left = node->in[0], *right = weights_of(node);
    bool transposed = node->op != OP_MATMUL;
    if (transposed || node->attr.allow_broadcast)
        ERROR_IF(check, left->rank < 2 || right->rank < 2,
                 "the shapes %s and %s must have rank 2 or more", SHAPE_OF(left), SHAPE_OF(right));
    else
        ERROR_IF(check,
                 left->rank != 3 || right->rank != 3 ||
                     dims_differ(left->shape[0], right->shape[0]),
                 "the shapes %s and %s must have rank 3 and the same batch", SHAPE_OF(left),
                 SHAPE_OF(right));
    int rank = max_int(left->rank, right->rank);
    struct value result = widened(left, rank), b = widened(right, rank);
    ERROR_IF(check, dims_differ(result.shape[rank - 1], b.shape[rank - 2 + transposed]),
             "the shapes %s and %s differ in the dimension that is summed", SHAPE_OF(left),
             SHAPE_OF(right));
    result.shape[rank - 1] = b.shape[rank - 1 - transposed];
    return check_broadcast(check, &b, rank - 2, result.shape) &&
           check_result(check, rank, result.shape);
}

static bool rule_scaled_matmul(struct check *check)
{
    struct value *const *in = check->node->in;
    ERROR_IF(check, in[2]->shape[0] != 1 && dims_differ(in[0]->shape[0], in[2]->shape[0]),
             "the batch of %s must be 1 or that of %s", SHAPE_OF(in[2]), SHAPE_OF(in[0]));
    return check_scaled(check, in[0], in[1]) && check_scaled(check, in[2], in[3]) &&
           rule_matmul(check);
}

static uint64_t matmul_macs(const struct node *node)
{
    return (uint64_t)node->in[0]->shape[node->in[0]->rank - 1];
}

static bool run_matmul(const struct op_call *call)
{
    const struct node *node = call->node;
    const struct dot empty = dot_of(call);
    int rank = node->out[0]->rank, transposed = node->op != OP_MATMUL;
    struct value left = widened(node->in[0], rank), right = widened(weights_of(node), rank);
    struct strides a = strides_of(rank, left.shape), b = strides_of(rank, right.shape);
    int64_t b_step = b.along[rank - 2 + transposed], column = b.along[rank - 1 - transposed];
    a.along[rank - 1] = b.along[rank - 2] = 0;
    b.along[rank - 1] = column;
    for (struct rows row = rows_of(call); row.count; rows_next(&row)) {
        struct terms terms = {left.shape[rank - 1], rows_offset(&row, &a), 1, rows_offset(&row, &b),
                              b_step};
        for (size_t i = 0; i < row.count; i++, terms.b += column) {
            struct dot dot = empty;
            dot_add(&dot, terms);
            if (!dot_store(call, &dot, NO_BIAS, row.at + i))
                return false;
        }
    }
    return true;
}

enum { NARROW = FP8S | F16 | BF16 };

// clang-format off
#define CONVOLUTIONS_1_0                                                                           \
    {{I8, I8 | I4, I32, I32}, PRO_INT}, {{I16, I8, I48, I48}, PRO_INT},                            \
    {{E4M3, E4M3, F16, F16}, 0}, {{E5M2, E5M2, F16, F16}, 0}, {{F16, F16, F16, F16 | F32}, 0},     \
    {{BF16, BF16, BF16, F32}, 0}, {{F32, F32, F32, F32}, 0}
// clang-format on

static const struct signature convolutions[] = {
    CONVOLUTIONS_1_0,
    {{NARROW, NARROW, F16, BF16 | F32}, DRAFT},
    {{NARROW | F32, NARROW | F32, F32, F32}, DRAFT},
    {{0}, 0},
};

op_family dot_ops = {
    ROW(CONV2D, "a4 b4 c1 az bz", "c", convolutions, rule_convolution, run_convolution,
        .macs_each = taps_per_element, .packed_operand = 1),
    ROW(CONV3D, "a5 b5 c1 az bz", "c", convolutions, rule_convolution, run_convolution,
        .macs_each = taps_per_element),
    ROW(DEPTHWISE_CONV2D, "a4 b4 c1 az bz", "c",
        SIGNATURES(CONVOLUTIONS_1_0, {{E4M3, E4M3, F32, F32}, DRAFT},
                   {{E5M2, E5M2, F32, F32}, DRAFT}, {{F16, F16, F32, F32}, OLD},
                   {{BF16, BF16, F32, F32}, OLD}),
        rule_convolution, run_convolution, .macs_each = taps_per_element),
    ROW(TRANSPOSE_CONV2D, "a4 b4 c1 az bz", "c", convolutions, rule_convolution, run_convolution,
        .macs_each = transposed_macs, .terms_each = transposed_terms),
    ROW(MATMUL, "a* b* az bz", "c",
        SIGNATURES({{I8, I8, I32}, PRO_INT}, {{I16, I16, I48}, PRO_INT}, {{E4M3, E4M3, F16}, 0},
                   {{E5M2, E5M2, F16}, 0}, {{F16, F16, F16 | F32}, 0}, {{BF16, BF16, F32}, 0},
                   {{F32, F32, F32}, 0}, {{FP8S, FP8S, F16 | F32}, DRAFT}),
        rule_matmul, run_matmul, .macs_each = matmul_macs),
    ROW(MATMUL_T, "a* b* az bz", "c",
        SIGNATURES({{I8, I8, I32}, PRO_INT}, {{I16, I16, I48}, PRO_INT}, {{F16, F16, F16}, 0},
                   {{FP8S | BF16, NARROW, BF16}, 0}, {{F16, FP8S | BF16, BF16}, 0},
                   {{NARROW | F32, NARROW | F32, F32}, 0}),
        rule_matmul, run_matmul, .macs_each = matmul_macs, .needs = DRAFT),
    ROW(CONV2D_BLOCK_SCALED, "a4 b4 a4 b4 c1 s1 s1 s1", "c",
        SIGNATURES({{MX_DATA & ~MXI8, UE8M0, F32}, 0}), rule_scaled_convolution, run_convolution,
        .macs_each = taps_per_element, .packed_operand = 2, .needs = EXT_MXFP | DRAFT),
    ROW(MATMUL_T_BLOCK_SCALED, "a3 b3 a3 b3", "c", SIGNATURES({{MX_DATA, UE8M0, F32}, 0}),
        rule_scaled_matmul, run_matmul, .macs_each = matmul_macs, .packed_operand = 2,
        .needs = EXT_MXFP | DRAFT),
};
