#include "compile/lower/tensor/tensor.h"

#include "base/arith.h"

bool lower_tensor(struct compiler *c, const struct node *node)
{
    static lower_fn *const lowerings[] = {lower_byte_sum, lower_byte_table};
    for (size_t i = 0; i < COUNT_OF(lowerings); i++)
        if (lowerings[i](c, node) || c->failed)
            return true;
    return false;
}
