/* A SPIR-V module: a header, and instructions of 32-bit words that refer to each other by id. */
#pragma once

#include "import/vgf/vgf.h"

enum spirv_opcode {
    SPV_STRING = 7,
    SPV_LINE = 8,
    SPV_EXT_INST_IMPORT = 11,
    SPV_EXT_INST = 12,
    SPV_TYPE_BOOL = 20,
    SPV_TYPE_INT = 21,
    SPV_TYPE_FLOAT = 22,
    SPV_TYPE_ARRAY = 28,
    SPV_TYPE_STRUCT = 30,
    SPV_CONSTANT_TRUE = 41,
    SPV_CONSTANT_FALSE = 42,
    SPV_CONSTANT = 43,
    SPV_CONSTANT_COMPOSITE = 44,
    SPV_CONSTANT_NULL = 46,
    SPV_VARIABLE = 59,
    SPV_DECORATE = 71,
    SPV_COMPOSITE_EXTRACT = 81,
    SPV_NO_LINE = 317,
    SPV_TYPE_TENSOR = 4163,
    SPV_GRAPH_CONSTANT = 4181,
    SPV_GRAPH_ENTRY_POINT = 4182,
    SPV_GRAPH = 4183,
    SPV_GRAPH_INPUT = 4184,
    SPV_GRAPH_SET_OUTPUT = 4185,
    SPV_GRAPH_END = 4186,
    SPV_TYPE_GRAPH = 4190,
    SPV_CONSTANT_REPLICATE = 4461,
};

struct spirv_op {
    uint32_t opcode;
    uint32_t at;          /* the index of its first word, which holds its opcode and its length */
    uint32_t count;       /* of its operands, */
    const uint32_t *word; /* which are the words after that */
};

struct definition {
    uint32_t at;           /* or 0 */
    uint32_t set, binding; /* of a variable */
    struct value *value;   /* once it is in the block; of a struct, its first member */
};

struct module {
    struct graph_builder *b;
    struct segment *segment;
    const uint32_t *words;
    uint32_t n_words, n_ids;
    size_t offset;          /* in the file */
    struct definition *ids; /* the first stands in for those that are out of range */
};

enum { SPV_HEADER_WORDS = 5 };

/* Checks the length of each instruction, and notes where each id is defined. */
bool module_open(struct module *module);

/* `at` is where an instruction starts. At the end, or after a failure, the opcode is 0. */
struct spirv_op instruction_at(const struct module *module, uint32_t at);

static inline struct spirv_op instruction_after(const struct module *module, struct spirv_op last)
{
    return instruction_at(module, last.at + 1 + last.count);
}

/* Returns false. */
PRINTF_LIKE(3, 4)
bool module_fail(struct module *module, struct spirv_op where, const char *format, ...);

/* Each fails the builder if the instruction has no such operand, and then gives nothing. */
uint32_t spirv_word(struct module *module, struct spirv_op instruction, uint32_t index);
struct definition *spirv_id(struct module *module, struct spirv_op instruction, uint32_t index);
struct spirv_op spirv_definition(struct module *module, struct spirv_op instruction,
                                 uint32_t index);

/* The string that starts at an operand. It is not yet known to be UTF-8. */
const char *spirv_string(struct module *module, struct spirv_op instruction, uint32_t index);

/* The value of an operand that is the id of a 32-bit constant. */
uint32_t spirv_number(struct module *module, struct spirv_op instruction, uint32_t index);

/* Sets the type, rank and shape of `value` from a type's definition. */
bool spirv_type(struct module *module, struct spirv_op type, struct value *value);

/* The same from a constant's, with its data. */
bool spirv_constant(struct module *module, struct spirv_op constant, struct value *value);
