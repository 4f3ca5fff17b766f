/* From the tables of a file to the IR. Errors are sticky, and lie in `source`. */
#pragma once

#include "base/names.h"
#include "format/schema.h"
#include "format/view.h"

/* A block of the file. It is read only once an operator calls it. */
struct listed_block {
    struct table table;
    struct block *block;       /* NULL until it is called */
    struct listed_block *next; /* in the queue of those to read */
};

/* A tensor or shape of the file. It gets a value only once something uses it. */
struct tensor {
    struct value declared; /* with no data, which is still packed in `bytes` */
    struct span bytes;
    struct value *value;
    bool defined; /* by the block's inputs or by an operator */
    bool is_variable;
    size_t variable;
};

struct reader {
    struct source source;
    const struct schema *schema;
    int version;
    tosa_graph *graph;
    struct pool scratch;
    struct names blocks, variables;
    struct listed_block *last; /* of the queue */
    struct block *block;       /* the one being read */
    struct names tensors;      /* of that block */
};

/* load.c */

/* The block of this name, which is then queued to be read; or NULL if the file has none. */
struct block *call_block(struct reader *reader, const char *name);

/* tensor.c */

void declare_tensors(struct reader *reader, struct table block);

/* The type that a field names; `owner` is the tensor or operator, for a message. */
tosa_dtype get_dtype(struct reader *reader, struct table table, const char *field,
                     const char *owner);

/* Gives `value` the data that the file packs in `bytes`. */
bool unpack_constant(struct reader *reader, struct value *value, struct span bytes);

/* block.c */

void read_block(struct reader *reader, struct block *block, struct table table);

/* A value with no name in the current block, or NULL. */
struct value *add_value(struct reader *reader, tosa_dtype dtype, int rank, const int64_t shape[]);

/* Appends a copy of `node` to the current block. Its lists may hold NULL after a failure. */
void add_node(struct reader *reader, const struct node *node);

/* Refuses the graph for a fault in this operator, and returns false. */
PRINTF_LIKE(4, 5)
bool refuse(struct reader *reader, const struct node *node, tosa_status status, const char *format,
            ...);

/* attributes.c */

/* Fills in `node->attr` from the fields that all versions share, and from those of 1.x. */
void read_attributes(struct reader *reader, struct node *node, struct table table);

/* Reads a list of exactly `count` numbers. */
bool get_exactly(struct reader *reader, const struct node *node, struct table table,
                 const char *field, tosa_dtype dtype, size_t count, int32_t numbers[]);

/* A bound of CLAMP, which the file packs as one element of `dtype`. */
union scalar get_scalar(struct reader *reader, const struct node *node, struct table table,
                        const char *field, tosa_dtype dtype);
