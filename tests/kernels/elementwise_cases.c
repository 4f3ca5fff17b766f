#include "kernels/cases.h"

static struct value *byte_table(struct builder *b)
{
    return build_table(b, build_input(b, TOSA_INT8, SHAPE(pick_size(b, 1, 3000, 100000))));
}

static struct value *byte_sum(struct builder *b)
{
    struct shape shape = SHAPE(pick_size(b, 1, 30000, 100000));
    enum rounding rounding = PICK_FROM(b, SINGLE_ROUND, DOUBLE_ROUND);
    struct value *terms[2];
    for (int i = 0; i < 2; i++) {
        struct rescaling up = {1 << (19 + i), pick(b, -128, 127), .rounding = rounding};
        terms[i] = build_rescale(b, build_input(b, TOSA_INT8, shape), TOSA_INT32, up);
    }
    struct rescaling ratio = {0.4 / (double)pick(b, 1, 4), .rounding = rounding};
    terms[1] = build_rescale(b, terms[1], TOSA_INT32, ratio);
    struct value *sum = build_binary(b, PICK_FROM(b, OP_ADD, OP_SUB), terms[0], terms[1]);
    struct rescaling down = {1.1e-6 * (double)pick(b, 1, 3), 0, pick(b, -128, 127),
                             .rounding = rounding};
    sum = build_rescale(b, sum, TOSA_INT8, down);
    return pick(b, 0, 1) ? sum : build_clamp(b, sum, pick(b, -128, 0), pick(b, 0, 127));
}

const struct kernel_case elementwise_cases[] = {
    {"byte_table", "table_i8", .build = byte_table},
    {"byte_sum", "sum_i8", .build = byte_sum},
    {0},
};
