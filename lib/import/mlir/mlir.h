/*
 * TOSA as MLIR's text. A first pass notes where the functions, variables, aliases and resources
 * are, since any of them may follow its use. Then the main function is read, a statement at a time.
 */
#pragma once

#include "import/mlir/statement.h"
#include "import/operators.h"

struct mlir {
    struct scanner s;
    struct graph_builder *b;
    struct names resources; /* from a name to where its string is in the text */
    struct names symbols;   /* from a name to its struct symbol */
    int depth;              /* of regions and calls */
    size_t n_calls;
};

/* A function or a variable. */
struct symbol {
    struct statement statement;
    bool declared; /* the variable is in the graph, */
    size_t index;  /* at this index */
};

/* The values that one region names. */
struct region {
    struct mlir *mlir;
    struct region *outer; /* whose values it may use too; or NULL */
    struct block *block;
    const char *prefix; /* for the names of its values */
    struct names names;
    size_t n_borrowed;
    struct value *(*borrowed)[2]; /* a value of `outer`, and the one that stands for it here */
    size_t n_results;
    struct value **results;
};

/* types.c */

struct mlir_type {
    tosa_dtype dtype;
    int rank;
    int64_t shape[TOSA_MAX_RANK];
    bool is_unsigned;
    /* torch-mlir works out variances, and compares with scalars, in f64. That is read as FP32. */
    bool is_double;
    const tosa_annotation *annotation; /* if it has one scale */
};

bool mlir_type(struct mlir *mlir, size_t place, struct mlir_type *type);

/* The same, for an input or output of the graph. */
bool mlir_edge_type(struct mlir *mlir, size_t place, struct mlir_type *type);

/* Leaves the rank and shape as they are. */
bool mlir_element_type(struct mlir *mlir, size_t place, struct mlir_type *type);

/* A value of the current block, of the type at `place`. */
struct value *mlir_value(struct mlir *mlir, size_t place, const char *name);

/* constants.c */

/* Reads the number that comes next: a real one if `dtype` is, and else an integer of its range. */
union scalar mlir_number(struct scanner *s, tosa_dtype dtype);

/* The data of elements such as `dense<...> : type`, and their type. NULL after a failure. */
const void *mlir_elements(struct mlir *mlir, size_t place, struct mlir_type *type);

/* `dtype` is that of a BOUND. */
bool mlir_literal(struct mlir *mlir, size_t place, tosa_dtype dtype, struct literal *literal);

/* location.c */

/* What the statement's `loc` says, or else its line. */
const char *mlir_location(struct scanner *s, const struct statement *statement);

/* region.c */

struct region_arguments {
    struct items names; /* where they stand before the region, and not in its label */
    size_t count;
    struct value *const *values; /* what is passed, or NULL for the graph's inputs */
    bool inlined;                /* the arguments are those values, and not new inputs like them */
};

/* Reads the region at `place` into the current block, and sets its `results`. */
bool region_read(struct region *region, size_t place, struct region_arguments *arguments);

/* The values of a statement's operands, in scratch memory; or NULL. */
struct value **region_operands(struct region *region, const struct statement *statement);

/* New values of the statement's result types, with the names of its results; or NULL. */
struct value **region_results(struct region *region, const struct statement *statement);

/* Binds a statement's results. */
void region_define(struct region *region, const struct statement *statement, size_t count,
                   struct value **values);

/* operation.c and control.c */

void mlir_operation(struct region *region, const struct statement *statement);
void mlir_control(struct region *region, const struct statement *statement, enum op op);
void mlir_call(struct region *region, const struct statement *statement);

/* mlir.c */

/* Notes a function or a variable. */
struct symbol *mlir_define(struct mlir *mlir, const struct statement *statement);

/* The symbol of that `kind`, such as "func.func", which is named at `place`; or NULL. */
struct symbol *mlir_symbol(struct mlir *mlir, const struct statement *user, size_t place,
                           const char *kind);
