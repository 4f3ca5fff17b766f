/* A module's graph. Each OpExtInst is one TOSA operator: its attributes, then its inputs. */
#include "graph/check.h"
#include "import/naming.h"
#include "import/operators.h"
#include "import/vgf/module.h"

#define TOSA_SET "TOSA.001000.1"
#define DEBUG_SET "NonSemantic.Graph.DebugInfo.1"

/* Of OpExtInst. */
enum { RESULT_TYPE, RESULT_ID, SET, NUMBER, FIRST_OPERAND };
enum { DEBUG_OPERATION = 2, MAX_RESULTS = 2, MAX_SHAPE = 2 * TOSA_MAX_RANK };

struct value *match_scalar(struct graph_builder *b, struct value *value, int rank)
{
    if (!value || (value->rank == 1 && dims_differ(value->shape[0], 1)) ||
        value->rank + rank != 1 || value->rank < 0 || rank < 0)
        return value;
    static const int64_t one[] = {1};
    struct value *in[] = {value, emit_shape(b, rank, one)};
    struct value *out = emit_result(b, "", value->dtype, rank, one);
    return emit_unchecked(b, OP_RESHAPE, NULL, 2, in, 1, &out) ? out : NULL;
}

bool is_declared_as(const struct value *value, const struct value *declared)
{
    bool agree = value->rank == declared->rank;
    for (int axis = 0; agree && axis < value->rank; axis++)
        agree = !dims_differ(value->shape[axis], declared->shape[axis]);
    return value->dtype == declared->dtype && (agree || value->rank < 0 || declared->rank < 0);
}

static struct value *read_operand(struct module *module, struct spirv_op user, uint32_t index)
{
    struct definition *definition = spirv_id(module, user, index);
    struct spirv_op source = spirv_definition(module, user, index);
    struct value constant = {0};
    if (source.opcode == SPV_EXT_INST &&
        spirv_definition(module, source, RESULT_TYPE).opcode == SPV_TYPE_STRUCT)
        module_fail(module, user, "an operand is a struct, not a tensor");
    else if (!definition->value && spirv_constant(module, source, &constant))
        definition->value =
            emit_constant(module->b, constant.dtype, constant.rank, constant.shape, constant.data);
    return module->b->failed ? NULL : definition->value;
}

/* A shape is a constant tensor of INT32. */
static struct value *to_shape(struct module *module, struct spirv_op user,
                              const struct value *tensor)
{
    if (!tensor || !tensor->data || tensor->dtype != TOSA_INT32 ||
        value_count(tensor) > MAX_SHAPE) {
        module_fail(module, user, "expected a constant shape");
        return NULL;
    }
    int64_t entries[MAX_SHAPE];
    for (size_t i = 0; i < value_count(tensor); i++)
        entries[i] = load_int(TOSA_INT32, tensor->data, i);
    return emit_shape(module->b, (int)value_count(tensor), entries);
}

static void read_attribute(struct module *module, struct spirv_op user, uint32_t index,
                           struct node *node, const struct attribute *attribute)
{
    struct value value = {0};
    if (!spirv_constant(module, spirv_definition(module, user, index), &value))
        return;
    struct literal literal = {.count = value_count(&value), .is_real = dtype_is_float(value.dtype)};
    if (literal.is_real)
        literal.real = load_float(value.dtype, value.data, 0);
    for (size_t i = 0; !literal.is_real && i < literal.count && i < COUNT_OF(literal.numbers); i++)
        literal.numbers[i] = load_int(value.dtype, value.data, i);
    set_attribute(module->b, node, attribute, &literal);
}

/* Results are named after their ids, as a disassembler shows them. */
static struct value *add_result(struct module *module, struct spirv_op type, uint32_t id)
{
    struct graph_builder *b = module->b;
    struct value declared = {0};
    spirv_type(module, type, &declared);
    size_t segment = module->segment->index;
    const char *name = segment ? emit_text(b, "s%zu_t%u", segment, id) : emit_text(b, "t%u", id);
    return emit_result(b, name, declared.dtype, declared.rank, declared.shape);
}

/* Several results come as a struct. Returns their count. */
static size_t add_results(struct module *module, struct spirv_op op, struct value *out[])
{
    struct spirv_op type = spirv_definition(module, op, RESULT_TYPE);
    bool several = type.opcode == SPV_TYPE_STRUCT;
    for (uint32_t i = 0; i < (several ? MAX_RESULTS : 1); i++) {
        out[i] = add_result(module, several ? spirv_definition(module, type, 1 + i) : type,
                            spirv_word(module, op, RESULT_ID));
        if (several && out[i])
            out[i]->name = emit_text(module->b, "%s_%u", out[i]->name, i);
    }
    return several ? MAX_RESULTS : 1;
}

static void read_operator(struct module *module, struct spirv_op op,
                          const struct operator_form *form)
{
    struct graph_builder *b = module->b;
    uint32_t first = FIRST_OPERAND;
    while (form->attributes[first - FIRST_OPERAND])
        first++;
    const struct op_row *row = op_row(form->op);
    size_t n_in = op.count > first ? op.count - first : 0,
           n_words = (strlen(row->operands) + 1) / 3;
    struct value **in = emit_scratch(b, n_in, sizeof *in), *out[MAX_RESULTS];
    for (size_t i = 0; i < n_in && !b->failed; i++) {
        in[i] = read_operand(module, op, first + i);
        if (i < n_words && *operand_word(row, i) == 's')
            in[i] = to_shape(module, op, in[i]);
    }
    size_t n_out = add_results(module, op, out);
    if (b->failed)
        return;
    bool scalar = form->op == OP_ARGMAX && n_in && in[0]->rank == 1;
    if (scalar)
        out[0]->rank = 0;
    struct node *node = emit_unchecked(b, form->op, NULL, n_in, in, n_out, out);
    for (uint32_t i = FIRST_OPERAND; i < first && !b->failed; i++)
        read_attribute(module, op, i, node, form->attributes[i - FIRST_OPERAND]);
    spirv_id(module, op, RESULT_ID)->value = scalar ? match_scalar(b, out[0], 1) : out[0];
}

/* The name of the instruction set of an OpExtInst, cut if it is longer than any that we know. */
static const char *set_of(struct module *module, struct spirv_op op)
{
    struct spirv_op set = spirv_definition(module, op, SET);
    if (set.opcode != SPV_EXT_INST_IMPORT || set.count > 32)
        module_fail(module, op, "expected the name of an instruction set");
    return module->b->failed ? "" : spirv_string(module, set, 1);
}

static void read_extended(struct module *module, struct spirv_op op)
{
    struct graph_builder *b = module->b;
    const char *set = set_of(module, op);
    uint32_t number = spirv_word(module, op, NUMBER);
    const struct operator_form *form = strcmp(set, TOSA_SET) ? NULL : operator_by_number(number);
    if (!form && strncmp(set, "NonSemantic.", strlen("NonSemantic.")) != 0)
        emit_missing(
            b, emit_text(b, "instruction %u of %s", number, import_text(b, set, strlen(set))));
    else if (form && !b->n_missing)
        read_operator(module, op, form);
}

static void read_extract(struct module *module, struct spirv_op extract)
{
    const struct value *first = spirv_id(module, extract, 2)->value;
    uint32_t member = spirv_word(module, extract, 3);
    if (first && first->producer && member < first->producer->n_out)
        spirv_id(module, extract, 1)->value = first->producer->out[member];
    else
        module_fail(module, extract, "expected one of an operator's results");
}

/* The variables of an entry point, each of which is bound to a resource: inputs, then outputs. */
struct interface {
    struct spirv_op entry;
    uint32_t first, n_inputs;
};

static struct value **resource_of(struct module *module, struct interface interface, uint64_t index)
{
    uint32_t at = min_int((int64_t)(interface.first + index), UINT32_MAX);
    const struct definition *variable = spirv_id(module, interface.entry, at);
    return module->b->failed ? NULL
                             : segment_resource(module->segment, variable->set, variable->binding);
}

static void read_input(struct module *module, struct interface interface, struct spirv_op input)
{
    struct value **resource = resource_of(module, interface, spirv_number(module, input, 2));
    struct value type = {0};
    if (!spirv_type(module, spirv_definition(module, input, 0), &type))
        return;
    struct value *value = match_scalar(module->b, *resource, max_int(type.rank, 1));
    if (!value || !is_declared_as(value, &type))
        module_fail(module, input,
                    "the graph takes %s %s, which no input or earlier segment gives it",
                    tosa_dtype_name(type.dtype), SHAPE_OF(&type));
    spirv_id(module, input, 1)->value = value;
}

static void read_output(struct module *module, struct interface interface, struct spirv_op output)
{
    uint64_t index = (uint64_t)interface.n_inputs + spirv_number(module, output, 1);
    struct value **resource = resource_of(module, interface, index);
    if (resource)
        *resource = read_operand(module, output, 0);
}

static void read_graph(struct module *module, struct spirv_op entry, const char *name)
{
    struct graph_builder *b = module->b;
    struct spirv_op graph = spirv_definition(module, entry, 0);
    struct interface interface = {entry, 2 + strlen(name) / sizeof(uint32_t),
                                  spirv_word(module, spirv_definition(module, graph, 0), 1)};
    if (graph.opcode != SPV_GRAPH)
        module_fail(module, entry, "the entry point is no graph");
    for (struct spirv_op at = instruction_after(module, graph);
         at.opcode != SPV_GRAPH_END && !b->failed; at = instruction_after(module, at)) {
        if (at.opcode == SPV_EXT_INST)
            read_extended(module, at);
        else if (!at.opcode)
            module_fail(module, graph, "the graph has no end");
        else if (b->n_missing || at.opcode == SPV_LINE || at.opcode == SPV_NO_LINE)
            continue;
        else if (at.opcode == SPV_COMPOSITE_EXTRACT)
            read_extract(module, at);
        else if (at.opcode == SPV_GRAPH_INPUT && at.count == 3)
            read_input(module, interface, at);
        else if (at.opcode == SPV_GRAPH_SET_OUTPUT && at.count == 2)
            read_output(module, interface, at);
        else
            module_fail(module, at, "a graph of TOSA's has no instruction %u of %u operands",
                        at.opcode, at.count);
    }
}

/* The converter's --emit-debug-info gives a graph, a location, and the results that came of it. */
static void read_location(struct module *module, struct spirv_op note)
{
    if (spirv_word(module, note, NUMBER) != DEBUG_OPERATION ||
        strcmp(set_of(module, note), DEBUG_SET) != 0)
        return;
    struct spirv_op string = spirv_definition(module, note, FIRST_OPERAND + 1);
    if (string.opcode != SPV_STRING)
        return;
    const char *text = spirv_string(module, string, 1);
    if (!source_charge(&module->segment->vgf->modules, strlen(text)))
        return;
    text = import_text(module->b, text, strlen(text));
    for (uint32_t i = FIRST_OPERAND + 2; i < note.count; i++) {
        const struct value *result = spirv_id(module, note, i)->value;
        if (result && result->producer)
            result->producer->location = text;
    }
}

void spirv_read(struct segment *segment, struct span words, size_t offset, const char *entry)
{
    struct module module = {.b = segment->vgf->b,
                            .segment = segment,
                            .words = words.data,
                            .n_words = words.count,
                            .offset = offset};
    if (!module_open(&module))
        return;
    bool found = false;
    for (struct spirv_op at = instruction_at(&module, SPV_HEADER_WORDS); at.opcode;
         at = instruction_after(&module, at)) {
        if (at.opcode == SPV_GRAPH_ENTRY_POINT && !found &&
            strcmp(spirv_string(&module, at, 1), entry) == 0) {
            found = true;
            read_graph(&module, at, entry);
        } else if (at.opcode == SPV_EXT_INST) {
            read_location(&module, at);
        }
    }
    if (!found)
        module_fail(&module, (struct spirv_op){0}, "the module has no graph named '%s'", entry);
}
