/*
 * The state of compiling one block. Passes (passes/) rewrite its nodes. Then lowering (lower/)
 * walks back from its outputs, and turns each node whose result is needed into steps, together with
 * whichever producers it can absorb.
 *
 * Failure is sticky: a function here that runs out of memory sets `failed` and returns NULL, and
 * each takes a NULL value or node in turn. So a caller checks only what it dereferences.
 */
#pragma once

#include "compile/plan.h"

struct range {
    int64_t low, high;
};

/* What is known of a value. */
struct facts {
    size_t uses;                  /* as an operand, and as an output of the block */
    struct node *user;            /* the last node that reads it, or NULL */
    struct range range;           /* of an integer value, in a run that has not failed */
    struct value *replacement;    /* set by a pass: later nodes read that value instead */
    struct layer *layer;          /* the fused convolution or product that ends in it, or NULL */
    bool needed;                  /* by a step or an output, so lowering must compute it */
    struct value *viewed;         /* the value whose bytes it shares, or NULL */
    bool original;                /* a constant of the model's own graph */
    bool follows_shapes;          /* a constant that depends on the shapes of this plan's inputs */
    struct source *source;        /* of a constant; see constants.c */
    size_t recipe_uses;           /* by the recipes of other constants */
    struct attention *attention;  /* of which it is the first product's result, or the last's */
    const struct stored *held_in; /* the variable whose bytes it is */
    const struct stored *updated; /* the variable that its producer changes, in place of a result */
    const struct node *visit;     /* a mark for one walk over producers: the node that began it */
};

/* A step whose operands have no place yet. */
struct draft {
    const char *name; /* of the kernel, for people: a string literal */
    kernel_fn *kernel;
    const void *params; /* in the plan's memory */
    size_t units;       /* 0 means 1 */
    double cost;
    size_t scratch_size;
    size_t n_in, n_out;
    struct value *const *in, *const *out;
    const char *operators; /* these two are filled in from what lies between `in` and `out` */
    uint64_t macs;
};

struct compiler {
    tosa_graph *graph; /* a copy to rewrite, whose pool holds all that ends with the compilation */
    const tosa_graph *original;
    tosa_plan *plan;
    struct cache *cache; /* the model's; or the plan's own, if it has no model */
    bool is_first;       /* to use the cache */
    const tosa_compile_options *options;
    enum level level;
    const struct program **programs; /* by block, once compiled */
    tosa_error *error;
    bool failed;

    struct block *block;
    struct facts *facts; /* by value; it moves when a value is added */
    size_t n_drafts;
    struct draft *drafts;
    size_t n_sinks;
    struct value **sinks; /* results that nothing reads, but whose REQUIREs a strict run checks */
    char *scratch;        /* for the elements of constants that have none */
    size_t scratch_size;
};

static inline struct facts *facts(const struct compiler *c, const struct value *value)
{
    return &c->facts[value->id];
}

/* The one node that reads a value, if nothing else needs it; or NULL. */
static inline struct node *sole_user(const struct compiler *c, const struct value *value)
{
    return facts(c, value)->uses == 1 ? facts(c, value)->user : NULL;
}

/* Compiles a block, once, with the settings of `outer`. */
const struct program *compile_block(struct compiler *outer, struct block *block);

/* Compiles a block that a lowering wrote, whose inputs are parts of these values of `outer`. */
const struct program *compile_part(struct compiler *outer, struct block *block,
                                   struct value *const wholes[]);

/* Zeroed memory that ends with the compilation, and memory that the plan keeps. */
void *temporary(struct compiler *c, size_t count, size_t size);
void *lasting(struct compiler *c, size_t count, size_t size);
void *lasting_copy(struct compiler *c, const void *bytes, size_t size);
const char *lasting_string(struct compiler *c, const char *text);

/* The plan's copy of a node, without its constants: enough for node_error. */
struct node *lasting_node(struct compiler *c, const struct node *node);

/* Whether a value is a constant. A large one that was folded has no `data`, and no producer. */
static inline bool is_constant(const struct compiler *c, const struct value *value)
{
    return value->data || facts(c, value)->source;
}

/* The way to read and pack any constant, once for all plans; NULL for a value that is none. */
struct constant *constant_of(struct compiler *c, const struct value *value);

/* The one copy of a constant's elements that plans may point to. */
const void *lasting_data(struct compiler *c, const struct value *constant);

/* The same for bytes of the model's own graph that belong to no value of the block. */
const void *lasting_original(struct compiler *c, const void *data, size_t size);

/* Makes constants of the results of a node whose operands all are. False if a REQUIRE fails. */
bool fold_node(struct compiler *c, const struct node *node);

/* False if the compilation has failed, or is cancelled now. Long loops ask. */
bool may_go_on(struct compiler *c);

/* Passes `memory` on, and fails the compilation if it is NULL. */
void *checked(struct compiler *c, void *memory);

struct value *add_value(struct compiler *c, tosa_dtype dtype, int rank, const int64_t shape[]);

/* Borrows `data`, which must last as long as the compilation. */
struct value *add_constant(struct compiler *c, tosa_dtype dtype, int rank, const int64_t shape[],
                           const void *data);

/* An element of a constant integer operand, such as a zero point. */
static inline int64_t constant_int(const struct value *value, size_t index)
{
    return load_int(value->dtype, value->data, index);
}

/* Gives each draft's operands their places, and returns the finished program. */
struct program *place_operands(struct compiler *c);
