/* The inputs of a ModelInfer request: tensors, and pictures as BYTES. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "oip/tensor.h"
#include "util/size.h"

typedef Inference__ModelInferRequest__InferInputTensor input_tensor;

static bool is_bytes(const input_tensor *given)
{
    return strcmp(given->datatype, OIP_BYTES) == 0;
}

bool oip_has_pictures(const Inference__ModelInferRequest *request)
{
    for (size_t i = 0; i < request->n_inputs; i++)
        if (is_bytes(request->inputs[i]))
            return true;
    return false;
}

/* Clients mostly keep the signature's order, so the search starts at `hint`. */
static const tosa_tensor *find_input(const tosa_signature *signature, const char *name, size_t hint)
{
    for (size_t i = 0; i < signature->n_inputs; i++) {
        const tosa_tensor *input = &signature->inputs[(hint + i) % signature->n_inputs];
        if (strcmp(input->name, name) == 0)
            return input;
    }
    return NULL;
}

static bool check_input(const input_tensor *given, struct service_error *error)
{
    for (size_t i = 0; i < given->n_shape; i++)
        if (given->shape[i] < 0)
            return OIP_BAD_REQUEST(error, "the shape of input '%s' has the dimension %" PRId64,
                                   given->name, given->shape[i]);
    for (size_t i = 0; i < given->n_parameters; i++)
        if (!oip_refuse_shared_memory(given->parameters[i]->key, given->name, error))
            return false;
    return true;
}

/* Tensors */

static bool add_tensor(struct oip_call *call, size_t index, const tosa_tensor *wanted,
                       const struct service_reading *reading, struct service_error *error)
{
    const input_tensor *given = ((Inference__ModelInferRequest *)call->request)->inputs[index];
    const struct service_model *model = reading->model;
    size_t position = wanted - model->signature.inputs;
    bool real = call->real && tosa_card_describe(model->card)->quantization[position].scale;
    tosa_tensor sent = {.dtype = real ? TOSA_FP32 : oip_wire_dtype(wanted->dtype)};
    if (strcmp(given->datatype, tosa_dtype_name(sent.dtype)) != 0)
        return OIP_BAD_REQUEST(error, "input '%s' has the datatype '%s', but the model takes %s%s",
                               given->name, given->datatype, tosa_dtype_name(sent.dtype),
                               real ? " in a run with real numbers" : "");
    if (given->n_shape > TOSA_MAX_RANK + 1)
        return OIP_BAD_REQUEST(error, "input '%s' has rank %zu, but the model takes rank %d",
                               given->name, given->n_shape, wanted->rank);
    tosa_array array = tosa_array_of(&sent);
    for (size_t i = 0; i < given->n_shape; i++)
        array.shape[array.rank++] = given->shape[i];
    return call->in.codec->add_input(call, index, array, reading, error);
}

/* Pictures */

bool oip_split_files(const char *name, const void *bytes, size_t size, size_t count,
                     struct picture_file files[], struct service_error *error)
{
    const char *at = bytes;
    size_t found = 0;
    for (uint32_t length; found < count && size >= sizeof length; found++) {
        memcpy(&length, at, sizeof length);
        size_t whole = sizeof length + le32toh(length);
        if (whole > size)
            break;
        files[found] = (struct picture_file){at + sizeof length, le32toh(length)};
        at += whole;
        size -= whole;
    }
    return (found == count && !size) ||
           OIP_BAD_REQUEST(
               error,
               "input '%s' must be %zu elements of BYTES, each with its length in the 4 "
               "bytes before it",
               name, count);
}

static bool add_pictures(struct oip_call *call, size_t index, const struct service_reading *reading,
                         struct service_error *error)
{
    const input_tensor *given = ((Inference__ModelInferRequest *)call->request)->inputs[index];
    size_t count = 1;
    for (size_t i = 0; i < given->n_shape; i++)
        count = size_multiply(count, given->shape[i]);
    if (!count || count > call->body_size)
        return OIP_BAD_REQUEST(
            error, "the shape of input '%s' must count its pictures, as [1] does", given->name);
    struct picture_file *files = scratch_take(&call->scratch, count, sizeof *files);
    if (!files)
        return service_fail_no_memory(error);
    tosa_error cause;
    return call->in.codec->find_files(call, index, count, files, error) &&
           (picture_add(reading->model->card, reading->inputs, given->name, count, files,
                        reading->max_pixels, reading->guard, &cause) ||
            service_fail_tosa(error, &cause));
}

bool oip_read_inputs(struct oip_call *call, const struct service_reading *reading,
                     struct service_error *error)
{
    const Inference__ModelInferRequest *request = call->request;
    tosa_error cause;
    if (call->bare)
        return call->in.codec->add_bare(call, reading, error);
    for (size_t i = 0; i < request->n_inputs; i++) {
        const input_tensor *given = request->inputs[i];
        const tosa_tensor *wanted = find_input(&reading->model->signature, given->name, i);
        if (!wanted) { /* the codec's refusal lists the names that would do */
            tosa_array none = {.kind = 'u', .item_size = 1};
            tosa_inputs_add(reading->inputs, given->name, &none, &cause);
            return service_fail_tosa(error, &cause);
        }
        if (!check_input(given, error) ||
            !(is_bytes(given) ? add_pictures(call, i, reading, error)
                              : add_tensor(call, i, wanted, reading, error)))
            return false;
    }
    return true;
}
