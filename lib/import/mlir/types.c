#include "base/arith.h"
#include "import/mlir/mlir.h"

static bool read_plain(struct scanner *s, struct mlir_type *type)
{
    static const struct {
        const char *name;
        tosa_dtype dtype;
    } types[] = {
        {"i1", TOSA_BOOL},
        {"i4", TOSA_INT4},
        {"i8", TOSA_INT8},
        {"i16", TOSA_INT16},
        {"i32", TOSA_INT32},
        {"i48", TOSA_INT48},
        {"i64", TOSA_INT64},
        {"si8", TOSA_INT8},
        {"si16", TOSA_INT16},
        {"si32", TOSA_INT32},
        {"si64", TOSA_INT64},
        {"ui8", TOSA_UINT8},
        {"ui16", TOSA_UINT16},
        {"ui32", TOSA_UINT32},
        {"u8", TOSA_UINT8},
        {"u16", TOSA_UINT16},
        {"u32", TOSA_UINT32},
        {"f16", TOSA_FP16},
        {"bf16", TOSA_BF16},
        {"f32", TOSA_FP32},
        {"f64", TOSA_FP32},
        {"f8E4M3FN", TOSA_FP8E4M3},
        {"f8E5M2", TOSA_FP8E5M2},
        {"f6E2M3FN", TOSA_FP6E2M3},
        {"f6E3M2FN", TOSA_FP6E3M2},
        {"f4E2M1FN", TOSA_FP4E2M1},
        {"f8E8M0FNU", TOSA_FP8UE8M0},
        {"!tosa.mxint8", TOSA_MXINT8},
        {"index", TOSA_SHAPE},
    };
    struct token name = scan_word(s);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (token_is(name, types[i].name)) {
            type->dtype = dtype_signless(types[i].dtype);
            type->is_unsigned = type->dtype != types[i].dtype;
            type->is_double = token_is(name, "f64");
            return true;
        }
    if (!name.length)
        return scan_expected(s, "a type");
    return scan_fail(s, token_place(s, name), TOSA_UNSUPPORTED,
                     token_is(name, "!tosa.block_scaled")
                         ? "the block-scaled tensor type %.*s is not supported, though the "
                           "operators named *_block_scaled are"
                         : "%.*s is no element type of TOSA's",
                     (int)min_int((int64_t)name.length, 80), name.text);
}

/* `<i8<-127:127>:f32, 0.5:3>`. One with a scale for each channel has an axis before the comma. */
static void read_quantized(struct scanner *s, struct mlir_type *type)
{
    if (!scan_expect(s, "<") || !read_plain(s, type))
        return;
    if (scan_peek(s) == '<')
        scan_skip_group(s);
    scan_expect(s, ":");
    scan_word(s);
    tosa_annotation *annotation =
        scan_take(s, ",") ? emit_alloc(s->b, 1, sizeof *annotation) : NULL;
    if (annotation) {
        annotation->scale = mlir_number(s, TOSA_FP32).f;
        annotation->zero_point = scan_take(s, ":") ? mlir_number(s, TOSA_INT64).i : 0;
    }
    type->annotation = annotation;
}

bool mlir_element_type(struct mlir *mlir, size_t place, struct mlir_type *type)
{
    struct scanner *s = &mlir->s;
    size_t back = scan_visit(s, place);
    if (scan_take_word(s, "!quant.uniform"))
        read_quantized(s, type);
    else
        read_plain(s, type);
    s->at = back;
    return !mlir->b->failed;
}

/* `1x?x3x` or `*x`, which no word ends. */
static void read_dimensions(struct scanner *s, struct mlir_type *type)
{
    type->rank = scan_take(s, "*") && scan_expect(s, "x") ? -1 : 0;
    for (int c; type->rank >= 0 && ((c = scan_peek(s)) == '?' || hex_digit(c) < 10);) {
        if (type->rank == TOSA_MAX_RANK) {
            scan_fail(s, s->at, TOSA_UNSUPPORTED, "a rank above %d is not supported",
                      TOSA_MAX_RANK);
            return;
        }
        size_t start = s->at, size = 0;
        for (; s->at < s->size && hex_digit(s->text[s->at]) < 10; s->at++)
            size = size_add(size_multiply(size, 10), hex_digit(s->text[s->at]));
        scan_charge(s, s->at - start);
        type->shape[type->rank++] = c == '?' && scan_take(s, "?") ? -1
                                    : size > INT64_MAX            ? INT64_MAX
                                                                  : (int64_t)size;
        scan_expect(s, "x");
    }
}

bool mlir_type(struct mlir *mlir, size_t place, struct mlir_type *type)
{
    struct scanner *s = &mlir->s;
    size_t back = scan_visit(s, place);
    *type = (struct mlir_type){0};
    struct token kind = scan_word(s);
    if (token_is(kind, "tensor") && scan_expect(s, "<")) {
        read_dimensions(s, type);
        mlir_element_type(mlir, s->at, type);
    } else if (token_is(kind, "!tosa.shape") && scan_expect(s, "<")) {
        type->dtype = TOSA_SHAPE;
        type->rank = 1;
        type->shape[0] = max_int(mlir_number(s, TOSA_INT64).i, 0);
    } else {
        scan_fail(s, token_place(s, kind), TOSA_UNSUPPORTED,
                  "expected a tensor or a shape, found the type '%.*s'",
                  (int)min_int((int64_t)kind.length, 80), kind.text);
    }
    s->at = back;
    return !mlir->b->failed;
}

struct value *mlir_value(struct mlir *mlir, size_t place, const char *name)
{
    struct mlir_type type;
    mlir_type(mlir, place, &type);
    struct value *value = emit_result(mlir->b, name, type.dtype, type.rank, type.shape);
    if (value)
        value->declared_unsigned = type.is_unsigned;
    return value;
}

bool mlir_edge_type(struct mlir *mlir, size_t place, struct mlir_type *type)
{
    return mlir_type(mlir, place, type) &&
           (!type->is_double ||
            scan_fail(&mlir->s, place, TOSA_UNSUPPORTED,
                      "an input or output is f64, which TOSA lacks; export the model in float32"));
}
