/* A .tflite file as data: its tensors and the names of its operators. */
#pragma once

#include "import/flatbuffer/view.h"
#include "import/import.h"

/* The fields of the schema's tables. */
#define SUBGRAPH_FIELDS "tensors inputs outputs operators name"
#define OPERATOR_FIELDS                                                                            \
    "code inputs outputs options_type options custom_options _ _ intermediates custom_offset "     \
    "custom_size options_2_type options_2"

struct model {
    struct source source;
    struct list codes, subgraphs, buffers, metadata;
};

/* UINT8 is held as INT8, with its values and its zero point 128 less. So each operator has one
 * spelling for both, and a tensor is unsigned only where a caller sees it. */
struct tensor {
    const char *name;
    tosa_dtype dtype;
    bool is_unsigned, is_complex, is_resource, is_variable;
    int rank;
    int64_t shape[TOSA_MAX_RANK];
    bool open[TOSA_MAX_RANK]; /* where `shape` is only an example */
    const void *data;         /* of a constant; dense, and as the file has it for UINT8 */

    float scale; /* the first of `scales`, or 0 if it is not quantized */
    int32_t zero_point;
    struct span scales, zero_points; /* one, or one for each index of `channel_axis` */
    int channel_axis;
    /* Or else each `block_size` elements of a row share those of two other tensors, by their
     * indices. That of the zero points may be -1. */
    int32_t block_size, block_scales, block_zeros;

    /* What translation has made of it so far. */
    struct value *value, *imaginary;
    struct value *shown; /* of a result: the value that has its name and its sign */
    struct resource *resource;
    const float *row_sums; /* of dynamic-range weights */
    const struct cut *cut; /* of a SLICE whose length depends on data */
    bool is_empty;         /* it has no elements, and so no value: TOSA has no such tensor */
    bool holds_classes;    /* an operator wrote indices of classes to it */
    size_t variable;       /* if `is_variable` */
};

static inline bool is_quantized(const struct tensor *tensor)
{
    return tensor->scale > 0 && (tensor->dtype == TOSA_INT8 || tensor->dtype == TOSA_INT16);
}

static inline float channel_scale(const struct tensor *tensor, size_t channel)
{
    const float *scales = tensor->scales.data;
    return channel < tensor->scales.count ? scales[channel] : tensor->scale;
}

void tfl_open_model(struct model *model, struct graph_builder *b, struct file file);

/* These fail the builder where the file is damaged, or has what TOSA lacks. */
void tfl_read_tensor(struct model *model, struct list tensors, int64_t index,
                     struct tensor *tensor);
struct span tfl_read_buffer(struct model *model, int64_t index);
struct span tfl_read_custom_options(struct table table);

/* Such as "CONV_2D", or a custom operator's own name. */
const char *tfl_read_code(struct model *model, int64_t index);

/* The elements of a tensor that is stored as `values` and a table of SparsityParameters. */
const void *tfl_densify(struct graph_builder *b, const struct tensor *tensor, struct table sparsity,
                        struct span values);

/* Adds the metadata's normalisation and labels to the annotations of the main block's inputs and
 * outputs. */
void tfl_read_metadata(struct model *model, const struct block *block, tosa_annotation inputs[],
                       tosa_annotation outputs[]);

/* A number in a FlexBuffer whose root is a map. False if it has none of that name. */
bool tfl_flex_number(struct span buffer, const char *name, double *number);
