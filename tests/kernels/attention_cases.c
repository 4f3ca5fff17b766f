/* Products with a matrix that comes with the run, in each way that a cache may lie. */
#include "kernels/cases.h"

static struct value *build_concat(struct builder *b, struct value *first, struct value *second,
                                  int axis)
{
    struct shape shape = shape_of(first);
    shape.dims[axis] += second->shape[axis];
    struct value *out = BUILD(b, OP_CONCAT, first->dtype, shape, first, second);
    out->producer->attr.axis = axis;
    return out;
}

/* [heads, tokens, width], perhaps kept token by token, and perhaps with new tokens behind it. */
static struct value *build_cache(struct builder *b, tosa_dtype dtype, int64_t heads, int64_t tokens,
                                 int64_t width)
{
    bool by_token = !b->typical && pick(b, 0, 1);
    int64_t added = tokens > 1 ? pick_size(b, 0, min_int(tokens - 1, 3), 1) : 0;
    struct value *parts[2];
    for (int i = 0; i < (added ? 2 : 1); i++) {
        int64_t count = i ? added : tokens - added;
        parts[i] = build_input(
            b, dtype, by_token ? SHAPE(1, count, heads, width) : SHAPE(1, heads, count, width));
    }
    struct value *cache = added ? build_concat(b, parts[0], parts[1], by_token ? 1 : 2) : parts[0];
    if (by_token)
        cache = build_transpose(b, cache, (int32_t[]){0, 2, 1, 3});
    return build_reshape(b, cache, SHAPE(heads, tokens, width));
}

static struct value *build_skinny(struct builder *b, tosa_dtype dtype, bool scores)
{
    int64_t heads = pick_size(b, 1, 3, 3), rows = pick_size(b, 1, 8, 3);
    int64_t tokens = pick_size(b, 1, PICK_FROM(b, 20, 600), 2048);
    int64_t width = pick(b, 0, 1) ? pick_size(b, 1, 70, 64) : 32 * pick_size(b, 1, 3, 2);
    struct value *matrix = build_cache(b, dtype, heads, tokens, width), *zeros[2];
    if (scores)
        matrix = build_transpose(b, matrix, (int32_t[]){0, 2, 1});
    for (int i = 0; i < 2; i++)
        zeros[i] = build_scalar(b, dtype, 1,
                                dtype == TOSA_INT8 ? (double)PICK_FROM(b, 0, -128, 127, 5) : 0);
    tosa_dtype sum = dtype == TOSA_INT8 ? TOSA_INT32 : dtype == TOSA_FP16 ? dtype : TOSA_FP32;
    return BUILD(b, OP_MATMUL, sum, SHAPE(heads, rows, matrix->shape[2]),
                 build_input(b, dtype, SHAPE(heads, rows, matrix->shape[1])), matrix, zeros[0],
                 zeros[1]);
}

#define SKINNY_CASES(name, dtype)                                                                  \
    static struct value *score_##name(struct builder *b)                                           \
    {                                                                                              \
        return build_skinny(b, dtype, true);                                                       \
    }                                                                                              \
    static struct value *mix_##name(struct builder *b)                                             \
    {                                                                                              \
        return build_skinny(b, dtype, false);                                                      \
    }

SKINNY_CASES(i8, TOSA_INT8)
SKINNY_CASES(f16, TOSA_FP16)
SKINNY_CASES(bf16, TOSA_BF16)
SKINNY_CASES(f32, TOSA_FP32)

static struct value *build_product(struct builder *b, struct value *left, struct value *right)
{
    bool integer = left->dtype == TOSA_INT8;
    struct value *zeros[2];
    for (int i = 0; i < 2; i++)
        zeros[i] = build_scalar(b, left->dtype, 1, integer ? (double)pick(b, -128, 127) : 0);
    return BUILD(b, OP_MATMUL, integer ? TOSA_INT32 : TOSA_FP32,
                 SHAPE(left->shape[0], left->shape[1], right->shape[2]), left, right, zeros[0],
                 zeros[1]);
}

/* Scores, a mask in any of its shapes, a stand-in for softmax that reads whole rows, and values. */
static struct value *build_attention(struct builder *b, tosa_dtype dtype)
{
    int64_t heads = 6, rows = b->typical ? 512 : PICK_FROM(b, 128, 130, 512);
    int64_t tokens = pick_size(b, 1, 20, 470) + 22000 / rows, width = pick_size(b, 1, 5, 64);
    struct value *x = build_product(b, build_input(b, dtype, SHAPE(heads, rows, width)),
                                    build_input(b, dtype, SHAPE(heads, width, tokens)));
    x = build_reshape(b, x, SHAPE(2, heads / 2, rows, tokens));
    struct shape mask = shape_of(x);
    for (int axis = 0; axis < mask.rank; axis++)
        mask.dims[axis] = pick(b, 0, 1) ? 1 : mask.dims[axis];
    x = build_binary(b, OP_ADD, x, build_input_in(b, x->dtype, mask, -4, 4));
    x = build_binary(b, OP_SUB, x, build_reduce(b, OP_REDUCE_MAX, x, 3));
    if (dtype == TOSA_INT8) {
        x = build_table(
            b, build_rescale(b, x, dtype, (struct rescaling){1.0 / 1024, .output_zp = 127}));
    } else {
        x = build_unary(b, OP_EXP, x);
        x = build_mul(b, x, build_unary(b, OP_RECIPROCAL, build_reduce(b, OP_REDUCE_SUM, x, 3)), 0);
    }
    return build_product(b, build_reshape(b, x, SHAPE(heads, rows, tokens)),
                         build_input(b, dtype, SHAPE(heads, tokens, width)));
}

static struct value *attention_i8(struct builder *b)
{
    return build_attention(b, TOSA_INT8);
}

static struct value *attention_f32(struct builder *b)
{
    return build_attention(b, TOSA_FP32);
}

const struct kernel_case attention_cases[] = {
    {"attention_i8", "attention", attention_i8},
    {"attention_f32", "attention", attention_f32, {1e-4, 1e-4}},
    {"skinny_score_i8", "skinny", score_i8},
    {"skinny_mix_i8", "skinny", mix_i8},
    {"skinny_score_f16", "skinny", score_f16, {1e-3, 1e-3}},
    {"skinny_mix_f16", "skinny", mix_f16, {1e-3, 1e-3}},
    {"skinny_score_bf16", "skinny", score_bf16, {1e-4, 1e-4}},
    {"skinny_mix_bf16", "skinny", mix_bf16, {1e-4, 1e-4}},
    {"skinny_score_f32", "skinny", score_f32, {1e-4, 1e-4}},
    {"skinny_mix_f32", "skinny", mix_f32, {1e-4, 1e-4}},
    {0},
};
