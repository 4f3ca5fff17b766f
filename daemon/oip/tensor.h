/* TOSA's tensors in the protocol's terms. */
#pragma once

#include "oip/methods.h"

/* The type that `dtype` travels as: itself or, where the protocol lacks it, one that holds all its
 * values. The protocol spells each of those as TOSA does. */
tosa_dtype oip_wire_dtype(tosa_dtype dtype);
Inference__DataType oip_config_dtype(tosa_dtype dtype);

/* Of a tensor of integers or BOOL. */
int64_t oip_integer_at(const tosa_tensor *tensor, size_t index);

/* Where the request lists an output, which is most likely at `hint`, or SIZE_MAX. */
size_t oip_find_output(const struct oip_call *call, const char *name, size_t hint);

/* A tensor of a response. One of classes has the datatype BYTES, and is in `contents` as well. */
typedef Inference__ModelInferResponse__InferOutputTensor oip_output;

/* Both fill in an output's datatype, shape and raw bytes, which may borrow from `tensor`. The
 * second writes the `count` highest elements of each sample, as "score:index". */
bool oip_write_tensor(struct oip_call *call, const tosa_tensor *tensor, oip_output *output,
                      ProtobufCBinaryData *raw, struct service_error *error);
bool oip_write_classes(struct oip_call *call, const tosa_tensor *tensor, size_t count,
                       oip_output *output, ProtobufCBinaryData *raw, struct service_error *error);

/* A flat view of a response's tensor, unless it holds classes. */
tosa_tensor oip_view_output(const Inference__ModelInferResponse *response, size_t index);
