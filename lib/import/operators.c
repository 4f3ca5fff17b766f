#include "import/operators.h"

#include "base/arith.h"
#include "tensor/text.h"

#define FIELD(member)                                                                              \
    .offset = offsetof(struct attributes, member), .size = sizeof((struct attributes){0}.member)
#define CHOICES(list) .count = COUNT_OF(list), .choices = (list)

/* In the order of their numbers. */
static const struct enumerator nan_modes[] = {{"PROPAGATE", false}, {"IGNORE", true}},
                               resize_modes[] = {{"NEAREST_NEIGHBOR", false}, {"BILINEAR", true}},
                               roundings[] = {{"SINGLE_ROUND", SINGLE_ROUND},
                                              {"INEXACT_ROUND", INEXACT_ROUND},
                                              {"DOUBLE_ROUND", DOUBLE_ROUND}},
                               block_sizes[] = {{"BLOCK_SIZE_1", 1}, {"BLOCK_SIZE_32", MX_BLOCK}},
                               accumulators[] = {{"i32", TOSA_INT32}, {"f16", TOSA_FP16},
                                                 {"f32", TOSA_FP32},  {"i48", TOSA_INT48},
                                                 {"bf16", TOSA_BF16}, {"i64", TOSA_INT64}};

// clang-format off
static const struct attribute
    axis            = {"axis",            NUMBER_LIST, FIELD(axis),     .count = 1},
    kernel          = {"kernel",          NUMBER_LIST, FIELD(kernel),   .count = 2},
    stride          = {"stride",          NUMBER_LIST, FIELD(stride),   .count = 2},
    stride_3d       = {"stride",          NUMBER_LIST, FIELD(stride),   .count = 3},
    dilation        = {"dilation",        NUMBER_LIST, FIELD(dilation), .count = 2},
    dilation_3d     = {"dilation",        NUMBER_LIST, FIELD(dilation), .count = 3},
    pad             = {"pad",             NUMBER_LIST, FIELD(pad),      .count = 4},
    pad_3d          = {"pad",             NUMBER_LIST, FIELD(pad),      .count = 6},
    out_pad         = {"out_pad",         NUMBER_LIST, FIELD(pad),      .count = 4},
    perms           = {"perms",           NUMBER_LIST, FIELD(perms)},
    min_val         = {"min_val",         BOUND,       FIELD(min)},
    max_val         = {"max_val",         BOUND,       FIELD(max)},
    acc_type        = {"acc_type",        CHOICE,      FIELD(acc_type),   CHOICES(accumulators)},
    mode            = {"mode",            CHOICE,      FIELD(bilinear),   CHOICES(resize_modes)},
    rounding_mode   = {"rounding_mode",   CHOICE,      FIELD(rounding),   CHOICES(roundings)},
    nan_mode        = {"nan_mode",        CHOICE, true, FIELD(ignore_nan), CHOICES(nan_modes)},
    block_size      = {"block_size",      CHOICE,      FIELD(block_size), CHOICES(block_sizes)},
    inverse         = {"inverse",         FLAG,        FIELD(inverse)},
    round_shift     = {"round",           FLAG,        FIELD(round)},
    scale32         = {"scale32",         FLAG,        FIELD(scale32)},
    per_channel     = {"per_channel",     FLAG,        FIELD(per_channel)},
    input_unsigned  = {"input_unsigned",  FLAG,        FIELD(input_unsigned)},
    output_unsigned = {"output_unsigned", FLAG,        FIELD(output_unsigned)},
    cast_unsigned   = {"input_unsigned",  FLAG, true,  FIELD(input_unsigned)},
    local_bound     = {"local_bound",     FLAG, true,  FIELD(local_bound)},
    allow_broadcast = {"allow_broadcast", FLAG, true,  FIELD(allow_broadcast)};

#define FORM(NAME, ...) {OP_##NAME, {__VA_ARGS__}}
#define BARE(NAME) {OP_##NAME, {NULL}}

/* TOSA 1.0, in the order of their numbers. */
static const struct operator_form numbered[] = {
    FORM(ARGMAX, &axis, &nan_mode),
    FORM(AVG_POOL2D, &kernel, &stride, &pad, &acc_type),
    FORM(CONV2D, &pad, &stride, &dilation, &acc_type, &local_bound),
    FORM(CONV3D, &pad_3d, &stride_3d, &dilation_3d, &acc_type, &local_bound),
    FORM(DEPTHWISE_CONV2D, &pad, &stride, &dilation, &acc_type, &local_bound),
    FORM(FFT2D, &inverse, &local_bound),
    BARE(MATMUL),
    FORM(MAX_POOL2D, &kernel, &stride, &pad, &nan_mode),
    FORM(RFFT2D, &local_bound),
    FORM(TRANSPOSE_CONV2D, &out_pad, &stride, &acc_type, &local_bound),
    FORM(CLAMP, &min_val, &max_val, &nan_mode),
    BARE(ERF), BARE(SIGMOID), BARE(TANH), BARE(ADD),
    FORM(ARITHMETIC_RIGHT_SHIFT, &round_shift),
    BARE(BITWISE_AND), BARE(BITWISE_OR), BARE(BITWISE_XOR), BARE(INTDIV), BARE(LOGICAL_AND),
    BARE(LOGICAL_LEFT_SHIFT), BARE(LOGICAL_RIGHT_SHIFT), BARE(LOGICAL_OR), BARE(LOGICAL_XOR),
    FORM(MAXIMUM, &nan_mode),
    FORM(MINIMUM, &nan_mode),
    BARE(MUL), BARE(POW), BARE(SUB), BARE(TABLE), BARE(ABS), BARE(BITWISE_NOT), BARE(CEIL),
    BARE(CLZ), BARE(COS), BARE(EXP), BARE(FLOOR), BARE(LOG), BARE(LOGICAL_NOT), BARE(NEGATE),
    BARE(RECIPROCAL), BARE(RSQRT), BARE(SIN), BARE(SELECT), BARE(EQUAL), BARE(GREATER),
    BARE(GREATER_EQUAL),
    FORM(REDUCE_ALL, &axis),
    FORM(REDUCE_ANY, &axis),
    FORM(REDUCE_MAX, &axis, &nan_mode),
    FORM(REDUCE_MIN, &axis, &nan_mode),
    FORM(REDUCE_PRODUCT, &axis),
    FORM(REDUCE_SUM, &axis),
    FORM(CONCAT, &axis),
    BARE(PAD), BARE(RESHAPE),
    FORM(REVERSE, &axis),
    BARE(SLICE), BARE(TILE),
    FORM(TRANSPOSE, &perms),
    BARE(GATHER), BARE(SCATTER),
    FORM(RESIZE, &mode),
    BARE(CAST),
    FORM(RESCALE, &scale32, &rounding_mode, &per_channel, &input_unsigned, &output_unsigned),
};

/* Those without a number, and those to which TOSA 1.1 adds an attribute. */
static const struct operator_form named[] = {
    BARE(IDENTITY), BARE(COND_IF), BARE(WHILE_LOOP), BARE(VARIABLE_WRITE), BARE(VARIABLE_READ),
    FORM(CAST, &cast_unsigned),
    FORM(DIM, &axis),
    BARE(CONCAT_SHAPE), BARE(ADD_SHAPE), BARE(SUB_SHAPE), BARE(MUL_SHAPE), BARE(SLICE_SHAPE),
    BARE(EXP2_SHAPE), BARE(LOG2_CEIL_SHAPE), BARE(LOG2_FLOOR_SHAPE), BARE(MAX_SHAPE),
    BARE(MIN_SHAPE), BARE(MOD_SHAPE), BARE(DIV_CEIL_SHAPE), BARE(DIV_FLOOR_SHAPE),
    FORM(ASSERT_EQUAL_SHAPE, &allow_broadcast),
    FORM(MAX_POOL2D_ADAPTIVE, &nan_mode),
    FORM(AVG_POOL2D_ADAPTIVE, &acc_type),
    BARE(ROW_GATHER), BARE(MATMUL_T),
    FORM(ARGMIN, &axis, &nan_mode),
    FORM(CAST_FROM_BLOCK_SCALED, &block_size),
    FORM(CAST_TO_BLOCK_SCALED, &block_size),
    FORM(CONV2D_BLOCK_SCALED, &block_size),
    FORM(MATMUL_T_BLOCK_SCALED, &block_size),
    FORM(RESHAPE_BLOCK_SCALED, &block_size),
    FORM(ROW_GATHER_BLOCK_SCALED, &block_size),
};
// clang-format on

const struct operator_form *operator_by_number(size_t number)
{
    return number < COUNT_OF(numbered) ? &numbered[number] : NULL;
}

static const struct operator_form *find_form(const struct operator_form forms[], size_t count,
                                             const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_same_word(op_name(forms[i].op), name))
            return &forms[i];
    return NULL;
}

const struct operator_form *operator_by_name(const char *name)
{
    const struct operator_form *form = find_form(named, COUNT_OF(named), name);
    return form ? form : find_form(numbered, COUNT_OF(numbered), name);
}

static void *field_of(struct node *node, const struct attribute *attribute)
{
    return (char *)&node->attr + attribute->offset;
}

static bool set_numbers(struct graph_builder *b, struct node *node,
                        const struct attribute *attribute, const struct literal *literal)
{
    if (!attribute->count && literal->count > TOSA_MAX_RANK)
        return EMIT_REFUSE(b, node, TOSA_INVALID,
                           "%s has %zu numbers, more than the input has axes", attribute->name,
                           literal->count);
    if (attribute->count && literal->count != attribute->count)
        return EMIT_REFUSE(b, node, TOSA_INVALID, "%s must have %zu numbers, not %zu",
                           attribute->name, attribute->count, literal->count);
    int32_t *numbers = field_of(node, attribute);
    for (size_t i = 0; i < literal->count; i++) {
        numbers[i] = (int32_t)literal->numbers[i];
        if (numbers[i] != literal->numbers[i])
            return EMIT_REFUSE(b, node, TOSA_INVALID, "%s holds %lld, which overflows 32 bits",
                               attribute->name, (long long)literal->numbers[i]);
    }
    if (!attribute->count)
        node->attr.n_perms = (int32_t)literal->count;
    return true;
}

static bool set_choice(struct graph_builder *b, struct node *node,
                       const struct attribute *attribute, const struct literal *literal)
{
    for (size_t i = 0; i < attribute->count; i++) {
        const struct enumerator *choice = &attribute->choices[i];
        if (literal->word ? strcmp(literal->word, choice->word) == 0
                          : literal->count == 1 && literal->numbers[0] == (int64_t)i + 1) {
            store_int(attribute->size == 1 ? TOSA_BOOL : TOSA_INT32, field_of(node, attribute), 0,
                      choice->value);
            return true;
        }
    }
    return EMIT_REFUSE(b, node, TOSA_INVALID, "its %s, %s, is unknown", attribute->name,
                       literal->word ? literal->word
                                     : emit_text(b, "number %lld", (long long)literal->numbers[0]));
}

static bool set_bound(struct graph_builder *b, struct node *node, const struct attribute *attribute,
                      const struct literal *literal)
{
    tosa_dtype dtype = node->n_in ? node->in[0]->dtype : TOSA_FP32;
    union scalar *bound = field_of(node, attribute);
    int64_t number = literal->numbers[0];
    if (literal->count != 1 || literal->is_real != dtype_is_float(dtype) ||
        (!literal->is_real && number != clamp_int(number, dtype_min(dtype), dtype_max(dtype))))
        return EMIT_REFUSE(b, node, TOSA_INVALID, "%s must be a number of the type %s",
                           attribute->name, tosa_dtype_name(dtype));
    union {
        float wide;
        uint16_t half;
        uint8_t byte;
    } rounded;
    if (literal->is_real) {
        store_float(dtype, &rounded, 0, literal->real);
        bound->f = load_float(dtype, &rounded, 0);
    } else {
        bound->i = number;
    }
    return true;
}

bool set_attribute(struct graph_builder *b, struct node *node, const struct attribute *attribute,
                   const struct literal *literal)
{
    if (attribute->kind == BOUND)
        return set_bound(b, node, attribute, literal);
    if (attribute->kind == CHOICE)
        return set_choice(b, node, attribute, literal);
    if (literal->word || literal->is_real ||
        (attribute->kind == FLAG && (literal->count != 1 || (uint64_t)literal->numbers[0] > 1)))
        return EMIT_REFUSE(b, node, TOSA_INVALID, "%s must be %s", attribute->name,
                           attribute->kind == FLAG ? "true or false" : "made of whole numbers");
    if (attribute->kind == NUMBER_LIST)
        return set_numbers(b, node, attribute, literal);
    *(bool *)field_of(node, attribute) = literal->numbers[0];
    return true;
}
