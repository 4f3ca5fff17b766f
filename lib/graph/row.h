/* An operator is one row, in the file of its family under ops/. */
#pragma once

#include "graph/op.h"

/* Sets of element types. */
enum {
    I1 = 1 << TOSA_BOOL,
    I4 = 1 << TOSA_INT4,
    I8 = 1 << TOSA_INT8,
    I16 = 1 << TOSA_INT16,
    I32 = 1 << TOSA_INT32,
    I48 = 1 << TOSA_INT48,
    I64 = 1 << TOSA_INT64,
    E4M3 = 1 << TOSA_FP8E4M3,
    E5M2 = 1 << TOSA_FP8E5M2,
    F16 = 1 << TOSA_FP16,
    BF16 = 1 << TOSA_BF16,
    F32 = 1 << TOSA_FP32,
    E2M3 = 1 << TOSA_FP6E2M3,
    E3M2 = 1 << TOSA_FP6E3M2,
    E2M1 = 1 << TOSA_FP4E2M1,
    UE8M0 = 1 << TOSA_FP8UE8M0,
    MXI8 = 1 << TOSA_MXINT8,

    INTS = I8 | I16 | I32,
    FP8S = E4M3 | E5M2,
    FLOATS = F16 | BF16 | F32,
    MX_DATA = FP8S | E2M3 | E3M2 | E2M1 | MXI8,
    MX_ONLY = (MX_DATA | UE8M0) & ~FP8S,
};

/* What a graph asks of an implementation. */
enum need {
    PRO_INT = 1 << 0,
    PRO_FP = 1 << 1,
    EXT_INT16 = 1 << 2,
    EXT_INT4 = 1 << 3,
    EXT_BF16 = 1 << 4,
    EXT_FP8E4M3 = 1 << 5,
    EXT_FP8E5M2 = 1 << 6,
    EXT_FFT = 1 << 7,
    EXT_VARIABLE = 1 << 8,
    EXT_CONTROLFLOW = 1 << 9,
    EXT_DYNAMIC = 1 << 10,
    EXT_DOUBLEROUND = 1 << 11,
    EXT_INEXACTROUND = 1 << 12,
    EXT_INT64 = 1 << 13,
    EXT_SHAPE = 1 << 14,
    EXT_ARGMIN = 1 << 15,
    EXT_MXFP = 1 << 16,
    PAST_8K = 1 << 17,
    DRAFT = 1 << 18, /* new in TOSA 1.1 */
    OLD = 1 << 19,   /* only in TOSA 0.x, but taken from any graph */
};

enum { TYPE_VARIABLES = 4 };

/* Each type variable, a to d, may be any type of its set. Where no operand is of type d, that is
 * the `acc_type`. A list ends with an empty signature. */
struct signature {
    unsigned sets[TYPE_VARIABLES];
    unsigned needs; /* for integers; a float type brings its own profile and extension */
};
#define SIGNATURES(...) ((const struct signature[]){__VA_ARGS__, {{0}, 0}})

struct check;
struct operation;
typedef int64_t int_function(struct operation *operation, int64_t a, int64_t b);
typedef double float_function(struct operation *operation, double a, double b);

struct op_row {
    const char *name;
    /* A word for each operand, or NULL if the rule takes any list. Its first letter is a type
     * variable, or s for a shape. The second is its rank, or:
     *   * any rank     + rank 1 or more     k rank 1, and constant but for EXT-DYNAMIC
     *   e the same, of one element          z the same, and a zero point
     * A closing "..." repeats the last word. */
    const char *operands;
    const char *results;                /* a letter for each */
    const struct signature *signatures; /* NULL if there is no type variable */
    bool (*rule)(struct check *check);  /* the ERROR_IFs, and the results' shapes */
    bool (*kernel)(const struct op_call *call);

    int_function *on_ints; /* what an elementwise or reducing kernel applies */
    float_function *on_floats;
    double (*on_float)(double);
    uint64_t (*macs_each)(const struct node *node); /* for one element of the result */
    /* The most terms that one element takes. If NULL, its MACs, or else one. */
    uint64_t (*terms_each)(const struct node *node);
    size_t (*scratch_size)(const struct node *node);
    size_t packed_operand; /* the weights, if they may be a packed constant; or 0 */
    unsigned needs;
    bool whole; /* the kernel does not split */
    bool slow;  /* each element calls the C library's mathematics */
    bool moves; /* it only moves the elements of type a, whose sign means nothing to it */
};

/* A family is an array by `enum op`, with NULL for the operators of other families. Its operators
 * are of one kind. */
#define ROW(op, ...)                                                                               \
    [OP_##op] = &(const struct op_row)                                                             \
    {                                                                                              \
        .name = #op, __VA_ARGS__                                                                   \
    }
typedef const struct op_row *const op_family[OP_COUNT];
extern op_family control_ops, convert_ops, detection_ops, dot_ops, elementwise_ops, fft_ops,
    gather_ops, indexing_ops, layout_ops, pool_ops, reduce_ops, resize_ops, scaled_ops, shape_ops;

const struct op_row *op_row(enum op op);

/* The word of `operands` that describes one of a verified node's. */
const char *operand_word(const struct op_row *row, size_t operand);

/* Whether that word ends in k, e or z. */
bool is_parameter(const struct op_row *row, size_t operand);

/* The ERROR_IF on an operand whose word ends in z, once its `data` is known. */
bool zero_point_allowed(const struct node *node, size_t operand, const void *data,
                        tosa_error *error);

/* What the use of a type needs in any operator. */
unsigned dtype_needs(tosa_dtype dtype);

/* The profiles and extensions among `needs`, by name and with spaces between. */
struct needs_text {
    char text[256];
};
struct needs_text needs_text(unsigned needs);

/* A value's name as a message shows it: quoted, and cut if it is long. */
struct label {
    char text[104];
};
struct label value_label(const struct value *value);
