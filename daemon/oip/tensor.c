#include "oip/tensor.h"

#include <string.h>

tosa_dtype oip_wire_dtype(tosa_dtype dtype)
{
    switch (dtype) {
    case TOSA_INT4:
        return TOSA_INT8;
    case TOSA_INT48:
    case TOSA_SHAPE:
        return TOSA_INT64;
    default:
        return dtype != TOSA_BF16 && tosa_array_of(&(tosa_tensor){.dtype = dtype}).kind == 'V'
                   ? TOSA_FP32
                   : dtype;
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

bool oip_refuse_shared_memory(const char *key, const char *tensor, struct service_error *error)
{
    return strcmp(key, "shared_memory_region") != 0 ||
           OIP_BAD_REQUEST(error, "'%s' is in shared memory, which is not supported", tensor);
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
