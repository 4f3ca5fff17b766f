/* TOSA 0.30 to 0.80. */
#include "base/arith.h"
#include "import/flatbuffer/schema.h"

static const struct type_row types[] = {
    {"UNKNOWN", -1},       {"BOOL", TOSA_BOOL},     {"UINT8", TOSA_UINT8}, {"INT4", TOSA_INT4},
    {"INT8", TOSA_INT8},   {"INT16", TOSA_INT16},   {"INT32", TOSA_INT32}, {"INT48", TOSA_INT48},
    {"FP32", TOSA_FP32},   {"UINT16", TOSA_UINT16}, {"FP16", TOSA_FP16},   {"BF16", TOSA_BF16},
    {"SHAPE", TOSA_SHAPE},
};

/* Operators share the types of their attribute tables. A convolution's accum_dtype of 0.50 is
 * where 0.80 has local_bound, so a binary sets that flag, which only tightens the error bound. */
// clang-format off
#define ATTRIBUTE_TYPES(X) \
    X(NONE) X(POOL) X(CONV) X(TRANSPOSE_CONV) X(PAD) X(AXIS) X(RESHAPE) X(SLICE) X(TILE) X(RESIZE) \
    X(CLAMP) X(RESCALE) X(MUL) X(ARITHMETIC_RIGHT_SHIFT) X(COND_IF) X(WHILE_LOOP) X(TRANSPOSE) \
    X(TABLE) X(MATMUL) X(FULLY_CONNECTED) X(NEGATE) X(CUSTOM) X(FFT) X(RFFT)
// clang-format on

#define POOL_FIELDS "pad kernel stride input_zp output_zp accum_dtype"
#define CONV_FIELDS "pad stride dilation input_zp weight_zp accum_dtype|local_bound"
#define TRANSPOSE_CONV_FIELDS                                                                      \
    "out_pad stride output_shape input_zp weight_zp accum_dtype|local_bound"
#define PAD_FIELDS "padding pad_const_int pad_const_fp"
#define AXIS_FIELDS "axis"
#define RESHAPE_FIELDS "new_shape"
#define SLICE_FIELDS "start size"
#define TILE_FIELDS "multiples"
#define RESIZE_FIELDS "scale offset border mode"
#define CLAMP_FIELDS "min_int max_int min_fp max_fp"
#define RESCALE_FIELDS                                                                             \
    "input_zp output_zp multiplier shift scale32 double_round per_channel input_unsigned "         \
    "output_unsigned"
#define MUL_FIELDS "shift"
#define ARITHMETIC_RIGHT_SHIFT_FIELDS "round"
#define COND_IF_FIELDS "then_branch else_branch"
#define WHILE_LOOP_FIELDS "cond_branch body_branch"
#define TRANSPOSE_FIELDS "perms"
#define TABLE_FIELDS "table"
#define MATMUL_FIELDS "a_zp b_zp accum_dtype"
#define FULLY_CONNECTED_FIELDS "input_zp weight_zp accum_dtype"
#define NEGATE_FIELDS "input1_zp output_zp"
#define FFT_FIELDS "inverse local_bound"
#define RFFT_FIELDS "local_bound"

#define NUMBER(NAME) NAME##_TYPE,
#define TEXT(NAME) #NAME,
enum { ATTRIBUTE_TYPES(NUMBER) };
static const char *const attribute_types[] = {ATTRIBUTE_TYPES(TEXT)};

// clang-format off
#define TYPED(NAME, TYPE) \
    {.name = #NAME, .op = OP_##NAME, .fields = TYPE##_FIELDS, .attribute = TYPE##_TYPE}
// clang-format on

static const struct operator_row operators[] = {
    OTHER(UNKNOWN, OP_UNSUPPORTED),
    TYPED(ARGMAX, AXIS),
    TYPED(AVG_POOL2D, POOL),
    TYPED(CONV2D, CONV),
    TYPED(CONV3D, CONV),
    TYPED(DEPTHWISE_CONV2D, CONV),
    TYPED(FULLY_CONNECTED, FULLY_CONNECTED),
    TYPED(MATMUL, MATMUL),
    TYPED(MAX_POOL2D, POOL),
    TYPED(TRANSPOSE_CONV2D, TRANSPOSE_CONV),
    TYPED(CLAMP, CLAMP),
    OTHER(RESERVED, OP_UNSUPPORTED),
    PLAIN(SIGMOID),
    PLAIN(TANH),
    PLAIN(ADD),
    TYPED(ARITHMETIC_RIGHT_SHIFT, ARITHMETIC_RIGHT_SHIFT),
    PLAIN(BITWISE_AND),
    PLAIN(BITWISE_OR),
    PLAIN(BITWISE_XOR),
    PLAIN(INTDIV),
    PLAIN(LOGICAL_AND),
    PLAIN(LOGICAL_LEFT_SHIFT),
    PLAIN(LOGICAL_RIGHT_SHIFT),
    PLAIN(LOGICAL_OR),
    PLAIN(LOGICAL_XOR),
    PLAIN(MAXIMUM),
    PLAIN(MINIMUM),
    TYPED(MUL, MUL),
    PLAIN(POW),
    PLAIN(SUB),
    TYPED(TABLE, TABLE),
    PLAIN(ABS),
    PLAIN(BITWISE_NOT),
    PLAIN(CEIL),
    PLAIN(CLZ),
    PLAIN(EXP),
    PLAIN(FLOOR),
    PLAIN(LOG),
    PLAIN(LOGICAL_NOT),
    TYPED(NEGATE, NEGATE),
    PLAIN(RECIPROCAL),
    PLAIN(RSQRT),
    PLAIN(SELECT),
    PLAIN(EQUAL),
    PLAIN(GREATER),
    PLAIN(GREATER_EQUAL),
    TYPED(REDUCE_ANY, AXIS),
    TYPED(REDUCE_ALL, AXIS),
    TYPED(REDUCE_MAX, AXIS),
    TYPED(REDUCE_MIN, AXIS),
    TYPED(REDUCE_PRODUCT, AXIS),
    TYPED(REDUCE_SUM, AXIS),
    TYPED(CONCAT, AXIS),
    TYPED(PAD, PAD),
    TYPED(RESHAPE, RESHAPE),
    TYPED(REVERSE, AXIS),
    TYPED(SLICE, SLICE),
    TYPED(TILE, TILE),
    TYPED(TRANSPOSE, TRANSPOSE),
    PLAIN(GATHER),
    PLAIN(SCATTER),
    TYPED(RESIZE, RESIZE),
    PLAIN(CAST),
    TYPED(RESCALE, RESCALE),
    OTHER(CONST, OP_CONSTANT),
    PLAIN(IDENTITY),
    OTHER(CUSTOM, OP_UNSUPPORTED),
    TYPED(COND_IF, COND_IF),
    TYPED(WHILE_LOOP, WHILE_LOOP),
    TYPED(FFT2D, FFT),
    TYPED(RFFT2D, RFFT),
    PLAIN(ERF),
    TYPED(DIM, AXIS),
};

const struct schema schema_0 = {
    .types = types,
    .n_types = COUNT_OF(types),
    .operators = operators,
    .n_operators = COUNT_OF(operators),
    .attribute_types = attribute_types,
    .n_attribute_types = COUNT_OF(attribute_types),
    .tensor_fields = "name shape type data variable is_unranked variable_name",
    .operator_fields = "op attribute_type attribute inputs outputs",
    .block_fields = "name operators tensors inputs outputs",
};
