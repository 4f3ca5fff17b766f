#include "tensor/json_numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/element.h"
#include "kernels/tensor/digits.h"
#include "tensor/decimal.h"
#include "tensor/guard.h"

/* Makes room for `wanted` elements, or for as many as the text and the limit can hold. */
static bool reserve(struct json *json, struct numbers *numbers, size_t wanted)
{
    size_t most = numbers->extent.count + (size_t)(json->end - json->at) / 2 + 1;
    size_t room = inputs_room(numbers->inputs, numbers->conversion.dtype);
    if (room <= numbers->extent.count)
        return inputs_fail_room(numbers->inputs, json->error);
    most = most < room ? most : room;
    size_t capacity = wanted < most ? wanted : most;
    size_t size = tosa_dtype_size(numbers->conversion.dtype);
    if (!guard_reserve(inputs_guard(numbers->inputs), (capacity - numbers->capacity) * size,
                       json->error))
        return false;
    void *data = realloc(numbers->data, capacity * size + 1);
    if (!data)
        return FAIL_NO_MEMORY(json->error);
    numbers->data = data;
    numbers->capacity = capacity;
    numbers->pause = (size_t)min_int(capacity, numbers->extent.count + GUARD_STRIDE);
    return true;
}

static bool resume(struct json *json, struct numbers *numbers)
{
    if (!guard_poll(inputs_guard(numbers->inputs), json->error))
        return false;
    numbers->pause = (size_t)min_int(numbers->capacity, numbers->pause + GUARD_STRIDE);
    return numbers->extent.count < numbers->capacity ||
           reserve(json, numbers, 2 * numbers->capacity + 16);
}

static enum misfit store_decimal(struct numbers *numbers, const struct decimal *number)
{
    const struct conversion *to = &numbers->conversion;
    size_t index = numbers->extent.count;
    if (to->dtype == TOSA_FP32) {
        float value = decimal_to_float(number);
        ((float *)numbers->data)[index] = value;
        return isinf(value) ? MISFIT_RANGE : MISFIT_NONE;
    }
    if (dtype_is_float(to->dtype)) {
        double value = decimal_to_narrow(number);
        return isinf(value) ? MISFIT_RANGE : convert_float(to->dtype, numbers->data, index, value);
    }
    int64_t value = 0;
    enum misfit misfit = decimal_to_integer(number, &value);
    store_int(to->dtype, numbers->data, index, value);
    return misfit ? misfit : value < to->min || value > to->max ? MISFIT_RANGE : MISFIT_NONE;
}

/* Reads true, false or a value that is not finite. */
static bool read_word(struct json *json, struct numbers *numbers, enum misfit *misfit)
{
    tosa_dtype dtype = numbers->conversion.dtype;
    size_t index = numbers->extent.count;
    double special;
    if (json_take_special(json, &special)) {
        *misfit = dtype_is_float(dtype) ? convert_float(dtype, numbers->data, index, special)
                                        : MISFIT_RANGE;
        return true;
    }
    bool truth = json_take_word(json, "true");
    if (!truth && !json_take_word(json, "false"))
        return false;
    *misfit = dtype == TOSA_BOOL ? MISFIT_NONE : MISFIT_BOOLEAN;
    store_int(TOSA_BOOL, numbers->data, index, truth);
    return true;
}

static bool read_number(struct json *json, struct numbers *numbers)
{
    if (numbers->extent.count == numbers->pause && !resume(json, numbers))
        return false;
    json_peek(json);
    struct decimal number;
    const char *start = json->at, *end = decimal_scan(&number, start, json->end);
    enum misfit misfit;
    if (end) {
        json->at = end;
        misfit = store_decimal(numbers, &number);
    } else if (!read_word(json, numbers, &misfit)) {
        json_expected(json, "a number");
        error_append(json->error, " (input \"%s\", index %zu)", numbers->name,
                     numbers->extent.count);
        return false;
    }
    struct conversion *conversion = &numbers->conversion;
    if (misfit && !conversion->misfit) {
        conversion->misfit = misfit;
        conversion->index = numbers->extent.count;
        snprintf(conversion->text, sizeof conversion->text, "%.*s%s",
                 (int)min_int(json->at - start, 32), start, json->at - start > 32 ? "..." : "");
    }
    numbers->extent.count++;
    return true;
}

/* The common case, with no branch that depends on a number's length or sign: integers in range that
 * fit one word along with a space before them and the ',' or ']' after. Returns whether it read the
 * ']'; otherwise the cursor is before a number that it left alone. */
static inline __attribute__((always_inline)) bool
read_short_integers(struct json *json, struct numbers *numbers, size_t size)
{
    const char *at = json->at, *end = json->end;
    char *data = numbers->data;
    size_t count = numbers->extent.count, pause = numbers->pause;
    int64_t min = numbers->conversion.min, max = numbers->conversion.max;
    bool closed = false;
    while (!closed && end - at >= 8 && count < pause) {
        uint64_t word = load_word(at);
        /* Flags a comma, and any character from '@' up. Only the lowest flag is reliable. */
        uint64_t stops = (((word ^ EACH_BYTE(',')) - EACH_BYTE(1)) | word << 1) & EACH_BYTE(0x80);
        if (!stops)
            break;
        unsigned length = (unsigned)__builtin_ctzll(stops) / 8, first = *at == ' ';
        bool negative = at[first] == '-';
        first += negative;
        if (length <= first)
            break;
        uint64_t digits = (word ^ EACH_BYTE('0')) >> 8 * first << (64 - 8 * (length - first));
        int64_t value = ((int64_t)word_to_integer(digits) ^ -(int64_t)negative) + negative;
        bool padded = (at[first] == '0') & (length > first + 1);
        char stop = at[length];
        if (word_non_digits(digits) || padded || value < min || value > max ||
            (stop != ',' && stop != ']'))
            break;
        memcpy(data + count++ * size, &value, size);
        at += length + 1;
        closed = stop == ']';
    }
    json->at = at;
    numbers->extent.count = count;
    return closed;
}

static bool read_quickly(struct json *json, struct numbers *numbers, size_t size)
{
    if (size == 1)
        return read_short_integers(json, numbers, 1);
    if (size == 2)
        return read_short_integers(json, numbers, 2);
    return size == 4 ? read_short_integers(json, numbers, 4)
                     : read_short_integers(json, numbers, 8);
}

/* Hurries through 8-bit integers, from after a comma to after another. */
static void read_bytes(struct json *json, struct numbers *numbers)
{
    if (json->at - json->start < DIGITS_LOOK_BACK || json->at[-1] != ',')
        return;
    enum level level;
    level_choose(NULL, &level);
    uint8_t *data = numbers->data;
    struct digit_reader reader = {json->at,
                                  json->end,
                                  data + numbers->extent.count,
                                  data + numbers->pause,
                                  (uint8_t)-numbers->conversion.min,
                                  (uint8_t)numbers->conversion.max};
    digit_kernels_at(level)->read(&reader);
    json->at = reader.at;
    numbers->extent.count = (size_t)(reader.out - data);
}

static bool fail_ragged(struct json *json, const struct numbers *numbers, const char *how)
{
    error_set(json->error, TOSA_BAD_INPUT, "input \"%s\" has no regular shape: %s", numbers->name,
              how);
    return json_locate(json);
}

/* Reads the numbers of an innermost list, and its ']'. `integer_size` is 0 for floats. */
static bool read_row(struct json *json, struct numbers *numbers, size_t integer_size)
{
    /* The first row shows whether rows are long enough for vectors, which start after a comma. */
    int64_t length = numbers->extent.shape[numbers->extent.rank - 1];
    bool long_bytes = integer_size == 1 && (length < 0 || length > 16);
    do {
        if (long_bytes)
            read_bytes(json, numbers);
        bool awaits_comma = long_bytes && json->at[-1] == '[';
        if (integer_size && !awaits_comma && read_quickly(json, numbers, integer_size))
            return true;
        if (json_peek(json) == '[')
            return fail_ragged(json, numbers, "a list stands among numbers");
        if (!read_number(json, numbers))
            return false;
    } while (json_take(json, ','));
    return json_take(json, ']') || json_expected(json, "',' or ']'");
}

/* Reads a list whose '[' has been read. The first list at each depth sets that dimension. */
static bool read_list(struct json *json, struct numbers *numbers, int axis, size_t integer_size)
{
    struct extent *extent = &numbers->extent;
    int64_t length = 0;
    if (json_take(json, ']')) {
        if (axis + 1 < extent->rank)
            return fail_ragged(json, numbers, "a list is empty");
    } else if (axis + 1 == extent->rank) {
        size_t before = extent->count;
        if (!read_row(json, numbers, integer_size))
            return false;
        length = (int64_t)(extent->count - before);
    } else {
        do {
            if (!json_take(json, '['))
                return json_expected(json, "a list like those before it");
            if (!read_list(json, numbers, axis + 1, integer_size))
                return false;
            length++;
        } while (json_take(json, ','));
        if (!json_take(json, ']'))
            return json_expected(json, "',' or ']'");
    }
    if (extent->shape[axis] >= 0 && extent->shape[axis] != length) {
        char how[96];
        snprintf(how, sizeof how, "after a list of %" PRId64 ", one of %" PRId64 " ends",
                 extent->shape[axis], length);
        return fail_ragged(json, numbers, how);
    }
    extent->shape[axis] = length;
    return true;
}

bool json_numbers(struct json *json, struct numbers *numbers, size_t expected)
{
    struct extent *extent = &numbers->extent;
    *extent = (struct extent){0};
    for (struct json ahead = *json; json_take(&ahead, '['); extent->shape[extent->rank++] = -1) {
        if (extent->rank > TOSA_MAX_RANK) {
            error_set(json->error, TOSA_BAD_INPUT, "input \"%s\" nests more than %d lists",
                      numbers->name, extent->rank);
            return json_locate(&ahead);
        }
    }
    extent->flat = extent->rank <= 1;
    if (!reserve(json, numbers, expected))
        return false;
    tosa_dtype dtype = numbers->conversion.dtype;
    if (!json_take(json, '['))
        return read_number(json, numbers);
    return read_list(json, numbers, 0, dtype_is_float(dtype) ? 0 : tosa_dtype_size(dtype));
}
