/* From the tables of a file to the IR. Errors are sticky, and lie in `source`. */
#pragma once

#include "base/names.h"
#include "import/flatbuffer/schema.h"
#include "import/flatbuffer/view.h"

/* A tensor of the calling block, and the value that stands for it in the called one. */
struct capture {
    struct value *outer, *inner;
};

/* A block of the file. It is read only once an operator calls it. */
struct scope {
    struct table table;
    struct block *block;  /* NULL until it is called */
    struct scope *caller; /* the first one */
    size_t n_calls;
    int depth;
    struct names tensors;
    size_t n_captures;
    struct capture *captures;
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
    int oldest, version; /* they differ if the file does not hold its version */
    struct table root;
    tosa_graph *graph;
    struct pool scratch;
    struct names scopes, variables;
    struct scope **called; /* by the id of their blocks */
    struct scope *scope;   /* the one being read */
};

static inline size_t get_operator(const struct schema *schema, struct table table,
                                  const char *field, tosa_dtype dtype)
{
    return get_choice(table, field, dtype, schema->operators, schema->n_operators,
                      sizeof *schema->operators);
}

/* version.c */

/* Sets `root`, `schema` and the version, and refuses those that are not supported. */
bool read_version(struct reader *reader);

/* scope.c */

/* Reads the main block, and all that it calls. */
void read_blocks(struct reader *reader);

/* The block of this name, which is then due to be read; or NULL if the file has none. */
struct block *call_block(struct reader *reader, const char *name);

/* The tensor of this name that `scope` sees, or NULL. */
struct tensor *find_tensor(struct reader *reader, struct scope *scope, const char *name);

/* The value of a tensor, or NULL. A variable has a new one for each use. */
struct value *value_of(struct reader *reader, struct scope *scope, struct tensor *tensor);

/* tensor.c */

/* A blank tensor under a name that is new to `scope`, or NULL. */
struct tensor *add_tensor(struct reader *reader, struct scope *scope, const char *name);

void declare_tensors(struct reader *reader, struct table block);

/* The type that a field names; `owner` is the tensor or operator, for a message. */
tosa_dtype get_dtype(struct reader *reader, struct table table, const char *field,
                     const char *owner);

/* Gives `value` the data that the file packs in `bytes`. */
bool unpack_constant(struct reader *reader, struct value *value, struct span bytes);

/* block.c */

void read_block(struct reader *reader);

/* A value with no name in the current block, or NULL. */
struct value *emit_value(struct reader *reader, tosa_dtype dtype, int rank, const int64_t shape[]);

/* Appends a copy of `node` to the current block. Its lists may hold NULL after a failure. */
void emit_node(struct reader *reader, const struct node *node);

/* Refuses the graph for a fault in this operator, and returns false. */
PRINTF_LIKE(4, 5)
bool refuse(struct reader *reader, const struct node *node, tosa_status status, const char *format,
            ...);

/* location.c */

/* Where the exporter says that an operator came from, or NULL. */
const char *read_location(struct reader *reader, struct table op);

/* attributes.c */

/* Fills in `node->attr` from the fields that all versions share, and from those of 1.x. */
void read_attributes(struct reader *reader, struct node *node, struct table table);

/* Reads a list of exactly `count` numbers. */
bool get_exactly(struct reader *reader, const struct node *node, struct table table,
                 const char *field, tosa_dtype dtype, size_t count, int32_t numbers[]);

/* A bound of CLAMP, which the file packs as one element of `dtype`. */
union scalar get_scalar(struct reader *reader, const struct node *node, struct table table,
                        const char *field, tosa_dtype dtype);

/* upgrade.c */

/* Appends the nodes that mean in 1.x what an operator of 0.x does. `op` is its row's. */
void upgrade(struct reader *reader, int op, struct node *node, struct table attribute);
