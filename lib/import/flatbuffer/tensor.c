/* The tensors, shapes, variables and constant data of a block. */
#include <string.h>

#include "import/flatbuffer/reader.h"

tosa_dtype get_dtype(struct reader *reader, struct table table, const char *field,
                     const char *owner)
{
    const struct schema *schema = reader->schema;
    size_t number = get_choice(table, field, TOSA_UINT32, schema->types, schema->n_types,
                               sizeof *schema->types);
    if (number < schema->n_types && schema->types[number].dtype >= 0)
        return schema->types[number].dtype;
    if (schema == &schema_0 && strcmp(get_choice_text(table, field, TOSA_UINT32), "FLOAT") == 0)
        return TOSA_FP32; /* as 0.40 and before spell it */
    if (number == 0)
        source_fail(&reader->source, TOSA_INVALID, "'%s' has no %s", owner, field);
    else
        source_fail(&reader->source, TOSA_UNSUPPORTED, "'%s' has the %s %s, which TOSA %s lacks",
                    owner, field, get_choice_text(table, field, TOSA_UINT32),
                    reader->graph->info.version);
    return TOSA_BOOL;
}

static bool is_narrow(tosa_dtype dtype)
{
    return dtype != TOSA_BOOL && dtype_width(dtype) < 8;
}

static size_t packed_size(const struct reader *reader, tosa_dtype dtype, size_t count)
{
    if (is_narrow(dtype))
        return bits_size(dtype, count);
    bool old = reader->version < VERSION_1_0;
    if (dtype == TOSA_INT48 || (old && dtype == TOSA_SHAPE))
        return size_multiply(count, 6);
    return size_multiply(count, old && dtype == TOSA_BF16 ? 4 : tosa_dtype_size(dtype));
}

/* Takes the types whose elements the IR does not hold as the file does. */
static void unpack_element(tosa_dtype dtype, const uint8_t *bytes, void *data, size_t i)
{
    if (dtype == TOSA_BOOL) {
        store_int(dtype, data, i, bytes[i] != 0);
    } else if (dtype != TOSA_BF16) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + 6 * i, 6);
        store_int(dtype, data, i, (int64_t)(bits << 16) >> 16);
    } else {
        float wide;
        memcpy(&wide, bytes + 4 * i, 4);
        store_float(dtype, data, i, wide);
    }
}

static bool is_static(const struct value *value)
{
    for (int axis = 0; axis < value->rank; axis++)
        if (value->shape[axis] < 0)
            return false;
    return value->rank >= 0;
}

bool unpack_constant(struct reader *reader, struct value *value, struct span bytes)
{
    struct source *source = &reader->source;
    if (!is_static(value))
        return source_fail(source, TOSA_INVALID, "the constant '%s' has an open dimension",
                           value->name);
    tosa_dtype dtype = value->dtype;
    size_t count = value_count(value), size = value_size(value);
    if (bytes.count < packed_size(reader, dtype, count))
        return source_fail(
            source, TOSA_INVALID, "the constant '%s' has %zu bytes of data, but %s %s takes %zu",
            value->name, bytes.count, tosa_dtype_name(dtype),
            shape_text(value->rank, value->shape).text, packed_size(reader, dtype, count));
    if (is_narrow(dtype) && count) {
        value->data = bytes.data;
        value->packed = true;
        return source_charge(source, size); /* the verifier may unpack it */
    }
    bool as_is = dtype != TOSA_BOOL && packed_size(reader, dtype, 2) == 2 * tosa_dtype_size(dtype);
    if (as_is && count && (uintptr_t)bytes.data % tosa_dtype_size(dtype) == 0) {
        value->data = bytes.data;
        return true;
    }
    void *data = source_charge(source, size)
                     ? source_allocated(source, pool_alloc(source->pool, size, 1))
                     : NULL;
    if (data && as_is && count)
        memcpy(data, bytes.data, size);
    for (size_t i = 0; data && !as_is && i < count; i++)
        unpack_element(dtype, bytes.data, data, i);
    value->data = data;
    return data != NULL;
}

static void read_shape(struct reader *reader, struct value *value, struct table table)
{
    struct span shape = get_integers(table, "shape", TOSA_INT32);
    if (shape.count > TOSA_MAX_RANK) {
        source_fail(&reader->source, TOSA_UNSUPPORTED,
                    "tensor '%s' has rank %zu, and a rank above %d is not supported", value->name,
                    shape.count, TOSA_MAX_RANK);
        return;
    }
    value->rank = get_bool(table, "is_unranked") ? -1 : (int)shape.count;
    for (int axis = 0; axis < value->rank; axis++) {
        value->shape[axis] = load_int(TOSA_INT32, shape.data, axis);
        if (value->shape[axis] < -1)
            source_fail(&reader->source, TOSA_INVALID,
                        "tensor '%s' has the negative dimension %lld", value->name,
                        (long long)value->shape[axis]);
    }
}

/* A file too large for one FlatBuffer keeps its constants behind it, at an offset above 1. */
static struct span read_data(struct source *source, const char *name, struct table table)
{
    struct span inside = get_integers(table, "data", TOSA_UINT8);
    uint64_t offset = get_integer(table, "offset", TOSA_INT64);
    uint64_t size = get_integer(table, "size", TOSA_INT64);
    if (offset <= 1 || inside.count)
        return inside;
    if (source->outline)
        source_fail(source, TOSA_UNSUPPORTED,
                    "the data of '%s' lay behind the binary file, and its text form has lost it",
                    name);
    else if (offset > source->size || size > source->size - offset)
        source_fail_at(source, offset,
                       "the file ends after %zu bytes, before the data of '%s' does", source->size,
                       name);
    return source->failed ? inside : (struct span){source->bytes + offset, size};
}

static bool add_variable(struct reader *reader, const struct value *declared, const char *name)
{
    tosa_graph *graph = reader->graph;
    struct variable *variables =
        pool_grow(&graph->pool, graph->variables, graph->n_variables, sizeof *variables);
    if (!source_allocated(&reader->source, variables))
        return false;
    graph->variables = variables;
    variables[graph->n_variables] =
        (struct variable){*declared, reader->scope->caller ? NULL : declared->name};
    variables[graph->n_variables++].value.name = name;
    return true;
}

/* Each block that uses a variable declares it again, and any of them may give its initial value. */
static void declare_variable(struct reader *reader, struct tensor *tensor, const char *name)
{
    void **slot = names_slot(&reader->variables, &reader->scratch, name);
    if (!source_allocated(&reader->source, slot))
        return;
    const struct tensor *first = *slot;
    const struct value *declared = &tensor->declared;
    tensor->variable = first ? first->variable : reader->graph->n_variables;
    if (!first && !add_variable(reader, declared, name))
        return;
    *slot = tensor;
    struct value *value = &reader->graph->variables[tensor->variable].value;
    if (value->dtype != declared->dtype || value->rank != declared->rank ||
        memcmp(value->shape, declared->shape, sizeof value->shape) != 0)
        source_fail(&reader->source, TOSA_INVALID,
                    "the variable '%s' is declared with two types or shapes", name);
    else if (tensor->bytes.count && !value->data)
        unpack_constant(reader, value, tensor->bytes);
}

struct tensor *add_tensor(struct reader *reader, struct scope *scope, const char *name)
{
    struct tensor *tensor = pool_alloc(&reader->scratch, 1, sizeof *tensor);
    void **slot = tensor ? names_slot(&scope->tensors, &reader->scratch, name) : NULL;
    if (!source_allocated(&reader->source, slot))
        return NULL;
    if (*slot || !*name)
        source_fail(&reader->source, TOSA_INVALID, "block '%s' has %s '%s'", scope->block->name,
                    *slot ? "two tensors named" : "a tensor with the empty name", name);
    return *slot = tensor;
}

static struct tensor *declare(struct reader *reader, struct table table)
{
    struct source *source = &reader->source;
    const char *name = get_name(table, "name");
    struct tensor *tensor = add_tensor(reader, reader->scope, name);
    if (!tensor)
        return NULL;
    tensor->declared.name = name;
    tensor->bytes = read_data(source, name, table);
    return source->failed ? NULL : tensor;
}

static void declare_tensor(struct reader *reader, struct table table)
{
    struct tensor *tensor = declare(reader, table);
    if (!tensor)
        return;
    struct value *value = &tensor->declared;
    if (has_choice(table, "scale_type") || has_choice(table, "block_shape"))
        source_fail(&reader->source, TOSA_UNSUPPORTED,
                    "'%s' has a block-scaled tensor type, which is not supported; "
                    "the operators named *_BLOCK_SCALED are",
                    value->name);
    tosa_dtype dtype = get_dtype(reader, table, "type", value->name);
    value->dtype = dtype_signless(dtype);
    value->declared_unsigned = dtype != value->dtype;
    read_shape(reader, value, table);
    const char *variable_name = get_name(table, "variable_name");
    tensor->is_variable = get_bool(table, "variable");
    if (tensor->is_variable && !reader->source.failed)
        declare_variable(reader, tensor, *variable_name ? variable_name : value->name);
}

/* The "rank" of a shape is its length. */
static void declare_shape(struct reader *reader, struct table table)
{
    struct tensor *tensor = declare(reader, table);
    if (!tensor)
        return;
    tensor->declared.dtype = TOSA_SHAPE;
    tensor->declared.rank = 1;
    tensor->declared.shape[0] = get_integer(table, "rank", TOSA_UINT32);
}

void declare_tensors(struct reader *reader, struct table block)
{

    for (struct list list = get_list(block, "tensors"); list_has_more(&list);)
        declare_tensor(reader, next_table(&list, reader->schema->tensor_fields));
    for (struct list list = get_list(block, "shapes"); list_has_more(&list);)
        declare_shape(reader, next_table(&list, "name rank data"));
}
