#include "import/tflite/model.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { SCHEMA_VERSION = 3 };

void tfl_open_model(struct model *model, struct graph_builder *b, struct file file)
{
    model->source = source_new(b, file.bytes, file.size, 0);
    struct table root = binary_root(&model->source, "version codes subgraphs _ buffers _ metadata");
    int64_t version = get_integer(root, "version", TOSA_UINT32);
    if (version != SCHEMA_VERSION)
        emit_fail(b, TOSA_UNSUPPORTED,
                  "the .tflite file has schema version %" PRId64 ", and tosad reads version %d",
                  version, SCHEMA_VERSION);
    model->codes = get_list(root, "codes");
    model->subgraphs = get_list(root, "subgraphs");
    model->buffers = get_list(root, "buffers");
    model->metadata = get_list(root, "metadata");
}

/* Bytes lie in a table, or behind the FlatBuffer, which cannot pass 2 GB. An offset of 1 is the
 * converter's mark for none. */
static struct span read_bytes(struct table table, const char *inside, const char *offset_name,
                              const char *size_name)
{
    struct source *source = table.source;
    uint64_t offset = (uint64_t)get_integer(table, offset_name, TOSA_INT64);
    uint64_t size = (uint64_t)get_integer(table, size_name, TOSA_INT64);
    if (offset <= 1)
        return get_integers(table, inside, TOSA_UINT8);
    if (offset <= source->size && size <= source->size - offset)
        return (struct span){source->bytes + offset, size};
    source_fail_at(source, table.place,
                   "a buffer of %" PRIu64 " bytes at offset %" PRIu64
                   " passes the end of the file, so it is truncated or damaged",
                   size, offset);
    return (struct span){0};
}

struct span tfl_read_buffer(struct model *model, int64_t index)
{
    return read_bytes(table_at(model->buffers, index, "buffer", "data offset size"), "data",
                      "offset", "size");
}

struct span tfl_read_custom_options(struct table table)
{
    return read_bytes(table, "custom_options", "custom_offset", "custom_size");
}

static const struct type {
    const char *name;
    tosa_dtype dtype;
    enum { LACKING, PLAIN, PACKED, COMPLEX, RESOURCE } kind;
    int bits; /* of one that is packed */
} types[] = {
    {"FLOAT32", TOSA_FP32, PLAIN},
    {"FLOAT16", TOSA_FP16, PLAIN},
    {"INT32", TOSA_INT32, PLAIN},
    {"UINT8", TOSA_UINT8, PLAIN},
    {"INT64", TOSA_INT64, PLAIN},
    {"STRING"},
    {"BOOL", TOSA_BOOL, PLAIN},
    {"INT16", TOSA_INT16, PLAIN},
    {"COMPLEX64", TOSA_FP32, COMPLEX},
    {"INT8", TOSA_INT8, PLAIN},
    {"FLOAT64"},
    {"COMPLEX128"},
    {"UINT64"},
    {"RESOURCE", TOSA_BOOL, RESOURCE},
    {"VARIANT"},
    {"UINT32"},
    {"UINT16"},
    {"INT4", TOSA_INT8, PACKED, 4},
    {"BFLOAT16", TOSA_BF16, PLAIN},
    {"INT2", TOSA_INT8, PACKED, 2},
};

static bool refuse(struct table table, const struct tensor *tensor, const char *what)
{
    return emit_fail(table.source->builder, TOSA_UNSUPPORTED,
                     "the tensor '%s' %s, which tosad does not read; convert the model without it",
                     tensor->name, what);
}

static bool damaged(struct table table, const struct tensor *tensor, const char *what)
{
    return source_fail_at(table.source, table.place, "the tensor '%s' %s", tensor->name, what);
}

static const struct type *read_type(struct table table, struct tensor *tensor)
{
    size_t number = (size_t)get_integer(table, "type", TOSA_UINT8);
    const struct type *type = number < COUNT_OF(types) ? &types[number] : NULL;
    if (!type || type->kind == LACKING) {
        struct graph_builder *b = table.source->builder;
        refuse(table, tensor,
               type ? emit_text(b, "has the type %s", type->name)
                    : emit_text(b, "has the type number %zu", number));
        return types;
    }
    tensor->dtype = dtype_signless(type->dtype);
    tensor->is_unsigned = type->dtype == TOSA_UINT8;
    tensor->is_complex = type->kind == COMPLEX;
    tensor->is_resource = type->kind == RESOURCE;
    return type;
}

static bool read_shape(struct table table, struct tensor *tensor)
{
    struct span shape = get_integers(table, "shape", TOSA_INT32);
    struct span signature = get_integers(table, "shape_signature", TOSA_INT32);
    if (shape.count > TOSA_MAX_RANK)
        return refuse(table, tensor, "has a rank above 6");
    tensor->rank = (int)shape.count;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = load_int(TOSA_INT32, shape.data, axis);
        if (size < -1)
            return damaged(table, tensor, "has a negative dimension");
        tensor->shape[axis] = size < 0 ? 1 : size;
        tensor->open[axis] = size < 0 || (signature.count == shape.count &&
                                          load_int(TOSA_INT32, signature.data, axis) < 0);
    }
    return true;
}

static bool check_channels(struct table table, const struct tensor *tensor)
{
    int axis = tensor->channel_axis;
    if (tensor->scales.count > 1 &&
        (axis < 0 || axis >= tensor->rank || (size_t)tensor->shape[axis] != tensor->scales.count))
        return damaged(table, tensor, "has neither one scale nor one for each channel");
    if (tensor->zero_points.count > 1 && tensor->zero_points.count != tensor->scales.count)
        return damaged(table, tensor, "has a different number of scales and zero points");
    for (size_t i = 0; i < tensor->scales.count; i++)
        if (!isfinite(channel_scale(tensor, i)) || channel_scale(tensor, i) < 0)
            return damaged(table, tensor, "has a scale that is negative or not finite");
    tosa_dtype dtype = tensor->is_unsigned ? TOSA_UINT8 : tensor->dtype;
    for (size_t i = 0; i < tensor->zero_points.count; i++) {
        int64_t zero_point = load_int(TOSA_INT64, tensor->zero_points.data, i);
        if (zero_point != clamp_int(zero_point, dtype_min(dtype), dtype_max(dtype)))
            return damaged(table, tensor, "has a zero point outside the range of its type");
    }
    return true;
}

static void read_blocks(struct table details, struct table table, struct tensor *tensor)
{
    struct span shape = get_integers(details, "shape", TOSA_INT32);
    tensor->block_scales = (int32_t)get_integer(details, "scales", TOSA_INT32);
    tensor->block_zeros = (int32_t)get_integer(details, "zero_points", TOSA_INT32);
    tensor->block_size = (int32_t)(shape.count ? load_int(TOSA_INT32, shape.data, shape.count - 1)
                                               : get_integer(details, "size", TOSA_INT32));
    for (size_t axis = 0; axis + 1 < shape.count; axis++)
        if (load_int(TOSA_INT32, shape.data, axis) != 1)
            refuse(table, tensor, "has blocks that span rows");
    if (tensor->rank < 2 || tensor->block_size < 1 ||
        tensor->shape[tensor->rank - 1] % tensor->block_size)
        refuse(table, tensor, "has blocks that do not fill its rows");
}

/* A bias has scales too, but they follow from those of its operator. Another INT32 has one only for
 * QUANTIZE. */
static void read_quantization(struct table table, struct tensor *tensor)
{
    enum { BLOCKWISE = 2 };
    bool is_bias = tensor->dtype == TOSA_INT32 && tensor->data;
    if (is_bias ||
        (tensor->dtype != TOSA_INT8 && tensor->dtype != TOSA_INT16 && tensor->dtype != TOSA_INT32))
        return;
    struct table parameters =
        get_table(table, "quantization", "_ _ scale zero_point details_type details axis");
    int64_t details = get_integer(parameters, "details_type", TOSA_UINT8);
    if (details > BLOCKWISE)
        refuse(table, tensor, "has scales along several axes");
    if (details == BLOCKWISE) {
        read_blocks(get_table(parameters, "details", "scales zero_points size shape"), table,
                    tensor);
        return;
    }
    tensor->scales = get_reals(parameters, "scale");
    tensor->zero_points = get_integers(parameters, "zero_point", TOSA_INT64);
    tensor->channel_axis = (int)get_integer(parameters, "axis", TOSA_INT32);
    if (!check_channels(table, tensor))
        return;
    /* A dead channel may have the scale 0, and the tensor is quantized all the same. */
    for (size_t i = 0; i < tensor->scales.count && tensor->scale == 0; i++)
        tensor->scale = channel_scale(tensor, i);
    /* So has an INT16 that was always 0 when the converter measured it. */
    if (tensor->dtype == TOSA_INT16 && tensor->scales.count && tensor->scale == 0)
        tensor->scale = FLT_TRUE_MIN;
    if (tensor->scales.count && tensor->zero_points.count)
        tensor->zero_point = (int32_t)load_int(TOSA_INT64, tensor->zero_points.data, 0);
    tensor->zero_point -= tensor->is_unsigned ? 128 : 0;
}

/* The first element is in the lowest bits of its byte. */
static const void *unpack(struct graph_builder *b, const uint8_t *bytes, size_t count, int bits)
{
    int8_t *elements = emit_alloc(b, count, 1);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = (int8_t)(bytes[i * bits / 8] << (8 - bits - i * bits % 8)) >> (8 - bits);
    return elements;
}

static const void *zeros_and_ones(struct graph_builder *b, const uint8_t *bytes, size_t count)
{
    uint8_t *elements = emit_alloc(b, count, 1);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = bytes[i] != 0;
    return elements;
}

static void read_data(struct model *model, struct table table, const struct type *type,
                      struct tensor *tensor)
{
    struct graph_builder *b = model->source.builder;
    int64_t buffer = get_integer(table, "buffer", TOSA_UINT32);
    struct span bytes = buffer ? tfl_read_buffer(model, buffer) : (struct span){0};
    size_t count = shape_count(tensor->rank, tensor->shape);
    size_t bits =
        size_multiply(count, type->bits ? (size_t)type->bits : 8 * tosa_dtype_size(tensor->dtype));
    tensor->is_empty = count == 0;
    if (get_integer(table, "external_buffer", TOSA_UINT32))
        refuse(table, tensor, "has its data in another file");
    if (b->failed || !bytes.count || !count || tensor->is_resource)
        return;
    if (tensor->is_complex)
        refuse(table, tensor, "is a complex constant");
    else if (table_has(table, "sparsity") && type->kind == PLAIN && tensor->dtype != TOSA_BOOL)
        tensor->data =
            tfl_densify(b, tensor, get_table(table, "sparsity", "order blocks levels"), bytes);
    else if (table_has(table, "sparsity"))
        refuse(table, tensor, "is both sparse and narrower than a byte");
    else if (bytes.count < bits / 8 + (bits % 8 != 0))
        damaged(table, tensor,
                emit_text(b, "of the shape %s has only %zu bytes of data",
                          shape_text(tensor->rank, tensor->shape).text, bytes.count));
    else
        tensor->data = type->bits                   ? unpack(b, bytes.data, count, type->bits)
                       : tensor->dtype == TOSA_BOOL ? zeros_and_ones(b, bytes.data, count)
                                                    : bytes.data;
}

void tfl_read_tensor(struct model *model, struct list tensors, int64_t index, struct tensor *tensor)
{
    struct table table = table_at(tensors, index, "tensor",
                                  "shape type buffer name quantization is_variable sparsity "
                                  "shape_signature _ _ external_buffer");
    tensor->name = get_remark(table, "name");
    tensor->is_variable = get_bool(table, "is_variable");
    const struct type *type = read_type(table, tensor);
    if (!read_shape(table, tensor))
        return;
    read_data(model, table, type, tensor);
    read_quantization(table, tensor);
}
