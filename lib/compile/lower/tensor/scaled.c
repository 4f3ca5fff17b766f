/* Casts to and from block-scaled (MX) tensors. */
#include "kernels/tensor/scaled.h"

#include "compile/lower/tensor/tensor.h"

_Static_assert((int)SCALED_BLOCK == MX_BLOCK, "the kernels know one size of block");

static struct scaled_cast describe_cast(tosa_dtype wide, tosa_dtype narrow)
{
    const struct dtype_row *row = &dtype_rows[narrow];
    return (struct scaled_cast){wide,
                                narrow == TOSA_MXINT8,
                                {row->bits, row->fraction_bits, (1 << row->exponent_bits) / 2 - 1,
                                 (int32_t)narrow_overflow_code(narrow), !row->overflow},
                                (float)scaled_limit(narrow)};
}

bool lower_scaled_cast(struct compiler *c, const struct node *node)
{
    bool narrows = node->op == OP_CAST_TO_BLOCK_SCALED;
    if (!narrows && node->op != OP_CAST_FROM_BLOCK_SCALED)
        return false;
    tosa_dtype from = node->in[0]->dtype, to = node->out[0]->dtype;
    struct scaled_cast cast = narrows ? describe_cast(from, to) : describe_cast(to, from);
    const struct scaled_kernels *kernels = scaled_kernels_at(c->level);
    size_t count = value_count(node->out[0]);
    add_step(c, &(struct draft){"cast_mx", narrows ? kernels->to_blocks : kernels->from_blocks,
                                lasting_copy(c, &cast, sizeof cast), .units = count / MX_BLOCK,
                                .cost = 20 + (double)count / 2, .n_in = node->n_in, .in = node->in,
                                .n_out = node->n_out, .out = node->out});
    return true;
}
