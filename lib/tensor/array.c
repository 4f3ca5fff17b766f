/* Tensors as NumPy names and sees them, and as real numbers. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "base/element.h"
#include "base/error.h"
#include "tensor/convert.h"
#include "tensor/text.h"

static const struct {
    char kind;
    const char *name;
} numpy_types[DTYPE_COUNT] = {
    [TOSA_BOOL] = {'b', "bool"},
    [TOSA_INT4] = {'i', "int4"},
    [TOSA_INT8] = {'i', "int8"},
    [TOSA_INT16] = {'i', "int16"},
    [TOSA_INT32] = {'i', "int32"},
    [TOSA_INT48] = {'i', "int48"},
    [TOSA_INT64] = {'i', "int64"},
    [TOSA_UINT8] = {'u', "uint8"},
    [TOSA_UINT16] = {'u', "uint16"},
    [TOSA_UINT32] = {'u', "uint32"},
    [TOSA_FP8E4M3] = {'V', "float8_e4m3fn"},
    [TOSA_FP8E5M2] = {'V', "float8_e5m2"},
    [TOSA_FP16] = {'f', "float16"},
    [TOSA_BF16] = {'V', "bfloat16"},
    [TOSA_FP32] = {'f', "float32"},
    [TOSA_SHAPE] = {'i', "shape"},
    [TOSA_FP6E2M3] = {'V', "float6_e2m3fn"},
    [TOSA_FP6E3M2] = {'V', "float6_e3m2fn"},
    [TOSA_FP4E2M1] = {'V', "float4_e2m1fn"},
    [TOSA_FP8UE8M0] = {'V', "float8_e8m0fnu"},
    [TOSA_MXINT8] = {'V', "mxint8"},
};

tosa_array tosa_array_of(const tosa_tensor *tensor)
{
    tosa_array array = {
        .kind = numpy_types[tensor->dtype].kind,
        .item_size = (int)tosa_dtype_size(tensor->dtype),
        .rank = tensor->rank,
        .data = tensor->data,
        .size = tosa_tensor_size(tensor),
    };
    memcpy(array.shape, tensor->shape, sizeof array.shape);
    return array;
}

tosa_array tosa_array_pack(const tosa_tensor *tensor)
{
    tosa_array array = tosa_array_of(tensor);
    if (tensor->dtype != TOSA_MXINT8 && !dtype_is_packed(tensor->dtype))
        return array;
    array.kind = 'u';
    if (!array.rank || !array.size)
        return array;
    size_t length = (size_t)array.shape[array.rank - 1], rows = array.size / length;
    size_t packed = bits_size(tensor->dtype, length);
    uint8_t *data = tensor->data;
    for (size_t row = 0; row < rows; row++)
        bits_pack(tensor->dtype, data + row * length, data + row * packed, length);
    array.shape[array.rank - 1] = (int64_t)packed;
    array.size = rows * packed;
    return array;
}

bool tosa_dtype_find(const char *name, tosa_dtype *dtype)
{
    for (tosa_dtype candidate = 0; (int)candidate < DTYPE_COUNT; candidate++) {
        if (text_same_word(name, tosa_dtype_name(candidate)) ||
            strcmp(name, numpy_types[candidate].name) == 0) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}

bool tosa_quantization_check(const tosa_quantization *quantization, const tosa_tensor *tensor,
                             tosa_error *error)
{
    const char *type = tosa_dtype_name(tensor->dtype);
    if (dtype_is_float(tensor->dtype) || tensor->dtype == TOSA_BOOL)
        return FAIL(error, TOSA_BAD_INPUT, "\"%s\" is %s, so it takes no scale", tensor->name,
                    type);
    if (!(quantization->scale >= FLT_MIN && quantization->scale <= FLT_MAX))
        return FAIL(error, TOSA_BAD_INPUT, "the scale of \"%s\" must be a positive number",
                    tensor->name);
    int64_t zero_point = quantization->zero_point;
    return (zero_point >= dtype_min(tensor->dtype) && zero_point <= dtype_max(tensor->dtype)) ||
           FAIL(error, TOSA_BAD_INPUT, "the zero point of \"%s\", %" PRId64 ", does not fit %s",
                tensor->name, zero_point, type);
}

void tosa_tensor_to_floats(const tosa_tensor *tensor, const tosa_quantization *quantization,
                           float values[])
{
    bool quantized = quantization && quantization->scale != 0;
    float scale = quantized ? (float)quantization->scale : 1;
    double zero_point = quantized ? (double)quantization->zero_point : 0;
    tosa_dtype dtype = tensor->dtype;
    const void *data = tensor->data;
    size_t count = tosa_tensor_count(tensor);
    for (size_t i = 0; dtype_is_float(dtype) && i < count; i++)
        values[i] = load_float(dtype, data, i);
    for (size_t i = 0; !dtype_is_float(dtype) && i < count; i++)
        values[i] = (float)((double)load_int(dtype, data, i) - zero_point) * scale;
}

/* 1 to 7 is a valid shift, divisor and logarithm's argument. Wide integers are often indices or
 * counts of turns, and stay at 1. */
void tosa_tensor_fill_example(const tosa_tensor *tensor)
{
    tosa_dtype dtype = tensor->dtype;
    for (size_t i = 0, count = tosa_tensor_count(tensor); i < count; i++) {
        int value = 1 + (int)(((uint32_t)i * 0x9e3779b9U >> 16) % 7);
        if (dtype_is_float(dtype))
            store_float(dtype, tensor->data, i, value / 8.0);
        else if (dtype == TOSA_BOOL)
            store_int(dtype, tensor->data, i, value % 2);
        else
            store_int(dtype, tensor->data, i, tosa_dtype_size(dtype) <= 2 ? value : 1);
    }
}
