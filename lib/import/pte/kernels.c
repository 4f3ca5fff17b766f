/* The operators that ExecuTorch leaves around a delegate. */
#include <math.h>

#include "import/pte/pte.h"

/* A call's first argument is the tensor that it reads, and its last the one that it writes. */
struct kernel_call {
    struct pte *pte;
    const int32_t *arguments;
    struct pte_tensor *in, *out;
};

struct pte_kernel {
    const char *name;
    size_t n_arguments; /* at least */
    struct value *(*emit)(const struct kernel_call *call);
};

static struct value *combine(struct pte *pte, enum op op, struct value *value, double number)
{
    struct graph_builder *b = pte->b;
    if (!value)
        return NULL;
    struct value *in[] = {value,
                          dtype_is_float(value->dtype)
                              ? emit_float(b, value->dtype, value->rank, number)
                              : emit_int(b, value->dtype, value->rank, (int64_t)number),
                          op == OP_MUL ? emit_int(b, TOSA_INT8, 1, 0) : NULL};
    return pte_emit(pte, op, value->dtype, value->rank, NULL, op == OP_MUL ? 3 : 2, in);
}

static struct value *cast(struct pte *pte, struct value *value, tosa_dtype dtype)
{
    struct attributes attr = {.any_types = true};
    return value && value->dtype != dtype
               ? pte_emit(pte, OP_CAST, dtype, value->rank, &attr, 1, &value)
               : value;
}

/* The operand as `dtype`, by its value. Before TOSA 1.1, CAST knows no unsigned type. */
static struct value *cast_operand(const struct kernel_call *call, tosa_dtype dtype)
{
    struct value *value = call->in->value;
    if (call->in->type.declared_unsigned && dtype != value->dtype)
        value = combine(call->pte, OP_BITWISE_AND, cast(call->pte, value, TOSA_INT32),
                        (double)dtype_max(dtype_unsigned(value->dtype)));
    return cast(call->pte, value, dtype);
}

/* The scale and the zero point follow the tensor. */
static const tosa_annotation *read_scale(const struct kernel_call *call,
                                         const struct pte_tensor *integers)
{
    struct graph_builder *b = call->pte->b;
    tosa_annotation *annotation = emit_alloc(b, 1, sizeof *annotation);
    if (!annotation)
        return NULL;
    annotation->scale = pte_real(call->pte, call->arguments[1]);
    annotation->zero_point = pte_integer(call->pte, call->arguments[2]);
    if (!isnormal((float)fmin(annotation->scale, 1e38)) ||
        annotation->zero_point != (int32_t)annotation->zero_point ||
        !dtype_is_int(integers->type.dtype, 32))
        emit_fail(b, TOSA_INVALID,
                  "the program quantizes to %s with the scale %g and the zero point %lld",
                  tosa_dtype_name(integers->type.dtype), annotation->scale,
                  (long long)annotation->zero_point);
    return b->failed ? NULL : annotation;
}

/* clamp(round(x * (1 / scale)) + zero_point, least, most), in FP32 and with ties to even. As the
 * bounds are whole, the clamp may come before the rounding. */
static struct value *quantize(const struct kernel_call *call)
{
    struct pte *pte = call->pte;
    const tosa_annotation *q = call->out->annotation = read_scale(call, call->out);
    if (!q)
        return NULL;
    double zero_point = (double)q->zero_point;
    struct attributes bounds = {
        .min.f = (float)((double)pte_integer(pte, call->arguments[3]) - zero_point),
        .max.f = (float)((double)pte_integer(pte, call->arguments[4]) - zero_point)};
    struct value *value = combine(pte, OP_MUL, cast_operand(call, TOSA_FP32), 1 / q->scale);
    value = pte_emit(pte, OP_CLAMP, TOSA_FP32, call->in->type.rank, &bounds, 1, &value);
    if (q->zero_point || call->out->type.declared_unsigned)
        value = combine(pte, OP_ADD, cast(pte, value, TOSA_INT32), zero_point);
    return cast(pte, value, call->out->type.dtype);
}

static struct value *dequantize(const struct kernel_call *call)
{
    struct pte *pte = call->pte;
    const tosa_annotation *q = call->in->annotation = read_scale(call, call->in);
    if (!q)
        return NULL;
    struct value *value = cast_operand(call, TOSA_FP32);
    if (q->zero_point)
        value = combine(pte, OP_SUB, value, (double)q->zero_point);
    return cast(pte, combine(pte, OP_MUL, value, q->scale), call->out->type.dtype);
}

/* It may change the type, and the order in memory, which `value` knows nothing of. */
static struct value *copy(const struct kernel_call *call)
{
    tosa_dtype from = call->in->type.dtype, to = call->out->type.dtype;
    if (dtype_is_float(from) && !dtype_is_float(to)) /* PyTorch truncates, and TOSA rounds */
        emit_missing(call->pte->b,
                     emit_text(call->pte->b, "%s from %s to %s", call->pte->b->spelling,
                               tosa_dtype_name(from), tosa_dtype_name(to)));
    return cast_operand(call, to);
}

/* `self.copy_(source)`, which is how a method writes a buffer. */
static struct value *assign(const struct kernel_call *call)
{
    struct pte_tensor *source = pte_operand(call->pte, call->arguments[1]);
    if (!source)
        return NULL;
    const struct value *type = &call->in->type;
    struct value *value = copy(&(struct kernel_call){call->pte, call->arguments, source, call->in});
    if (value && (source->type.rank != type->rank ||
                  memcmp(source->type.shape, type->shape, sizeof type->shape) != 0))
        emit_missing(call->pte->b, "aten::copy_ between two shapes");
    return call->in->value = value;
}

static struct value *view(const struct kernel_call *call)
{
    if (call->out->dynamic)
        emit_missing(call->pte->b,
                     emit_text(call->pte->b, "%s of an open shape", call->pte->b->spelling));
    return pte_reshape(call->pte, call->in->value, call->out->type.rank, call->out->type.shape);
}

/* A list of integers holds the indices of their values. */
static struct value *permute(const struct kernel_call *call)
{
    struct pte *pte = call->pte;
    struct span axes = get_integers(pte_value(pte, pte->values, call->arguments[1], PTE_INT_LIST),
                                    "value", TOSA_INT64);
    int rank = call->in->type.rank;
    struct attributes attr = {.n_perms = (int32_t)min_int((int64_t)axes.count, TOSA_MAX_RANK)};
    for (int i = 0; i < attr.n_perms; i++) {
        int64_t axis =
            clamp_int(pte_integer(pte, load_int(TOSA_INT64, axes.data, i)), -rank - 1, rank);
        attr.perms[i] = (int32_t)(axis < 0 ? axis + rank : axis);
    }
    return pte_emit(pte, OP_TRANSPOSE, call->in->type.dtype, rank, &attr, 1, &call->in->value);
}

static const struct pte_kernel kernels[] = {
    {"quantized_decomposed::quantize_per_tensor", 7, quantize},
    {"quantized_decomposed::dequantize_per_tensor", 7, dequantize},
    {"cortex_m::quantize_per_tensor", 7, quantize},
    {"cortex_m::dequantize_per_tensor", 7, dequantize},
    {"dim_order_ops::_to_dim_order_copy", 2, copy},
    {"dim_order_ops::_clone_dim_order", 2, copy},
    {"aten::_to_copy", 2, copy},
    {"aten::clone", 2, copy},
    {"aten::alias_copy", 2, copy},
    {"aten::detach_copy", 2, copy},
    {"aten::copy_", 3, assign},
    {"aten::view_copy", 2, view},
    {"executorch_prim::et_view", 2, view},
    {"aten::unsqueeze_copy", 2, view},
    {"aten::permute_copy", 3, permute},
};

const struct pte_kernel *pte_find_kernel(const char *name, const char *overload)
{
    bool usual = !*overload || strcmp(overload, "out") == 0 || strcmp(overload, "default") == 0;
    for (size_t i = 0; usual && i < COUNT_OF(kernels); i++)
        if (strcmp(kernels[i].name, name) == 0)
            return &kernels[i];
    return NULL;
}

void pte_call_kernel(struct pte *pte, const struct pte_kernel *kernel, struct span arguments)
{
    struct graph_builder *b = pte->b;
    if (arguments.count < kernel->n_arguments) {
        emit_fail(b, TOSA_INVALID, "the program calls %s with only %zu arguments", kernel->name,
                  arguments.count);
        return;
    }
    struct kernel_call call = {pte, arguments.data};
    int32_t result = call.arguments[arguments.count - 1];
    b->spelling = kernel->name;
    call.in = pte_operand(pte, call.arguments[0]);
    call.out = pte_tensor(pte, result);
    struct value *value = call.in && call.out ? kernel->emit(&call) : NULL;
    b->spelling = NULL;
    if (!value || b->failed)
        return;
    if (value->dtype != call.out->type.dtype || value->rank != call.out->type.rank)
        emit_fail(b, TOSA_INVALID, "the result of %s does not have its declared type",
                  kernel->name);
    if (!*value->name && value->producer)
        value->name = emit_text(b, "value_%d", result);
    call.out->value = value;
    call.out->input = kernel->emit == view || kernel->emit == permute || kernel->emit == assign
                          ? NULL
                          : call.in->input;
}
