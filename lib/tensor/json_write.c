#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/element.h"
#include "tensor/decimal.h"
#include "tensor/encode.h"
#include "tensor/guard.h"
#include "tensor/json.h"
#include "tensor/text.h"

#define PUT(out, literal) (put_bytes(out, literal, sizeof(literal) - 1))

size_t tosa_json_data_bound(const tosa_tensor *tensor)
{
    /* The longest element and its comma, by the size of an integer. */
    static const size_t widths[] = {[1] = 5, [2] = 7, [4] = 12, [8] = 21};
    tosa_dtype dtype = tensor->dtype;
    size_t width =
        dtype_is_float(dtype) ? 16 : widths[tosa_dtype_size(dtype)] + (dtype == TOSA_BOOL);
    return size_add(size_multiply(tosa_tensor_count(tensor), width), 2 + DECIMAL_SLACK);
}

char *json_write_float(char *out, float value)
{
    if (isfinite(value))
        return decimal_write_float(out, value);
    if (isnan(value))
        return PUT(out, "\"NaN\"");
    return value > 0 ? PUT(out, "\"Infinity\"") : PUT(out, "\"-Infinity\"");
}

/* The numbers from 0 to 299, each with its comma. */
// clang-format off
#define ONE(digits) {digits ",", sizeof(digits)}
#define TEN(p) ONE(p "0"), ONE(p "1"), ONE(p "2"), ONE(p "3"), ONE(p "4"), \
               ONE(p "5"), ONE(p "6"), ONE(p "7"), ONE(p "8"), ONE(p "9")
#define NINETY(p) TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), TEN(p "5"), \
                  TEN(p "6"), TEN(p "7"), TEN(p "8"), TEN(p "9")
// clang-format on
static const struct spelling {
    char text[7];
    uint8_t length;
} spellings[] = {TEN(""), NINETY(""), TEN("10"), NINETY("1"), TEN("20"), NINETY("2")};

/* Without a branch. */
static inline char *write_byte(char *out, int value)
{
    const struct spelling *spelling = &spellings[abs(value)];
    *out = '-';
    out += value < 0;
    memcpy(out, spelling->text, sizeof(uint32_t));
    return out + spelling->length;
}

/* Each element is followed by a comma. */
static char *write_elements(char *out, tosa_dtype dtype, const void *data, size_t count)
{
    if (dtype == TOSA_INT8 || dtype == TOSA_UINT8) {
        int sign = dtype == TOSA_INT8 ? 0x80 : 0;
        for (size_t i = 0; i < count; i++)
            out = write_byte(out, (((const uint8_t *)data)[i] ^ sign) - sign);
        return out;
    }
    for (size_t i = 0; i < count; i++) {
        if (dtype_is_float(dtype))
            out = json_write_float(out, load_float(dtype, data, i));
        else if (dtype == TOSA_BOOL)
            out = load_int(dtype, data, i) ? PUT(out, "true") : PUT(out, "false");
        else
            out = decimal_write_integer(out, load_int(dtype, data, i));
        *out++ = ',';
    }
    return out;
}

static char *write_list(char *out, tosa_dtype dtype, const char *data, size_t count,
                        const tosa_guard *guard)
{
    *out++ = '[';
    for (size_t at = 0; at < count; at += GUARD_STRIDE) {
        if (!guard_poll(guard, NULL))
            return NULL;
        out = write_elements(out, dtype, data + at * tosa_dtype_size(dtype),
                             (size_t)min_int(count - at, GUARD_STRIDE));
    }
    out -= count > 0;
    *out++ = ']';
    return out;
}

char *json_write_data(char *out, const tosa_tensor *tensor, const tosa_guard *guard)
{
    return write_list(out, tensor->dtype, tensor->data, tosa_tensor_count(tensor), guard);
}

size_t json_string_bound(const char *text)
{
    size_t bound = 3;
    for (; *text; text++)
        bound += (unsigned char)*text < ' ' ? 6 : *text == '"' || *text == '\\' ? 2 : 1;
    return bound;
}

char *json_write_string(char *out, const char *text)
{
    *out++ = '"';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ') {
            out += sprintf(out, "\\u%04x", *text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            *out++ = '\\';
        *out++ = *text;
    }
    *out++ = '"';
    return out;
}

size_t tosa_json_tensors_bound(size_t count, const tosa_tensor tensors[])
{
    size_t bound = 2;
    for (size_t i = 0; i < count; i++) {
        size_t around = 64 + json_string_bound(tensors[i].name) + 21 * (size_t)tensors[i].rank;
        bound = size_add(bound, size_add(around, tosa_json_data_bound(&tensors[i])));
    }
    return bound;
}

static char *write_member(char *out, const tosa_tensor *tensor, const tosa_guard *guard)
{
    out = json_write_string(out, tensor->name);
    out = json_write_string(PUT(out, ":{\"dtype\":"), tosa_dtype_name(tensor->dtype));
    out = write_list(PUT(out, ",\"shape\":"), TOSA_INT64, (const char *)tensor->shape,
                     (size_t)tensor->rank, NULL);
    out = json_write_data(PUT(out, ",\"data\":"), tensor, guard);
    return out ? PUT(out, "}") : NULL;
}

char *json_write_tensors(char *out, size_t count, const tosa_tensor tensors[],
                         const tosa_guard *guard)
{
    struct distinct walk = {.tensors = tensors, .count = count};
    *out++ = '{';
    for (const tosa_tensor *tensor; out && (tensor = distinct_next(&walk));)
        out = write_member(tensor == tensors ? out : PUT(out, ","), tensor, guard);
    pool_free(&walk.pool);
    return out ? PUT(out, "}") : NULL;
}
