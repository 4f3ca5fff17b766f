/* Operators that leave their bytes as they are cost no step. */
#include <string.h>

#include "compile/lower/lower.h"

bool lower_view(struct compiler *c, const struct node *node)
{
    if (node->op != OP_RESHAPE && node->op != OP_IDENTITY)
        return false;
    facts(c, node->out[0])->viewed = node->in[0];
    facts(c, node->in[0])->needed = true;
    return true;
}

static bool copy_bytes(const void *params, const struct work *work)
{
    size_t size = *(const size_t *)params;
    if (size)
        memcpy(work->out[0], work->in[0], size);
    return true;
}

void add_copy(struct compiler *c, struct value *from, struct value *to)
{
    size_t size = value_size(from);
    add_step(c, &(struct draft){"copy", copy_bytes, lasting_copy(c, &size, sizeof size),
                                .cost = (double)size / 16, .n_in = 1, .in = &from, .n_out = 1,
                                .out = &to});
}
