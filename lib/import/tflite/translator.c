#include "import/tflite/quantize.h"

struct value *tfl_fail(struct translator *t, tosa_status status, const char *format, ...)
{
    tosa_error cause = {0};
    va_list arguments;
    va_start(arguments, format);
    error_vappend(&cause, format, arguments);
    va_end(arguments);
    emit_fail(t->b, status, "%s%s%s", t->b->spelling ? t->b->spelling : "",
              t->b->spelling ? ": " : "", cause.message);
    return &t->no_value;
}

/* Tensors */

bool tfl_has(const struct translator *t, size_t input)
{
    return input < t->frame.inputs.count && load_int(TOSA_INT32, t->frame.inputs.data, input) >= 0;
}

struct tensor *tfl_tensor(struct translator *t, struct span indices, size_t place)
{
    int64_t index = place < indices.count ? load_int(TOSA_INT32, indices.data, place) : -1;
    if (index < 0)
        tfl_fail(t, TOSA_INVALID, "it lacks its %s %zu",
                 indices.data == t->frame.inputs.data ? "input" : "output", place);
    else if ((size_t)index >= t->frame.list.count)
        tfl_fail(t, TOSA_INVALID, "it refers to tensor %" PRId64 ", but there are only %zu", index,
                 t->frame.list.count);
    if (t->b->failed)
        return &t->no_tensor;
    struct tensor **slot = &t->frame.tensors[index];
    if (!*slot && (*slot = emit_alloc(t->b, 1, sizeof **slot)))
        tfl_read_tensor(&t->model, t->frame.list, index, *slot);
    return t->b->failed ? &t->no_tensor : *slot;
}

static struct value *change_sign(struct translator *t, struct value *x, bool to_unsigned)
{
    struct graph_builder *b = t->b;
    struct attributes attr = {
        .scale32 = true, .input_unsigned = !to_unsigned, .output_unsigned = to_unsigned};
    return OP(t, RESCALE, TOSA_INT8, &attr, x, emit_int(b, TOSA_INT32, 1, 1 << 30),
              emit_int(b, TOSA_INT8, 1, 30), emit_int(b, TOSA_INT8, 1, to_unsigned ? INT8_MIN : 0),
              emit_int(b, TOSA_INT8, 1, to_unsigned ? 0 : INT8_MIN));
}

struct value *tfl_shown(struct translator *t, const struct tensor *tensor, struct value *value)
{
    if (!tensor->is_unsigned)
        return value;
    struct value *shown = change_sign(t, value, true);
    shown->declared_unsigned = true;
    return shown;
}

struct value *tfl_held(struct translator *t, const struct tensor *tensor, struct value *shown)
{
    if (!tensor->is_unsigned)
        return shown;
    shown->declared_unsigned = true;
    return change_sign(t, shown, false);
}

/* LiteRT starts a variable tensor at the real value 0. */
static struct value *read_variable(struct translator *t, struct tensor *tensor)
{
    size_t count = shape_count(tensor->rank, tensor->shape);
    void *initial = emit_alloc(t->b, count, tosa_dtype_size(tensor->dtype));
    if (initial && tensor->dtype == TOSA_INT8)
        memset(initial, tensor->zero_point, count);
    struct attributes attr = {.variable = emit_variable(t->b, tensor->name, tensor->dtype,
                                                        tensor->rank, tensor->shape, initial)};
    tensor->variable = attr.variable;
    return tfl_op(t, OP_VARIABLE_READ, tensor->dtype, &attr, 0, NULL);
}

void tfl_update(struct translator *t, size_t input, struct value *value)
{
    struct tensor *tensor = tfl_in(t, input);
    if (!tensor->is_variable)
        tfl_fail(t, TOSA_INVALID, "its state '%s' is not a variable", tensor->name);
    tfl_value(t, tensor);
    tensor->value = value;
    emit_unchecked(t->b, OP_VARIABLE_WRITE, &(struct attributes){.variable = tensor->variable}, 1,
                   &value, 0, NULL);
}

struct value *tfl_value(struct translator *t, struct tensor *tensor)
{
    if (t->b->failed)
        return &t->no_value;
    if (tensor->cut)
        return tfl_fail(t, TOSA_UNSUPPORTED,
                        "the shape of '%s' depends on data, which TOSA cannot express",
                        tensor->name);
    const char *obstacle = tensor->is_empty      ? "is empty"
                           : tensor->imaginary   ? "is complex"
                           : tensor->is_resource ? "is a resource"
                           : tensor->block_size  ? "has a scale for each block"
                                                 : NULL;
    if (obstacle)
        return tfl_fail(t, TOSA_UNSUPPORTED, "the tensor '%s' %s, which tosad cannot take here",
                        tensor->name, obstacle);
    if (tensor->value)
        return tensor->value;
    if (tensor->is_variable)
        return tensor->value = read_variable(t, tensor);
    if (!tensor->data)
        return tfl_fail(t, TOSA_INVALID,
                        "the tensor '%s' has no data, and no earlier operator writes it",
                        tensor->name);
    struct value *constant =
        tfl_constant(t, tensor->dtype, tensor->rank, tensor->shape, tensor->data);
    constant->name = tensor->name;
    return tensor->value = tfl_held(t, tensor, constant);
}

struct value *tfl_ranked(struct translator *t, size_t input, int rank)
{
    struct value *x = tfl_operand(t, input);
    if (x->rank == rank)
        return x;
    return tfl_fail(t, TOSA_INVALID, "'%s' has the shape %s, but must have rank %d",
                    tfl_in(t, input)->name, SHAPE_OF(x), rank);
}

/* The converter may know a dimension that our inference leaves open. The verifier holds it to that
 * once the inputs' shapes are there. */
static void close_dimensions(const struct tensor *tensor, struct value *value)
{
    bool has_signature = memchr(tensor->open, true, sizeof tensor->open);
    for (int axis = 0; has_signature && tensor->rank == value->rank && axis < value->rank; axis++)
        if (value->shape[axis] == OPEN && !tensor->open[axis])
            value->shape[axis] = tensor->shape[axis];
}

void tfl_give(struct translator *t, size_t output, struct value *value)
{
    struct tensor *tensor = tfl_out(t, output);
    if (value->dtype == TOSA_FP32 && is_quantized(tensor))
        value = tfl_quantize(t, value, tensor);
    else if (dtype_is_float(value->dtype) && dtype_is_float(tensor->dtype))
        value = tfl_cast(t, value, tensor->dtype);
    if (value->dtype != tensor->dtype)
        tfl_fail(t, TOSA_INVALID, "it gives %s, but '%s' is %s", tosa_dtype_name(value->dtype),
                 tensor->name, tosa_dtype_name(tensor->dtype));
    if (*value->name || value->id < t->frame.first_value)
        value = UNARY(t, IDENTITY, value);
    if (t->b->failed)
        return;
    close_dimensions(tensor, value);
    tensor->value = value;
    tensor->is_empty = false;
    tensor->shown = tfl_shown(t, tensor, value);
    tensor->shown->name = tensor->name;
}

/* Subgraphs */

struct table tfl_enter(struct translator *t, int64_t subgraph)
{
    struct table table = table_at(t->model.subgraphs, subgraph, "subgraph", SUBGRAPH_FIELDS);
    struct list list = get_list(table, "tensors");
    t->frame =
        (struct frame){subgraph, list, emit_alloc(t->b, list.count, sizeof(struct tensor *))};
    return table;
}

static void move_complex(struct translator *t, const struct builtin *builtin)
{
    struct tensor *in = tfl_in(t, 0), whole = *in;
    struct value *parts[] = {whole.value, whole.imaginary};
    in->imaginary = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        in->value = parts[i];
        parts[i] = builtin->translate(t, builtin->variant);
    }
    *in = whole;
    tfl_give(t, 0, parts[0]);
    tfl_out(t, 0)->imaginary = parts[1];
}

static void translate_operator(struct translator *t, struct table table)
{
    const char *name = tfl_read_code(&t->model, get_integer(table, "code", TOSA_UINT32));
    const struct builtin *builtin = names_find(&t->builtins, name);
    t->b->spelling = name;
    if (!builtin) {
        tfl_fail(t, TOSA_UNSUPPORTED, "tosad lacks this operator");
        return;
    }
    struct frame *frame = &t->frame;
    frame->table = table;
    frame->inputs = get_integers(table, "inputs", TOSA_INT32);
    frame->outputs = get_integers(table, "outputs", TOSA_INT32);
    frame->options = get_table(table, table_has(table, "options_2") ? "options_2" : "options",
                               builtin->options ? builtin->options : "");
    if (t->b->failed)
        return;
    frame->first_value = t->b->block->n_values;
    if (builtin->moves && tfl_in(t, 0)->imaginary) {
        move_complex(t, builtin);
        return;
    }
    struct value *result = builtin->translate(t, builtin->variant);
    if (result)
        tfl_give(t, 0, result);
}

void tfl_translate(struct translator *t, struct table subgraph)
{
    struct graph_builder *b = t->b;
    const char *spelling = b->spelling, *location = b->location;
    if (++t->depth > MAX_NESTING)
        tfl_fail(t, TOSA_TOO_LARGE, "subgraphs nest deeper than the limit of %d", MAX_NESTING);
    struct list operators = get_list(subgraph, "operators");
    for (size_t i = 0; list_has_more(&operators); i++) {
        b->location = t->frame.subgraph
                          ? emit_text(b, "operator %zu of subgraph %" PRId64, i, t->frame.subgraph)
                          : emit_text(b, "operator %zu", i);
        translate_operator(t, next_table(&operators, OPERATOR_FIELDS));
    }
    t->depth--;
    b->spelling = spelling;
    b->location = location;
}
