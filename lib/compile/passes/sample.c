#include "compile/passes/sample.h"

#include <string.h>

#include "base/arith.h"
#include "graph/op.h"

enum { MAX_OPERANDS = 5, MAX_EXAMINED_BYTES = 16384 };

bool is_uniform(const struct value *value)
{
    if (!value->data)
        return false;
    size_t size = value_size(value), each = tosa_dtype_size(value->dtype);
    return size >= each && size <= MAX_EXAMINED_BYTES &&
           memcmp(value->data, (const char *)value->data + each, size - each) == 0;
}

bool has_uniform_parameters(const struct node *node)
{
    if (node->op == OP_TABLE)
        return node->in[1]->data;
    for (size_t i = op_broadcast_operands(node); i < node->n_in; i++)
        if (!is_uniform(node->in[i]))
            return false;
    return true;
}

const void *sample_range(struct compiler *c, const struct value *value, int64_t first)
{
    struct range range = facts(c, value)->range;
    void *samples = temporary(c, SAMPLES, tosa_dtype_size(value->dtype));
    for (size_t i = 0; samples && i < SAMPLES; i++)
        store_int(value->dtype, samples, i, clamp_int(first + (int64_t)i, range.low, range.high));
    return samples;
}

static struct value flattened(const struct value *value, int64_t count)
{
    return (struct value){.name = "", .dtype = value->dtype, .rank = 1, .shape = {count}};
}

const void *sample_node(struct compiler *c, const struct node *node, const void *const samples[])
{
    struct value values[MAX_OPERANDS], *in[MAX_OPERANDS], out = flattened(node->out[0], SAMPLES);
    const void *data[MAX_OPERANDS];
    for (size_t i = 0; i < node->n_in; i++) {
        bool varies = i < op_broadcast_operands(node) && samples[i];
        values[i] = flattened(node->in[i], varies ? SAMPLES : 1);
        values[i].data = data[i] = varies ? samples[i] : node->in[i]->data;
        in[i] = node->op == OP_TABLE && i == 1 ? node->in[i] : &values[i];
    }
    struct node flat = *node;
    flat.in = in;
    flat.out = &(struct value *){&out};
    void *results = temporary(c, SAMPLES, tosa_dtype_size(out.dtype));
    struct op_call call = {&flat, data, &results, .end = SAMPLES, .strict = c->options->strict};
    return !c->failed && op_run(&call) ? results : NULL;
}
