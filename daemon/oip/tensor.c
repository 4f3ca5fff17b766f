#include "oip/tensor.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CLASSES (1 << 20)
#define CLASS_BOUND 64 /* bytes of a length, a number, a colon and an index */

tosa_dtype oip_wire_dtype(tosa_dtype dtype)
{
    switch (dtype) {
    case TOSA_INT4:
        return TOSA_INT8;
    case TOSA_INT48:
    case TOSA_SHAPE:
        return TOSA_INT64;
    case TOSA_FP8E4M3:
    case TOSA_FP8E5M2:
        return TOSA_FP32;
    default:
        return dtype;
    }
}

Inference__DataType oip_config_dtype(tosa_dtype dtype)
{
    char name[16];
    snprintf(name, sizeof name, "TYPE_%s", tosa_dtype_name(oip_wire_dtype(dtype)));
    return protobuf_c_enum_descriptor_get_value_by_name(&inference__data_type__descriptor, name)
        ->value;
}

int64_t oip_integer_at(const tosa_tensor *tensor, size_t index)
{
    switch (oip_wire_dtype(tensor->dtype)) {
    case TOSA_INT8:
        return ((const int8_t *)tensor->data)[index];
    case TOSA_INT16:
        return ((const int16_t *)tensor->data)[index];
    case TOSA_INT32:
        return ((const int32_t *)tensor->data)[index];
    case TOSA_INT64:
        return ((const int64_t *)tensor->data)[index];
    case TOSA_UINT16:
        return ((const uint16_t *)tensor->data)[index];
    case TOSA_UINT32:
        return ((const uint32_t *)tensor->data)[index];
    default:
        return ((const uint8_t *)tensor->data)[index];
    }
}

size_t oip_find_output(const struct oip_call *call, const char *name, size_t hint)
{
    const Inference__ModelInferRequest *request = call->request;
    for (size_t i = 0; i < request->n_outputs; i++) {
        size_t at = (hint + i) % request->n_outputs;
        if (strcmp(request->outputs[at]->name, name) == 0)
            return at;
    }
    return SIZE_MAX;
}

static bool widen_to_fp32(struct oip_call *call, tosa_tensor *tensor)
{
    float *values = scratch_take(&call->scratch, tosa_tensor_count(tensor), sizeof *values);
    if (!values)
        return false;
    tosa_tensor_to_floats(tensor, NULL, values);
    tensor->dtype = TOSA_FP32;
    tensor->data = values;
    return true;
}

bool oip_write_tensor(struct oip_call *call, const tosa_tensor *tensor, oip_output *output,
                      ProtobufCBinaryData *raw, struct service_error *error)
{
    tosa_tensor sent = *tensor;
    tosa_dtype dtype = oip_wire_dtype(tensor->dtype);
    if (dtype == TOSA_FP32 && tensor->dtype != dtype && !widen_to_fp32(call, &sent))
        return service_fail_no_memory(error);
    output->datatype = (char *)tosa_dtype_name(dtype);
    output->n_shape = tensor->rank;
    output->shape = (int64_t *)tensor->shape;
    *raw = (ProtobufCBinaryData){tosa_tensor_size(&sent), sent.data};
    return true;
}

tosa_tensor oip_view_output(const Inference__ModelInferResponse *response, size_t index)
{
    ProtobufCBinaryData raw = response->raw_output_contents[index];
    tosa_tensor tensor = {.rank = 1, .data = raw.data};
    tosa_dtype_find(response->outputs[index]->datatype, &tensor.dtype);
    tensor.shape[0] = raw.len / tosa_dtype_size(tensor.dtype);
    return tensor;
}

/* Classes */

struct score {
    int64_t key; /* in the order of the values, with NaN lowest */
    size_t index;
};

static int64_t key_at(const tosa_tensor *tensor, size_t index)
{
    if (tensor->dtype != TOSA_FP32)
        return oip_integer_at(tensor, index);
    float value = ((const float *)tensor->data)[index];
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (isnan(value))
        return INT64_MIN;
    return bits < 0 ? -(bits & INT32_MAX) : bits;
}

static int highest_first(const void *left, const void *right)
{
    const struct score *a = left, *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* Appends an element of BYTES, which is its length and its text, and returns the text. */
static ProtobufCBinaryData append_class(ProtobufCBinaryData *raw, const tosa_tensor *row,
                                        size_t index)
{
    tosa_tensor element = {.dtype = row->dtype == TOSA_BOOL ? TOSA_UINT8 : row->dtype};
    element.data = (char *)row->data + index * tosa_dtype_size(row->dtype);
    char list[CLASS_BOUND];
    *tosa_json_write_data(list, &element) = '\0';
    const char *number = list + strspn(list, "[\"");

    uint8_t *text = raw->data + raw->len + sizeof(uint32_t);
    size_t length = sprintf((char *)text, "%.*s:%zu", (int)strcspn(number, "\"]"), number, index);
    uint32_t prefix = htole32(length);
    memcpy(text - sizeof prefix, &prefix, sizeof prefix);
    raw->len += sizeof prefix + length;
    return (ProtobufCBinaryData){length, text};
}

bool oip_write_classes(struct oip_call *call, const tosa_tensor *tensor, size_t count,
                       oip_output *output, ProtobufCBinaryData *raw, struct service_error *error)
{
    tosa_tensor all = *tensor;
    if (strchr("fV", tosa_array_of(tensor).kind) && !widen_to_fp32(call, &all))
        return service_fail_no_memory(error);
    size_t rows = all.rank > 1 && all.shape[0] > 1 ? all.shape[0] : 1;
    size_t width = tosa_tensor_count(&all) / rows;
    count = count < width ? count : width;
    if (rows * count > MAX_CLASSES)
        return service_fail(error, SERVICE_TOO_LARGE, "too_large",
                            "%zu classes of '%s' are past the limit of %d", rows * count,
                            tensor->name, MAX_CLASSES);

    struct score *scores = scratch_take(&call->scratch, width, sizeof *scores);
    ProtobufCBinaryData *classes = scratch_take(&call->scratch, rows * count, sizeof *classes);
    int64_t *shape = scratch_take(&call->scratch, 2, sizeof *shape);
    *raw = (ProtobufCBinaryData){0, scratch_take(&call->scratch, rows * count, CLASS_BOUND)};
    output->contents = oip_new(call, &inference__infer_tensor_contents__descriptor);
    if (call->scratch.failed)
        return service_fail_no_memory(error);

    for (size_t r = 0; r < rows; r++) {
        tosa_tensor row = {.dtype = all.dtype, .rank = 1, .shape = {width}, .data = all.data};
        row.data = tosa_tensor_sample(&row, r);
        for (size_t i = 0; i < width; i++)
            scores[i] = (struct score){key_at(&row, i), i};
        qsort(scores, width, sizeof *scores, highest_first);
        for (size_t i = 0; i < count; i++)
            classes[r * count + i] = append_class(raw, &row, scores[i].index);
    }
    shape[0] = rows;
    shape[1] = count;
    output->datatype = "BYTES";
    output->n_shape = rows > 1 ? 2 : 1;
    output->shape = rows > 1 ? shape : shape + 1;
    output->contents->n_bytes_contents = rows * count;
    output->contents->bytes_contents = classes;
    return true;
}
