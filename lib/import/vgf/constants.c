/* Types and constants. */
#include "import/vgf/module.h"

#include "import/import.h"

enum { NO_ENCODING = -1, MAX_DEPTH = TOSA_MAX_RANK + 1, POLL_COUNT = 1 << 12 };

/* INT4 has become INT8 by now, and INT48 has 64 bits. */
static tosa_dtype read_element(struct module *module, struct spirv_op type)
{
    static const struct {
        uint32_t opcode, width;
        int64_t encoding;
        tosa_dtype dtype;
    } types[] = {
        {SPV_TYPE_BOOL, 0, NO_ENCODING, TOSA_BOOL},   {SPV_TYPE_INT, 8, NO_ENCODING, TOSA_INT8},
        {SPV_TYPE_INT, 16, NO_ENCODING, TOSA_INT16},  {SPV_TYPE_INT, 32, NO_ENCODING, TOSA_INT32},
        {SPV_TYPE_INT, 64, NO_ENCODING, TOSA_INT48},  {SPV_TYPE_FLOAT, 16, NO_ENCODING, TOSA_FP16},
        {SPV_TYPE_FLOAT, 32, NO_ENCODING, TOSA_FP32}, {SPV_TYPE_FLOAT, 16, 0, TOSA_BF16},
        {SPV_TYPE_FLOAT, 8, 4214, TOSA_FP8E4M3},      {SPV_TYPE_FLOAT, 8, 4215, TOSA_FP8E5M2},
    };
    uint32_t width = type.count > 1 ? type.word[1] : 0;
    int64_t encoding =
        type.opcode == SPV_TYPE_FLOAT && type.count > 2 ? (int64_t)type.word[2] : NO_ENCODING;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].opcode == type.opcode && types[i].width == width &&
            types[i].encoding == encoding)
            return types[i].dtype;
    module_fail(module, type, "expected one of TOSA's element types");
    return TOSA_BOOL;
}

static void store_scalar(struct module *module, struct spirv_op scalar, tosa_dtype dtype,
                         uint8_t *data)
{
    size_t size = tosa_dtype_size(dtype);
    if ((scalar.opcode == SPV_CONSTANT) == (dtype == TOSA_BOOL) ||
        scalar.count != 2 + (dtype == TOSA_BOOL ? 0 : (size + 3) / 4))
        module_fail(module, scalar, "a constant does not have the type of its tensor");
    else if (dtype == TOSA_BOOL)
        *data = scalar.opcode == SPV_CONSTANT_TRUE;
    else
        memcpy(data, &scalar.word[2], size);
}

/* Fills `count` zeroed elements. A composite's constituents share them equally. */
static void fill(struct module *module, struct spirv_op constant, tosa_dtype dtype, uint8_t *data,
                 size_t count, int depth)
{
    size_t size = tosa_dtype_size(dtype), parts = constant.count - 2;
    if (depth > MAX_DEPTH || constant.count < 2) {
        module_fail(module, constant, "a constant is cut short, or nests deeper than its rank");
    } else if (constant.opcode == SPV_CONSTANT_COMPOSITE && parts && count % parts == 0) {
        if (count >= POLL_COUNT)
            emit_poll(module->b);
        for (size_t i = 0; i < parts && !module->b->failed; i++)
            fill(module, spirv_definition(module, constant, 2 + i), dtype,
                 data + i * (count / parts) * size, count / parts, depth + 1);
    } else if (constant.opcode == SPV_CONSTANT_REPLICATE) {
        struct spirv_op part = spirv_definition(module, constant, 2);
        struct value type = {0};
        if (!spirv_type(module, spirv_definition(module, part, 0), &type))
            return;
        size_t each = value_count(&type);
        if (!each || count % each) {
            module_fail(module, constant, "a repeated constant does not fit its tensor");
            return;
        }
        fill(module, part, dtype, data, each, depth + 1);
        repeat_bytes(data, each * size, count * size);
    } else if (constant.opcode >= SPV_CONSTANT_TRUE && constant.opcode <= SPV_CONSTANT &&
               count == 1) {
        store_scalar(module, constant, dtype, data);
    } else if (constant.opcode != SPV_CONSTANT_NULL) {
        module_fail(module, constant, "expected a constant of %zu elements", count);
    }
}

/* The shape is a constant array. Its type is not read, so that no type can lead back to itself. */
static void read_dimensions(struct module *module, struct spirv_op shape, struct value *value)
{
    bool repeats = shape.opcode == SPV_CONSTANT_REPLICATE;
    if (!repeats && (shape.opcode != SPV_CONSTANT_COMPOSITE || shape.count != 2U + value->rank))
        module_fail(module, shape, "expected a shape of rank %d", value->rank);
    for (int axis = 0; axis < value->rank; axis++)
        value->shape[axis] = spirv_number(module, shape, repeats ? 2 : 2 + axis);
}

static void read_tensor_type(struct module *module, struct spirv_op type, struct value *value)
{
    value->dtype = read_element(module, spirv_definition(module, type, 1));
    int64_t rank = type.count > 2 ? (int64_t)spirv_number(module, type, 2) : -1;
    if (rank > TOSA_MAX_RANK) {
        emit_fail(module->b, TOSA_UNSUPPORTED, "a tensor has rank %lld, and the limit is %d",
                  (long long)rank, TOSA_MAX_RANK);
        return;
    }
    value->rank = (int)rank;
    for (int axis = 0; axis < value->rank; axis++)
        value->shape[axis] = -1;
    if (type.count > 3)
        read_dimensions(module, spirv_definition(module, type, 3), value);
}

bool spirv_type(struct module *module, struct spirv_op type, struct value *value)
{
    value->rank = 0;
    if (type.opcode == SPV_TYPE_TENSOR) {
        read_tensor_type(module, type, value);
        return !module->b->failed;
    }
    for (; type.opcode == SPV_TYPE_ARRAY && value->rank < TOSA_MAX_RANK;
         type = spirv_definition(module, type, 1))
        value->shape[value->rank++] = spirv_number(module, type, 2);
    value->dtype = read_element(module, type);
    return !module->b->failed;
}

static bool is_in_range(struct module *module, struct spirv_op constant, const struct value *value,
                        const void *data)
{
    tosa_dtype dtype = value->dtype;
    size_t count = dtype == TOSA_INT48 ? value_count(value) : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t element = load_int(dtype, data, i);
        if (element < dtype_min(dtype) || element > dtype_max(dtype))
            return module_fail(module, constant, "a constant of %s holds %lld",
                               tosa_dtype_name(dtype), (long long)element);
    }
    return true;
}

/* The converter writes MLIR's own storage, which has been several things. */
static const void *unpack(struct module *module, struct spirv_op constant,
                          const struct value *value, struct span bytes)
{
    tosa_dtype dtype = value->dtype;
    size_t count = value_count(value), each = tosa_dtype_size(dtype), size = value_size(value);
    bool whole = bytes.count == size, bits = dtype == TOSA_BOOL && bytes.count == (count + 7) / 8;
    if (whole && (uintptr_t)bytes.data % each == 0 && dtype != TOSA_BOOL && dtype != TOSA_INT48)
        return bytes.data;
    if (!whole && !bits && bytes.count != each) {
        module_fail(module, constant, "a constant has %zu bytes of data, but %s %s takes %zu",
                    bytes.count, tosa_dtype_name(dtype), shape_text(value->rank, value->shape).text,
                    size);
        return NULL;
    }
    uint8_t *data = emit_expanded(module->b, size);
    const uint8_t *from = bytes.data;
    if (data && dtype == TOSA_BOOL) {
        for (size_t i = 0; i < count; i++)
            data[i] = (whole ? from[i] : bits ? from[i / 8] >> i % 8 & 1 : from[0]) != 0;
    } else if (data) {
        memcpy(data, from, bytes.count);
        repeat_bytes(data, bytes.count, size);
    }
    return data;
}

bool spirv_constant(struct module *module, struct spirv_op constant, struct value *value)
{
    if (!spirv_type(module, spirv_definition(module, constant, 0), value))
        return false;
    bool shaped = value->rank >= 0;
    for (int axis = 0; axis < value->rank; axis++)
        shaped &= value->shape[axis] > 0;
    if (!shaped)
        return module_fail(module, constant, "expected a constant with a shape");
    if (constant.opcode == SPV_GRAPH_CONSTANT) {
        struct span bytes = segment_constant(module->segment, spirv_word(module, constant, 2));
        value->data = module->b->failed ? NULL : unpack(module, constant, value, bytes);
    } else {
        uint8_t *data = emit_expanded(module->b, value_size(value));
        if (data)
            fill(module, constant, value->dtype, data, value_count(value), 0);
        value->data = data;
    }
    return !module->b->failed && is_in_range(module, constant, value, value->data);
}
