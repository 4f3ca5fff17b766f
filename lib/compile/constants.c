/*
 * The constants of a compilation: which are the same in every plan of the model, and how to get the
 * elements of those that folding has put off.
 *
 * A large result of folding, such as transposed weights, is mostly wanted only to be packed, and
 * only by the model's first plan. So it has a recipe in place of data, and an identity by which the
 * cache finds what was made of it before.
 */
#include <string.h>

#include "base/arith.h"
#include "compile/compiler.h"
#include "graph/op.h"

enum {
    SMALL_CONSTANT = 64,   /* bytes that are cheaper to copy than to look up */
    LARGEST_EAGER = 16384, /* passes look at the elements of constants up to this size */
    MAX_RECIPE_DEPTH = 12,
};

struct source {
    struct constant constant;
    struct compiler *c;
    const struct value *value;
    const struct node *recipe; /* NULL if the value has data */
    int depth;                 /* of recipes within recipes */
    const void *computed;      /* from a recipe, and kept because several read it */
    const void *lasting;       /* its elements, where they outlive the compilation */
};

static const void *read_source(struct constant *constant);

static struct source *add_source(struct compiler *c, const struct value *value, struct cache *cache,
                                 const void *identity)
{
    struct source *source = temporary(c, 1, sizeof *source);
    if (source)
        *source = (struct source){{cache, identity, read_source}, c, value};
    return facts(c, value)->source = source;
}

static struct source *source_of(struct compiler *c, const struct value *value)
{
    if (facts(c, value)->source || !value->data)
        return facts(c, value)->source;
    bool in_file = facts(c, value)->original && value->dtype != TOSA_SHAPE;
    return add_source(c, value, in_file ? c->cache : &c->plan->cache, value->data);
}

struct constant *constant_of(struct compiler *c, const struct value *value)
{
    struct source *source = source_of(c, value);
    return source ? &source->constant : NULL;
}

static bool is_view(const struct node *node)
{
    return node->op == OP_RESHAPE || node->op == OP_IDENTITY;
}

/* Whether an operator has no REQUIRE, of those that weights commonly pass through. */
static bool cannot_fail(const struct node *node)
{
    switch (node->op) {
    case OP_CONCAT:
    case OP_IDENTITY:
    case OP_PAD:
    case OP_RESHAPE:
    case OP_REVERSE:
    case OP_SLICE:
    case OP_TILE:
    case OP_TRANSPOSE:
        return true;
    case OP_CAST:
        return dtype_is_float(node->out[0]->dtype) || !dtype_is_float(node->in[0]->dtype);
    case OP_ADD:
    case OP_MUL:
    case OP_SUB:
        return dtype_is_float(node->out[0]->dtype) &&
               (node->op != OP_MUL || (node->in[2]->data && !constant_int(node->in[2], 0)));
    default:
        return false;
    }
}

/* Bytes of scratch memory that it takes to compute a value's operands, and so on down. */
static size_t scratch_for_operands(struct compiler *c, const struct node *node)
{
    size_t total = 0;
    for (size_t i = 0; i < node->n_in; i++) {
        const struct source *operand = facts(c, node->in[i])->source;
        if (operand && operand->recipe && !operand->computed && !operand->lasting)
            total = size_add(size_add(total, scratch_for_operands(c, operand->recipe)),
                             is_view(operand->recipe) ? 0 : size_aligned(value_size(node->in[i])));
    }
    return total;
}

static char *take_scratch(struct compiler *c, size_t size)
{
    if (size >= c->scratch_size) {
        c->scratch_size = size_add(max_int(size, c->scratch_size + c->scratch_size / 2), 256);
        c->scratch = temporary(c, c->scratch_size, 1);
    }
    return c->failed ? NULL : c->scratch;
}

static bool run_node(struct compiler *c, const struct node *node, void *const out[],
                     char **scratch);

/* The elements of a constant, which may lie at `*scratch`. That then moves past them. */
static const void *elements(struct compiler *c, const struct value *value, char **scratch)
{
    struct source *source = facts(c, value)->source;
    if (value->data)
        return value->data;
    if (source->lasting || source->computed)
        return source->lasting ? source->lasting : source->computed;
    if (is_view(source->recipe))
        return elements(c, source->recipe->in[0], scratch);
    void *out = *scratch;
    *scratch += size_aligned(value_size(value));
    return run_node(c, source->recipe, &out, scratch) ? out : NULL;
}

static bool is_cancelled(void *c)
{
    return !may_go_on(c);
}

/* False if a REQUIRE fails, or the compilation. */
static bool run_node(struct compiler *c, const struct node *node, void *const out[], char **scratch)
{
    const void **in = temporary(c, node->n_in, sizeof *in);
    for (size_t i = 0; in && i < node->n_in && !c->failed; i++)
        in[i] = elements(c, node->in[i], scratch);
    struct op_call call = {node,
                           in,
                           out,
                           .end = value_count(node->out[0]),
                           .scratch = temporary(c, op_scratch_size(node), 1),
                           .strict = c->options->strict,
                           .cancelled = is_cancelled,
                           .context = c};
    return may_go_on(c) && op_run(&call);
}

static void settle_operands(struct compiler *c, const struct node *node);

static bool evaluate(struct compiler *c, const struct node *node, void *const out[])
{
    settle_operands(c, node);
    char *scratch = take_scratch(c, scratch_for_operands(c, node));
    return scratch && run_node(c, node, out, &scratch);
}

/* Computes once, for the whole compilation, the recipes below a node that several read. */
static void settle_operands(struct compiler *c, const struct node *node)
{
    for (size_t i = 0; i < node->n_in && !c->failed; i++) {
        struct source *operand = facts(c, node->in[i])->source;
        if (!operand || !operand->recipe || operand->computed || operand->lasting)
            continue;
        if (facts(c, node->in[i])->recipe_uses == 1) {
            settle_operands(c, operand->recipe);
            continue;
        }
        const void *data = read_source(&operand->constant);
        operand->computed =
            data ? checked(c, pool_copy(&c->graph->pool, data, value_size(node->in[i]))) : NULL;
    }
}

static const void *read_source(struct constant *constant)
{
    const struct source *source = (struct source *)constant;
    struct compiler *c = source->c;
    if (source->value->data)
        return may_go_on(c) ? source->value->data : NULL;
    settle_operands(c, source->recipe);
    size_t own = size_aligned(value_size(source->value));
    char *scratch = take_scratch(c, size_add(own, scratch_for_operands(c, source->recipe)));
    return scratch ? elements(c, source->value, &scratch) : NULL;
}

static void copy_elements(void *to, const void *data, const void *params)
{
    if (*(const size_t *)params)
        memcpy(to, data, *(const size_t *)params);
}

const void *lasting_data(struct compiler *c, const struct value *constant)
{
    struct source *source = source_of(c, constant);
    size_t size = value_size(constant);
    if (source && !source->lasting)
        source->lasting = size <= SMALL_CONSTANT && constant->data
                              ? lasting_copy(c, constant->data, size)
                              : checked(c, (void *)constant_derive(&source->constant, copy_elements,
                                                                   &size, sizeof size, size));
    return source ? source->lasting : NULL;
}

static const void *read_identity(struct constant *constant)
{
    return constant->identity;
}

const void *lasting_original(struct compiler *c, const void *data, size_t size)
{
    struct constant constant = {c->cache, data, read_identity};
    return checked(c, (void *)constant_derive(&constant, copy_elements, &size, sizeof size, size));
}

/* Identifying results */

struct operand_key {
    const void *identity; /* or NULL, and the elements follow the key */
    int64_t dtype, rank, shape[TOSA_MAX_RANK];
};

struct node_key {
    derive_fn *none; /* sets it apart from the keys of constant_derive */
    int64_t op, strict, result;
    struct attributes attr;
    struct operand_key operands[];
};

static bool is_named_by_elements(const struct value *value)
{
    return value->dtype == TOSA_SHAPE || (value->data && value_size(value) <= SMALL_CONSTANT);
}

/* Whether a constant is the same in each plan, whatever the shapes of the inputs. */
static bool is_steady(struct compiler *c, const struct value *value)
{
    if (facts(c, value)->follows_shapes)
        return false;
    const struct source *source = is_named_by_elements(value) ? NULL : source_of(c, value);
    return !source || source->constant.cache == c->cache;
}

static struct operand_key operand_key(const struct value *value)
{
    struct operand_key key = {.dtype = value->dtype, .rank = value->rank};
    memcpy(key.shape, value->shape, (size_t)value->rank * sizeof *key.shape);
    return key;
}

/* The entry of `cache` that stands for one of a node's results. */
static struct cache_entry *identify(struct compiler *c, struct cache *cache,
                                    const struct node *node, size_t result)
{
    size_t size = sizeof(struct node_key) + (node->n_in + 1) * sizeof(struct operand_key);
    for (size_t i = 0; i < node->n_in; i++)
        size += is_named_by_elements(node->in[i]) ? value_size(node->in[i]) : 0;
    struct node_key *key = temporary(c, 1, size);
    if (!key)
        return NULL;
    key->op = node->op;
    key->strict = c->options->strict && !cannot_fail(node);
    key->result = (int64_t)result;
    memcpy(&key->attr, &node->attr, sizeof key->attr);
    key->operands[node->n_in] = operand_key(node->out[result]);
    char *tail = (char *)&key->operands[node->n_in + 1];
    for (size_t i = 0; i < node->n_in && !c->failed; i++) {
        const struct value *operand = node->in[i];
        key->operands[i] = operand_key(operand);
        if (is_named_by_elements(operand)) {
            copy_elements(tail, operand->data, &(size_t){value_size(operand)});
            tail += value_size(operand);
        } else if (source_of(c, operand)) {
            key->operands[i].identity = source_of(c, operand)->constant.identity;
        }
    }
    return c->failed ? NULL : checked(c, cache_entry(cache, key, size));
}

/* Folding */

static int recipe_depth(const struct compiler *c, const struct node *node)
{
    int depth = 0;
    for (size_t i = 0; i < node->n_in; i++)
        if (facts(c, node->in[i])->source)
            depth = max_int(depth, facts(c, node->in[i])->source->depth);
    return depth + 1;
}

static void put_off(struct compiler *c, const struct node *node, struct source *source)
{
    if (!source)
        return;
    source->recipe = node;
    source->depth = recipe_depth(c, node);
    for (size_t i = 0; i < node->n_in; i++)
        facts(c, node->in[i])->recipe_uses++;
}

static bool may_be_put_off(const struct compiler *c, const struct node *node)
{
    return node->out[0]->rank > 1 && value_size(node->out[0]) > LARGEST_EAGER &&
           cannot_fail(node) && recipe_depth(c, node) <= MAX_RECIPE_DEPTH;
}

static void fold_view(struct compiler *c, const struct node *node)
{
    struct value *in = node->in[0], *out = node->out[0];
    const struct source *viewed = source_of(c, in);
    struct source *source =
        viewed ? add_source(c, out, viewed->constant.cache, viewed->constant.identity) : NULL;
    if (!source)
        return;
    source->lasting = viewed->lasting;
    if (in->data)
        out->data = in->data;
    else if (may_be_put_off(c, node))
        put_off(c, node, source);
    else
        out->data = source->lasting = lasting_data(c, in);
}

/* Computes a node's results in their entries, unless an earlier plan has. */
static bool fill_entries(struct compiler *c, struct cache *cache, const struct node *node,
                         struct cache_entry *entries[])
{
    void **out = temporary(c, node->n_out, sizeof *out);
    for (size_t i = 0; out && i < node->n_out && !c->failed; i++) {
        if (!entries[i]->data)
            entries[i]->data = checked(c, pool_alloc(&cache->pool, value_size(node->out[i]), 1));
        out[i] = entries[i]->data;
    }
    if (!c->failed && entries[0]->state == CACHE_EMPTY) {
        bool done = evaluate(c, node, out);
        if (!c->failed)
            entries[0]->state = done ? CACHE_FILLED : CACHE_FAILED;
    }
    return !c->failed && entries[0]->state == CACHE_FILLED;
}

bool fold_node(struct compiler *c, const struct node *node)
{
    bool steady = true;
    for (size_t i = 0; i < (is_view(node) ? 1 : node->n_in); i++)
        steady &= is_steady(c, node->in[i]);
    for (size_t i = 0; i < node->n_out; i++)
        facts(c, node->out[i])->follows_shapes =
            !steady || (is_view(node) && node->n_in > 1 && !is_steady(c, node->in[1]));
    if (is_view(node)) {
        fold_view(c, node);
        return !c->failed;
    }

    struct cache *cache = steady ? c->cache : &c->plan->cache;
    struct cache_entry **entries = temporary(c, node->n_out, sizeof *entries);
    for (size_t i = 0; entries && i < node->n_out; i++)
        entries[i] = identify(c, cache, node, i);
    if (!entries || c->failed)
        return false;
    if (may_be_put_off(c, node)) {
        put_off(c, node, add_source(c, node->out[0], cache, entries[0]));
        return !c->failed;
    }
    if (!fill_entries(c, cache, node, entries))
        return false;
    for (size_t i = 0; i < node->n_out; i++) {
        struct source *source = add_source(c, node->out[i], cache, entries[i]);
        if (source)
            source->lasting = node->out[i]->data = entries[i]->data;
    }
    return !c->failed;
}
