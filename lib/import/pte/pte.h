/*
 * An ExecuTorch program: a FlatBuffer of methods, with large data behind it. A method is a list of
 * instructions on numbered values. Those that call a delegate hold the model as TOSA or as VGF, and
 * the few around them become operators of the same graph.
 */
#pragma once

#include "import/flatbuffer/view.h"

/* What the reader knows of a value that is a tensor. */
struct pte_tensor {
    struct table table;
    struct value type;            /* where `dynamic`, its dimensions are upper bounds */
    int32_t order[TOSA_MAX_RANK]; /* its axes as memory has them, the outermost first */
    bool dynamic;
    struct value *value; /* with its axes in PyTorch's order; NULL until it is read or written */
    struct value *input; /* the graph's input whose shape it has kept, or NULL */
    const tosa_annotation *annotation;
    struct value *read; /* of a buffer that outlives a run: what it held at first */
};

struct pte {
    struct graph_builder *b;
    struct source source;
    struct table program, method;
    struct list values, segments, constant_buffers, delegate_data;
    struct span constant_offsets;
    struct pte_tensor **tensors; /* of each value, once it is met */
    size_t n_calls;
};

/* tensors.c. An argument is the index of a value. */

enum pte_kind { PTE_INT = 2, PTE_DOUBLE = 4, PTE_TENSOR = 5, PTE_INT_LIST = 7 };

/* The table of a value of that kind, or an absent one. */
struct table pte_value(struct pte *pte, struct list values, int64_t index, enum pte_kind kind);

/* These fail the builder if the value is of another kind. */
int64_t pte_integer(struct pte *pte, int64_t index);
double pte_real(struct pte *pte, int64_t index);
struct pte_tensor *pte_tensor(struct pte *pte, int64_t index);

/* The same, with its `value`: a constant or a buffer gets one at its first use. */
struct pte_tensor *pte_operand(struct pte *pte, int64_t index);

/* The bytes of a segment behind the FlatBuffer, from `offset` on. */
struct span pte_segment(struct pte *pte, int64_t index, uint64_t offset);

/* Appends a node whose result has that type and rank. The verifier infers its dimensions, which
 * are not known until a delegate has said which are open. */
struct value *pte_emit(struct pte *pte, enum op op, tosa_dtype dtype, int rank,
                       const struct attributes *attr, size_t n_in, struct value *const in[]);
struct value *pte_reshape(struct pte *pte, struct value *value, int rank, const int64_t shape[]);

/* Between the order of a tensor's axes in PyTorch and in memory. */
struct value *pte_to_memory(struct pte *pte, const struct pte_tensor *tensor, struct value *value);
struct value *pte_from_memory(struct pte *pte, const struct pte_tensor *tensor,
                              struct value *value);
void pte_memory_shape(const struct pte_tensor *tensor, int64_t shape[]);

/* kernels.c and delegate.c */

struct pte_kernel;
const struct pte_kernel *pte_find_kernel(const char *name, const char *overload);
void pte_call_kernel(struct pte *pte, const struct pte_kernel *kernel, struct span arguments);

bool pte_runs_delegate(const char *backend);
void pte_call_delegate(struct pte *pte, struct table delegate, struct span arguments);

/* tree.c */

/* Fills `count` names, first with those of a serialized pytree's leaves, after the keys of its
 * dictionaries, and else with "". Returns how many are leaves. */
size_t pte_name_leaves(struct graph_builder *b, const char *tree, size_t count,
                       const char *names[]);
