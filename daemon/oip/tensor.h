/* TOSA's tensors in the protocol's terms. */
#pragma once

#include "oip/methods.h"

#define OIP_BYTES "BYTES" /* the datatype of pictures and classes */

/* The type that `dtype` travels as: itself or, where the protocol lacks it, one that holds all its
 * values. The protocol spells each of those as TOSA does. */
tosa_dtype oip_wire_dtype(tosa_dtype dtype);
Inference__DataType oip_config_dtype(tosa_dtype dtype);

/* Of a tensor of integers or BOOL. */
int64_t oip_integer_at(const tosa_tensor *tensor, size_t index);

/* Inputs: inputs.c */

bool oip_has_pictures(const Inference__ModelInferRequest *request);
bool oip_read_inputs(struct oip_call *call, const struct service_reading *reading,
                     struct service_error *error);

/* For a codec's `find_files`: the raw form of the BYTES input of this name. */
bool oip_split_files(const char *name, const void *bytes, size_t size, size_t count,
                     struct picture_file files[], struct service_error *error);

/* Fails if a tensor's parameter of this key puts it in shared memory. */
bool oip_refuse_shared_memory(const char *key, const char *tensor, struct service_error *error);

/* Outputs */

/* Where the request lists an output, which is most likely at `hint`, or SIZE_MAX. */
size_t oip_find_output(const struct oip_call *call, const char *name, size_t hint);

/* A tensor of a response. One of classes has the datatype BYTES, and is in `contents` as well. */
typedef Inference__ModelInferResponse__InferOutputTensor oip_output;

/* Both fill in an output's datatype, shape and raw bytes, which may borrow from `tensor`. The
 * second writes the `depth` best classes in each row of the result's output at `index`. */
bool oip_write_tensor(struct oip_call *call, const tosa_tensor *tensor, oip_output *output,
                      ProtobufCBinaryData *raw, struct service_error *error);
bool oip_write_classes(struct oip_call *call, const struct service_result *result, size_t index,
                       size_t depth, oip_output *output, ProtobufCBinaryData *raw,
                       struct service_error *error);

/* A flat view of a response's tensor, unless it holds classes. */
tosa_tensor oip_view_output(const Inference__ModelInferResponse *response, size_t index);
