#include "import/vgf/module.h"

enum { SPV_MAGIC = 0x07230203, BOUND_AT = 3, BINDING = 33, DESCRIPTOR_SET = 34 };

bool module_fail(struct module *module, struct spirv_op where, const char *format, ...)
{
    struct graph_builder *b = module->b;
    if (b->failed)
        return false;
    emit_fail(b, TOSA_MALFORMED, "the graph cannot be read at offset %zu, in its SPIR-V: ",
              module->offset + (size_t)where.at * sizeof(uint32_t));
    va_list arguments;
    va_start(arguments, format);
    error_vappend(b->error, format, arguments);
    va_end(arguments);
    return false;
}

struct spirv_op instruction_at(const struct module *module, uint32_t at)
{
    if (!at || at >= module->n_words || module->b->failed)
        return (struct spirv_op){.at = at};
    uint32_t first = module->words[at];
    return (struct spirv_op){first & 0xffff, at, (first >> 16) - 1, module->words + at + 1};
}

uint32_t spirv_word(struct module *module, struct spirv_op instruction, uint32_t index)
{
    if (index < instruction.count)
        return instruction.word[index];
    return module_fail(module, instruction, "an instruction has too few operands");
}

struct definition *spirv_id(struct module *module, struct spirv_op instruction, uint32_t index)
{
    uint32_t id = spirv_word(module, instruction, index);
    if (id == 0 || id >= module->n_ids)
        id = module_fail(module, instruction, "the id %u is out of range", id);
    return &module->ids[id];
}

struct spirv_op spirv_definition(struct module *module, struct spirv_op instruction, uint32_t index)
{
    uint32_t at = spirv_id(module, instruction, index)->at;
    if (!at)
        module_fail(module, instruction, "the id %u is no type, constant or result of a graph",
                    spirv_word(module, instruction, index));
    return instruction_at(module, at);
}

const char *spirv_string(struct module *module, struct spirv_op instruction, uint32_t index)
{
    /* NUL pads a string to whole words. */
    for (uint32_t i = index; i < instruction.count; i++)
        if (instruction.word[i] >> 24 == 0)
            return (const char *)&instruction.word[index];
    module_fail(module, instruction, "a string has no end");
    return "";
}

uint32_t spirv_number(struct module *module, struct spirv_op instruction, uint32_t index)
{
    struct spirv_op constant = spirv_definition(module, instruction, index);
    if (constant.opcode == SPV_CONSTANT)
        return spirv_word(module, constant, 2);
    if (constant.opcode != SPV_CONSTANT_NULL)
        module_fail(module, instruction, "expected a constant number");
    return 0;
}

/* Which operand is the id that an instruction defines; or -1 if it has none that a graph needs. */
static int result_operand(uint32_t opcode)
{
    switch (opcode) {
    case SPV_STRING:
    case SPV_EXT_INST_IMPORT:
    case SPV_TYPE_BOOL:
    case SPV_TYPE_INT:
    case SPV_TYPE_FLOAT:
    case SPV_TYPE_ARRAY:
    case SPV_TYPE_STRUCT:
    case SPV_TYPE_TENSOR:
    case SPV_TYPE_GRAPH:
        return 0;
    case SPV_EXT_INST:
    case SPV_CONSTANT_TRUE:
    case SPV_CONSTANT_FALSE:
    case SPV_CONSTANT:
    case SPV_CONSTANT_COMPOSITE:
    case SPV_CONSTANT_NULL:
    case SPV_CONSTANT_REPLICATE:
    case SPV_COMPOSITE_EXTRACT:
    case SPV_GRAPH_CONSTANT:
    case SPV_GRAPH:
    case SPV_GRAPH_INPUT:
        return 1;
    default:
        return -1;
    }
}

static void index_instruction(struct module *module, struct spirv_op instruction)
{
    int result = result_operand(instruction.opcode);
    if (result >= 0) {
        struct definition *definition = spirv_id(module, instruction, result);
        if (definition->at)
            module_fail(module, instruction, "an id is defined twice");
        definition->at = instruction.at;
    } else if (instruction.opcode == SPV_DECORATE) {
        struct definition *target = spirv_id(module, instruction, 0);
        uint32_t decoration = spirv_word(module, instruction, 1);
        if (decoration == BINDING)
            target->binding = spirv_word(module, instruction, 2);
        else if (decoration == DESCRIPTOR_SET)
            target->set = spirv_word(module, instruction, 2);
    }
}

bool module_open(struct module *module)
{
    struct graph_builder *b = module->b;
    if (module->n_words < SPV_HEADER_WORDS || module->words[0] != SPV_MAGIC)
        return module_fail(module, (struct spirv_op){0}, "a module lacks its header");
    module->n_ids = module->words[BOUND_AT];
    if (source_charge(&module->segment->vgf->modules, module->n_ids * sizeof(uint32_t)))
        module->ids = emit_scratch(b, (size_t)module->n_ids + 1, sizeof *module->ids);
    for (uint32_t at = SPV_HEADER_WORDS; at < module->n_words && !b->failed;) {
        struct spirv_op instruction = instruction_at(module, at);
        if (!instruction.opcode || instruction.count >= module->n_words - at)
            return module_fail(module, instruction, "no instruction starts here");
        index_instruction(module, instruction);
        at += 1 + instruction.count;
    }
    return emit_poll(b);
}
