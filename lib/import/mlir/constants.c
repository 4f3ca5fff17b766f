/* The values of attributes: numbers, lists, and the elements of tensors. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/arith.h"
#include "import/import.h"
#include "import/mlir/mlir.h"

enum { RESOURCE_HEADER = 4 /* its alignment */, DECODE_STEP = 1 << 16 };

/* The bits of a float that is written as an integer, as infinities and NaNs are. */
static bool is_bits(struct token number)
{
    return number.length > 2 && memcmp(number.text, "0x", 2) == 0;
}

static tosa_dtype bits_of(tosa_dtype dtype)
{
    size_t size = tosa_dtype_size(dtype);
    return size == 1 ? TOSA_UINT8 : size == 2 ? TOSA_UINT16 : TOSA_UINT32;
}

/* MLIR's integers have no sign, so 255 and -1 are the same i8. */
static int64_t wrap(tosa_dtype dtype, uint64_t bits)
{
    int spare = 64 - dtype_width(dtype);
    bool is_signed = dtype_is_int(dtype, 64) && dtype != TOSA_BOOL;
    return is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)(bits << spare >> spare);
}

static int64_t parse_integer(struct scanner *s, struct token number, tosa_dtype dtype)
{
    if (token_is(number, "true") || token_is(number, "false"))
        return token_is(number, "true");
    const char *text = scan_spell(s, number), *digits = text + (*text == '-');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, digits[0] == '0' && digits[1] == 'x' ? 16 : 10);
    uint64_t most = UINT64_MAX >> (64 - dtype_width(dtype));
    if (hex_digit(*digits) >= 10 || *end || errno ||
        magnitude > (digits > text ? most / 2 + 1 : most))
        scan_fail(s, token_place(s, number), TOSA_MALFORMED, "expected a whole number of %d bits",
                  dtype_width(dtype));
    return wrap(dtype, digits > text ? -magnitude : magnitude);
}

static double parse_real(struct scanner *s, struct token number)
{
    char *end;
    const char *text = scan_spell(s, number);
    double value = strtod(text, &end);
    if (end == text || *end)
        scan_fail(s, token_place(s, number), TOSA_MALFORMED, "expected a number");
    return value;
}

static double parse_double(struct scanner *s, struct token number)
{
    if (!is_bits(number))
        return parse_real(s, number);
    int64_t bits = parse_integer(s, number, TOSA_INT64);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

union scalar mlir_number(struct scanner *s, tosa_dtype dtype)
{
    struct token number = scan_word(s);
    if (!dtype_is_float(dtype))
        return (union scalar){.i = parse_integer(s, number, dtype)};
    if (!is_bits(number))
        return (union scalar){.f = parse_real(s, number)};
    uint32_t bits = (uint32_t)parse_integer(s, number, dtype);
    float wide;
    memcpy(&wide, &bits, sizeof wide);
    return (union scalar){.f = dtype == TOSA_FP32 ? wide : narrow_decode(dtype, bits)};
}

static size_t count_of(const struct mlir_type *type)
{
    return shape_count(type->rank, type->shape);
}

/* The bytes of an element as it is read: an f64 is narrowed afterwards. */
static size_t size_each(const struct mlir_type *type)
{
    return type->is_double ? sizeof(double) : tosa_dtype_size(type->dtype);
}

static void read_element(struct scanner *s, const struct mlir_type *type, void *data, size_t index)
{
    struct token number = scan_word(s);
    tosa_dtype dtype = type->dtype;
    if (type->is_double)
        ((double *)data)[index] = parse_double(s, number);
    else if (!dtype_is_float(dtype))
        store_int(dtype, data, index, parse_integer(s, number, dtype));
    else if (is_bits(number) || dtype == TOSA_MXINT8)
        store_int(bits_of(dtype), data, index, parse_integer(s, number, dtype));
    else
        store_float(dtype, data, index, parse_real(s, number));
}

/* Returns the index after the last element of the list. */
static size_t read_list(struct scanner *s, const struct mlir_type *type, int axis, void *data,
                        size_t index)
{
    if (axis == type->rank) {
        read_element(s, type, data, index);
        return index + 1;
    }
    scan_expect(s, "[");
    for (int64_t i = 0; i < type->shape[axis] && !s->b->failed; i++) {
        if (i > 0 && !scan_take(s, ","))
            scan_expected(
                s, emit_text(s->b, "',' and the rest of %lld items", (long long)type->shape[axis]));
        index = read_list(s, type, axis + 1, data, index);
    }
    if (!scan_take(s, "]"))
        scan_expected(s, emit_text(s->b, "']' after %lld items", (long long)type->shape[axis]));
    return index;
}

static void decode_hex(struct scanner *s, const char *digits, uint8_t *bytes, size_t size)
{
    for (size_t start = 0; start < size && emit_poll(s->b); start += DECODE_STEP) {
        unsigned seen = 0;
        for (size_t i = start; i < size && i < start + DECODE_STEP; i++) {
            unsigned high = hex_digit(digits[2 * i]), low = hex_digit(digits[2 * i + 1]);
            bytes[i] = (uint8_t)(high << 4 | low);
            seen |= high | low;
        }
        if (seen < 16)
            continue;
        const char *bad = digits + 2 * start;
        while (hex_digit(*bad) < 16)
            bad++;
        scan_fail(s, (size_t)(bad - s->text), TOSA_MALFORMED, "expected a hexadecimal digit");
    }
}

/* Spreads elements that lie close together at the start of `data`, `bits` apart. */
static void widen(tosa_dtype dtype, uint8_t *data, size_t count, size_t bits)
{
    for (size_t i = count; i-- > 0;) {
        uint64_t code = 0;
        memcpy(&code, data + i * bits / 8, (bits + 7) / 8);
        code = dtype == TOSA_BOOL && bits > 1 ? code != 0 : code >> i * bits % 8;
        store_int(dtype_is_float(dtype) ? TOSA_UINT8 : dtype, data, i, wrap(dtype, code));
    }
}

/* A string holds whole bytes for each element, or for one that stands for all. Up to LLVM 22, it
 * holds a bit for each of i1. */
static void read_string(struct scanner *s, const struct mlir_type *type, uint8_t *data,
                        size_t header)
{
    struct token string = scan_string(s);
    size_t count = count_of(type), width = type->is_double ? 64 : (size_t)dtype_width(type->dtype);
    size_t each = (width + 7) / 8;
    size_t prefix = 2 + 2 * header, size = (string.length - prefix) / 2;
    bool bits = type->dtype == TOSA_BOOL && size != count && size == (count + 7) / 8;
    if (string.length < prefix || string.length % 2 || memcmp(string.text, "0x", 2) != 0) {
        scan_fail(s, token_place(s, string), TOSA_MALFORMED,
                  "expected 0x and pairs of hexadecimal digits");
    } else if (size != count * each && !bits && !(size == each && count)) {
        scan_fail(s, token_place(s, string), TOSA_INVALID,
                  "this is %zu bytes of data, but %s %s takes %zu", size,
                  type->is_double ? "f64" : tosa_dtype_name(type->dtype),
                  shape_text(type->rank, type->shape).text, count * each);
    } else if (count) {
        size_t given = bits ? count : size / each;
        decode_hex(s, string.text + prefix, data, size);
        if (width != 8 * size_each(type))
            widen(type->dtype, data, given, bits ? 1 : 8 * each);
        repeat_bytes(data, given * size_each(type), count * size_each(type));
    }
}

static void read_resource(struct mlir *mlir, const struct mlir_type *type, uint8_t *data)
{
    struct scanner *s = &mlir->s;
    struct token name = scan_name(s);
    const char *string = names_find(&mlir->resources, scan_spell(s, name));
    if (!string) {
        scan_fail(s, token_place(s, name), TOSA_INVALID,
                  "the file lacks this constant's data; print the module without eliding any");
        return;
    }
    size_t back = scan_visit(s, (size_t)(string - s->text));
    read_string(s, type, data, RESOURCE_HEADER);
    s->at = back;
}

static void read_dense(struct scanner *s, const struct mlir_type *type, uint8_t *data)
{
    int c = scan_peek(s);
    if (c == '"') {
        read_string(s, type, data, 0);
    } else if (c == '[') {
        read_list(s, type, 0, data, 0);
    } else if (count_of(type)) {
        read_element(s, type, data, 0);
        repeat_bytes(data, size_each(type), count_of(type) * size_each(type));
    }
}

static const float *narrow(struct scanner *s, size_t place, const double *wide, size_t count)
{
    float *data = emit_expanded(s->b, count * sizeof *data);
    for (size_t i = 0; i < count && !s->b->failed; i++) {
        store_float(TOSA_FP32, data, i, wide[i]);
        if (isinf(data[i]) && !isinf(wide[i]))
            scan_fail(s, place, TOSA_UNSUPPORTED, "f64 is computed as FP32, which cannot hold %g",
                      wide[i]);
    }
    return data;
}

const void *mlir_elements(struct mlir *mlir, size_t place, struct mlir_type *type)
{
    struct scanner *s = &mlir->s;
    size_t back = scan_visit(s, place);
    bool resource = scan_take_word(s, "dense_resource");
    if (!resource && !scan_take_word(s, "dense"))
        scan_expected(s, "dense<...> or dense_resource<...>");
    size_t start = s->at;
    scan_skip_group(s);
    if (!scan_expect(s, ":") || !mlir_type(mlir, s->at, type))
        return NULL;
    bool open = type->rank < 0;
    for (int axis = 0; axis < type->rank; axis++)
        open |= type->shape[axis] < 0;
    if (open) {
        scan_fail(s, s->at, TOSA_INVALID, "a constant has an open dimension");
        return NULL;
    }
    void *data = emit_expanded(mlir->b, size_multiply(count_of(type), size_each(type)));
    s->at = start;
    if (scan_expect(s, "<") && resource)
        read_resource(mlir, type, data);
    else if (!mlir->b->failed)
        read_dense(s, type, data);
    const void *elements =
        scan_expect(s, ">") && type->is_double ? narrow(s, place, data, count_of(type)) : data;
    s->at = back;
    return mlir->b->failed ? NULL : elements;
}

static void read_integers(struct scanner *s, const char *close, struct literal *literal)
{
    for (; !scan_take(s, close) && !s->b->failed; literal->count++) {
        if (literal->count)
            scan_expect(s, ",");
        int64_t number = mlir_number(s, TOSA_INT64).i;
        if (literal->count < COUNT_OF(literal->numbers))
            literal->numbers[literal->count] = number;
        if (scan_take(s, ":"))
            scan_word(s);
    }
}

/* The bits of a float are read by the type that follows them. */
static void read_scalar(struct mlir *mlir, struct token word, tosa_dtype dtype,
                        struct literal *literal)
{
    struct scanner *s = &mlir->s;
    struct mlir_type type = {.dtype = dtype};
    if (is_bits(word) && scan_take(s, ":"))
        mlir_element_type(mlir, s->at, &type);
    s->at = token_place(s, word);
    *literal = (struct literal){.count = 1, .is_real = dtype_is_float(type.dtype)};
    if (literal->is_real)
        literal->real = type.is_double ? parse_double(s, word) : mlir_number(s, type.dtype).f;
    else
        literal->numbers[0] = mlir_number(s, type.dtype).i;
}

bool mlir_literal(struct mlir *mlir, size_t place, tosa_dtype dtype, struct literal *literal)
{
    struct scanner *s = &mlir->s;
    size_t back = scan_visit(s, place);
    *literal = (struct literal){0};
    int c = scan_peek(s);
    struct token word = c == '"' ? scan_string(s) : scan_word(s);
    if (scan_take(s, "[")) {
        read_integers(s, "]", literal);
    } else if (token_is(word, "array") && scan_expect(s, "<")) {
        scan_word(s);
        scan_take(s, ":");
        read_integers(s, ">", literal);
    } else if (c == '-' || hex_digit(c) < 10 || token_is(word, "true") || token_is(word, "false")) {
        read_scalar(mlir, word, dtype, literal);
    } else {
        /* `#tosa.nan_mode<IGNORE>` and `#tosa<nan_mode IGNORE>` end as the bare word does. */
        if (c == '#' && scan_expect(s, "<"))
            while (scan_peek(s) != '>' && (word = scan_word(s)).length)
                ;
        literal->word = scan_unescape(s, word);
    }
    s->at = back;
    return !mlir->b->failed;
}
