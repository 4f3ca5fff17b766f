/* A method's values, and the nodes that move their elements. */
#include "import/pte/pte.h"

enum { EXTERNAL = 1, EXTENDED_HEADER_AT = 8, SEGMENT_BASE_AT = 24 };

struct table pte_value(struct pte *pte, struct list values, int64_t index, enum pte_kind kind)
{
    const char *fields = kind != PTE_TENSOR
                             ? "value"
                             : "scalar_type storage_offset sizes dim_order requires_grad "
                               "data_buffer_idx allocation_info layout shape_dynamism extra";
    struct table value = table_at(values, index, "value", "kind contents");
    return pte->b->failed ? value : get_union(value, "kind", kind, fields);
}

static struct table expect(struct pte *pte, int64_t index, enum pte_kind kind, const char *what)
{
    struct table table = pte_value(pte, pte->values, index, kind);
    if (!table.place)
        emit_fail(pte->b, TOSA_UNSUPPORTED, "the program's value %lld is not %s", (long long)index,
                  what);
    return table;
}

int64_t pte_integer(struct pte *pte, int64_t index)
{
    return get_integer(expect(pte, index, PTE_INT, "an integer"), "value", TOSA_INT64);
}

double pte_real(struct pte *pte, int64_t index)
{
    return get_double(expect(pte, index, PTE_DOUBLE, "a real number"), "value");
}

/* From PyTorch's ScalarType. */
static void read_type(struct pte *pte, struct pte_tensor *tensor)
{
    static const struct {
        int number;
        tosa_dtype dtype;
    } types[] = {{0, TOSA_UINT8}, {1, TOSA_INT8},     {2, TOSA_INT16},    {3, TOSA_INT32},
                 {4, TOSA_INT64}, {5, TOSA_FP16},     {6, TOSA_FP32},     {11, TOSA_BOOL},
                 {15, TOSA_BF16}, {23, TOSA_FP8E5M2}, {24, TOSA_FP8E4M3}, {27, TOSA_UINT16}};
    int number = (int)get_integer(tensor->table, "scalar_type", TOSA_INT8);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].number == number) {
            tensor->type.dtype = dtype_signless(types[i].dtype);
            tensor->type.declared_unsigned = tensor->type.dtype != types[i].dtype;
            return;
        }
    emit_fail(pte->b, TOSA_UNSUPPORTED, "a tensor has PyTorch's scalar type %d%s, which TOSA lacks",
              number, number == 7 ? ", float64" : "");
}

static void read_shape(struct pte *pte, struct pte_tensor *tensor)
{
    struct span sizes = get_integers(tensor->table, "sizes", TOSA_INT32);
    struct span order = get_integers(tensor->table, "dim_order", TOSA_UINT8);
    if (sizes.count > TOSA_MAX_RANK) {
        emit_fail(pte->b, TOSA_UNSUPPORTED, "a tensor has rank %zu, and the limit is %d",
                  sizes.count, TOSA_MAX_RANK);
        return;
    }
    tensor->type.rank = (int)sizes.count;
    tensor->dynamic = get_integer(tensor->table, "shape_dynamism", TOSA_INT8) != 0;
    unsigned seen = 0;
    for (size_t axis = 0; axis < sizes.count && axis < order.count; axis++) {
        tensor->type.shape[axis] = load_int(TOSA_INT32, sizes.data, axis);
        tensor->order[axis] =
            (int32_t)min_int(load_int(TOSA_UINT8, order.data, axis), TOSA_MAX_RANK);
        seen |= tensor->type.shape[axis] < 0 ? 0 : 1U << tensor->order[axis];
    }
    if (seen != (1U << sizes.count) - 1)
        source_fail_at(&pte->source, tensor->table.place,
                       "a tensor's sizes and their order are damaged");
}

struct pte_tensor *pte_tensor(struct pte *pte, int64_t index)
{
    if ((uint64_t)index < pte->values.count && !pte->b->failed && pte->tensors[index])
        return pte->tensors[index];
    struct table table = expect(pte, index, PTE_TENSOR, "a tensor");
    struct pte_tensor *tensor = emit_scratch(pte->b, 1, sizeof *tensor);
    if (!tensor)
        return NULL;
    tensor->table = table;
    read_type(pte, tensor);
    read_shape(pte, tensor);
    return pte->b->failed ? NULL : (pte->tensors[index] = tensor);
}

struct span pte_segment(struct pte *pte, int64_t index, uint64_t offset)
{
    struct source *source = &pte->source;
    struct table segment = table_at(pte->segments, index, "segment", "offset size");
    uint64_t base = 0, size = get_integer(segment, "size", TOSA_INT64);
    if (source->size >= SEGMENT_BASE_AT + sizeof base &&
        memcmp(source->bytes + EXTENDED_HEADER_AT, "eh00", 4) == 0)
        memcpy(&base, source->bytes + SEGMENT_BASE_AT, sizeof base);
    size_t start = size_add(base, get_integer(segment, "offset", TOSA_INT64));
    if (size_add(start, size) > source->size || offset > size)
        source_fail_at(source, segment.place,
                       "the file ends after %zu bytes, before its segment %lld does, so it is "
                       "truncated or damaged",
                       source->size, (long long)index);
    return source->failed ? (struct span){0}
                          : (struct span){source->bytes + start + offset, size - offset};
}

/* The bytes from where a constant, or a buffer's first value, starts. */
static struct span find_data(struct pte *pte, const struct pte_tensor *tensor, bool is_buffer)
{
    size_t index = get_integer(tensor->table, "data_buffer_idx", TOSA_UINT32);
    struct table extra = get_table(tensor->table, "extra", "segments name location");
    const char *fields = "segment offsets";
    if (get_integer(extra, "location", TOSA_INT8) == EXTERNAL)
        emit_fail(
            pte->b, TOSA_UNSUPPORTED,
            "the data of '%s' is in a .ptd file; export the program without external constants",
            get_remark(extra, "name"));
    if (!index || pte->b->failed)
        return (struct span){0};
    struct table where =
        is_buffer ? table_at(get_list(pte->program, "mutable_segments"),
                             get_integer(extra, "segments", TOSA_INT64), "segment", fields)
                  : get_table(pte->program, "constant_segment", fields);
    struct span offsets =
        is_buffer ? get_integers(where, "offsets", TOSA_INT64) : pte->constant_offsets;
    if (index >= offsets.count)
        return get_integers(table_at(pte->constant_buffers, (int64_t)index, "constant", "storage"),
                            "storage", TOSA_UINT8);
    return pte_segment(pte, get_integer(where, "segment", TOSA_UINT32),
                       load_int(TOSA_INT64, offsets.data, index));
}

/* Aligned data in the order of memory. A buffer that the file gives no value starts as zeros. */
static const void *read_data(struct pte *pte, const struct pte_tensor *tensor, bool is_buffer)
{
    struct span bytes = find_data(pte, tensor, is_buffer);
    tosa_dtype dtype = tensor->type.dtype;
    size_t size = value_size(&tensor->type);
    if (bytes.count < size && (bytes.data || !is_buffer))
        source_fail_at(&pte->source, tensor->table.place,
                       "a tensor lacks its data, so the file is damaged");
    if (bytes.data && (uintptr_t)bytes.data % tosa_dtype_size(dtype) == 0 && dtype != TOSA_BOOL)
        return bytes.data;
    uint8_t *copy = emit_expanded(pte->b, size);
    const uint8_t *from = bytes.data;
    for (size_t i = 0; copy && from && i < size; i++)
        copy[i] = dtype == TOSA_BOOL ? from[i] != 0 : from[i];
    return copy;
}

/* A tensor that has memory of its own, and is read before it is written, is a registered buffer. */
static struct value *read_buffer(struct pte *pte, struct pte_tensor *tensor, int64_t index,
                                 const int64_t shape[])
{
    struct graph_builder *b = pte->b;
    const struct value *type = &tensor->type;
    const char *name = get_remark(get_table(tensor->table, "extra", "segments name"), "name");
    name = *name ? name : emit_text(b, "buffer_%lld", (long long)index);
    struct attributes attr = {.variable = emit_variable(b, name, type->dtype, type->rank, shape,
                                                        read_data(pte, tensor, true))};
    return tensor->read = pte_emit(pte, OP_VARIABLE_READ, type->dtype, type->rank, &attr, 0, NULL);
}

struct pte_tensor *pte_operand(struct pte *pte, int64_t index)
{
    struct pte_tensor *tensor = pte_tensor(pte, index);
    if (!tensor || tensor->value)
        return tensor;
    int64_t shape[TOSA_MAX_RANK];
    pte_memory_shape(tensor, shape);
    struct value *value = table_has(tensor->table, "allocation_info")
                              ? read_buffer(pte, tensor, index, shape)
                              : emit_constant(pte->b, tensor->type.dtype, tensor->type.rank, shape,
                                              read_data(pte, tensor, false));
    tensor->value = pte_from_memory(pte, tensor, value);
    return pte->b->failed ? NULL : tensor;
}

struct value *pte_emit(struct pte *pte, enum op op, tosa_dtype dtype, int rank,
                       const struct attributes *attr, size_t n_in, struct value *const in[])
{
    static const int64_t open[TOSA_MAX_RANK] = {-1, -1, -1, -1, -1, -1};
    struct value *out = emit_result(pte->b, "", dtype, rank, open);
    return emit_unchecked(pte->b, op, attr, n_in, in, 1, &out) ? out : NULL;
}

struct value *pte_reshape(struct pte *pte, struct value *value, int rank, const int64_t shape[])
{
    struct value *in[] = {value, emit_shape(pte->b, rank, shape)};
    return value ? pte_emit(pte, OP_RESHAPE, value->dtype, rank, NULL, 2, in) : NULL;
}

static struct value *permute(struct pte *pte, const struct pte_tensor *tensor, struct value *value,
                             bool inverse)
{
    struct attributes attr = {.n_perms = tensor->type.rank};
    bool moves = false;
    for (int axis = 0; axis < attr.n_perms; axis++) {
        attr.perms[inverse ? tensor->order[axis] : axis] = inverse ? axis : tensor->order[axis];
        moves |= tensor->order[axis] != axis;
    }
    return value && moves
               ? pte_emit(pte, OP_TRANSPOSE, value->dtype, attr.n_perms, &attr, 1, &value)
               : value;
}

struct value *pte_to_memory(struct pte *pte, const struct pte_tensor *tensor, struct value *value)
{
    return permute(pte, tensor, value, false);
}

struct value *pte_from_memory(struct pte *pte, const struct pte_tensor *tensor, struct value *value)
{
    return permute(pte, tensor, value, true);
}

void pte_memory_shape(const struct pte_tensor *tensor, int64_t shape[])
{
    for (int axis = 0; axis < tensor->type.rank; axis++)
        shape[axis] = tensor->type.shape[tensor->order[axis]];
}
