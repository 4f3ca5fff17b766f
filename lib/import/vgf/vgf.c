/* The container: its sections, and the sequence of segments. */
#include "import/vgf/vgf.h"

#include <stdio.h>

#include "import/import.h"
#include "import/naming.h"

enum {
    HEADER_SIZE = 128,
    VERSION_AT = 8,
    SECTIONS_AT = 16,
    NEWEST_MINOR = 5,
    COMPUTE_MODULE = 0,
    SPIRV_CODE = 1,
    CONSTANTS_HEADER = 16,
    CONSTANT_RECORD = 24,
};

#define SLOT_FIELDS "binding mrt_index"

static uint64_t read_u64(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static bool open_sections(struct vgf *vgf, struct file file)
{
    struct graph_builder *b = vgf->b;
    if (file.size < HEADER_SIZE)
        return emit_fail(b, TOSA_MALFORMED,
                         "the graph cannot be read at offset %zu: the file ends within its header",
                         file.size);
    const uint8_t *version = file.bytes + VERSION_AT;
    if (version[0] > 0 || version[1] > NEWEST_MINOR)
        return emit_fail(b, TOSA_UNSUPPORTED, "this is VGF %d.%d, and tosad reads up to 0.%d",
                         version[0], version[1], NEWEST_MINOR);
    struct source *sections[] = {&vgf->modules, &vgf->sequence, &vgf->resources, &vgf->constants};
    for (size_t i = 0, at = SECTIONS_AT; i < COUNT_OF(sections); i++, at += 16) {
        uint64_t offset = read_u64(file.bytes + at), size = read_u64(file.bytes + at + 8);
        if (size_add(offset, size) > file.size)
            return emit_fail(b, TOSA_MALFORMED,
                             "the graph cannot be read at offset %zu: a section lies past the "
                             "file's %zu bytes, so the file is truncated or damaged",
                             at, file.size);
        *sections[i] = source_new(b, file.bytes + offset, size, offset);
    }
    vgf->module_list = get_list(binary_root(&vgf->modules, "modules"), "modules");
    vgf->resource_list = get_list(binary_root(&vgf->resources, "entries"), "entries");
    vgf->contents = emit_scratch(b, vgf->resource_list.count, sizeof *vgf->contents);
    return !b->failed;
}

/* Before version 0.4, the constants were a FlatBuffer too. */
static struct span old_constant(struct source *section, uint32_t index)
{
    struct list list = get_list(binary_root(section, "data"), "data");
    return get_integers(table_at(list, index, "constant", "mrt_index sparsity raw"), "raw",
                        TOSA_UINT8);
}

/* A mark, a count, a record of each constant's size and offset, and then their bytes. */
static struct span file_constant(struct source *section, uint32_t index)
{
    if (section->size < CONSTANTS_HEADER || memcmp(section->bytes, "CONST00", 8) != 0)
        return old_constant(section, index);
    uint64_t count = read_u64(section->bytes + 8);
    size_t payload = size_add(CONSTANTS_HEADER, size_multiply(count, CONSTANT_RECORD));
    if (index >= count || payload > section->size) {
        source_fail_at(section, 8, "it lacks the constant %u, so the file is damaged", index);
        return (struct span){0};
    }
    size_t record = CONSTANTS_HEADER + (size_t)index * CONSTANT_RECORD;
    uint64_t size = read_u64(section->bytes + record + 8);
    size_t start = size_add(payload, read_u64(section->bytes + record + 16));
    if (size_add(start, size) <= section->size)
        return (struct span){section->bytes + start, size};
    source_fail_at(section, record, "the constant %u lies past its section, so the file is damaged",
                   index);
    return (struct span){0};
}

struct key {
    char text[24];
};

static struct key key_of(uint32_t first, uint32_t second)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%u %u", first, second);
    return key;
}

static void remember(struct graph_builder *b, struct names *map, struct key key, void *value)
{
    const char *copy = emit_checked(b, pool_copy(&b->scratch, key.text, strlen(key.text) + 1));
    void **slot = copy ? emit_checked(b, names_slot(map, &b->scratch, copy)) : NULL;
    if (slot)
        *slot = value;
}

struct span segment_constant(struct segment *segment, uint32_t id)
{
    /* Before version 0.5, the id was the index. */
    const uint32_t *index = names_find(&segment->constants, key_of(id, 0).text);
    return file_constant(&segment->vgf->constants, index ? *index : id);
}

struct value **segment_resource(struct segment *segment, uint32_t set, uint32_t binding)
{
    struct value **place = names_find(&segment->bindings, key_of(set, binding).text);
    if (!place)
        source_fail_at(segment->table.source, segment->table.place,
                       "the segment lacks the binding %u of set %u, which its graph uses", binding,
                       set);
    return place;
}

/* Gives the entry of the resource that a binding slot names, and its place in `contents`. */
static struct table open_resource(struct vgf *vgf, struct table slot, struct value ***place)
{
    int64_t index = get_integer(slot, "mrt_index", TOSA_UINT32);
    struct table entry =
        table_at(vgf->resource_list, index, "resource",
                 "descriptor_type format category description config_type config alias_group");
    uint32_t group = get_integer_or(entry, "alias_group", TOSA_UINT32, UINT32_MAX);
    *place = vgf->b->failed ? NULL : &vgf->contents[index];
    struct value **shared =
        group == UINT32_MAX ? NULL : names_find(&vgf->aliases, key_of(group, 0).text);
    if (shared && *place)
        *place = shared;
    else if (group != UINT32_MAX)
        remember(vgf->b, &vgf->aliases, key_of(group, 0), *place);
    return entry;
}

static void read_bindings(struct segment *segment)
{
    struct graph_builder *b = segment->vgf->b;
    struct list sets = get_list(segment->table, "set_infos");
    for (uint32_t position = 0; list_has_more(&sets); position++) {
        struct table set = next_table(&sets, "bindings set_index");
        int64_t index = get_integer_or(set, "set_index", TOSA_UINT32, UINT32_MAX);
        for (struct list slots = get_list(set, "bindings"); list_has_more(&slots);) {
            struct table slot = next_table(&slots, SLOT_FIELDS);
            struct value **place;
            open_resource(segment->vgf, slot, &place);
            remember(b, &segment->bindings,
                     key_of(index == UINT32_MAX ? position : index,
                            get_integer(slot, "binding", TOSA_UINT32)),
                     place);
        }
    }
    for (struct list list = get_list(segment->table, "constant_bindings"); list_has_more(&list);) {
        struct table binding = next_table(&list, "id index");
        uint32_t *index = emit_scratch(b, 1, sizeof *index);
        if (index)
            *index = get_integer(binding, "index", TOSA_UINT32);
        remember(b, &segment->constants, key_of(get_integer(binding, "id", TOSA_UINT32), 0), index);
    }
}

static void read_segment(struct segment *segment)
{
    struct vgf *vgf = segment->vgf;
    struct table module =
        table_at(vgf->module_list, get_integer(segment->table, "module_index", TOSA_UINT32),
                 "module", "type name entry_point code_type code");
    const char *name = get_remark(module, "name");
    if (get_integer(module, "type", TOSA_UINT8) == COMPUTE_MODULE) {
        emit_missing(vgf->b, emit_text(vgf->b, "the compute shader '%.80s'", name));
        return;
    }
    struct table code = get_union(module, "code_type", SPIRV_CODE, "words");
    struct span words = get_integers(code, "words", TOSA_UINT32);
    if (!words.count)
        emit_fail(vgf->b, TOSA_UNSUPPORTED, "the module '%s' is a placeholder: it has no code",
                  name);
    read_bindings(segment);
    if (vgf->b->failed)
        return;
    const uint8_t *start = get_integers(code, "words", TOSA_UINT8).data;
    spirv_read(segment, words, vgf->modules.start + (size_t)(start - vgf->modules.bytes),
               get_remark(module, "entry_point"));
}

/* From a VkFormat. */
static tosa_dtype read_format(struct graph_builder *b, struct table resource)
{
    static const struct {
        uint32_t format;
        tosa_dtype dtype;
    } formats[] = {
        {13, TOSA_UINT8},           {14, TOSA_INT8},         {74, TOSA_UINT16},
        {75, TOSA_INT16},           {76, TOSA_FP16},         {98, TOSA_UINT32},
        {99, TOSA_INT32},           {100, TOSA_FP32},        {111, TOSA_INT48},
        {1000460000, TOSA_BOOL},    {1000460001, TOSA_BF16}, {1000460002, TOSA_FP8E4M3},
        {1000460003, TOSA_FP8E5M2},
    };
    uint32_t format = get_integer(resource, "format", TOSA_UINT32);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].format == format)
            return formats[i].dtype;
    emit_fail(b, TOSA_UNSUPPORTED,
              "an input or output has the Vulkan format %u, which is no type of TOSA's", format);
    return TOSA_BOOL;
}

static struct value describe_resource(struct graph_builder *b, struct table resource)
{
    struct span shape =
        get_integers(get_table(resource, "description", "shape"), "shape", TOSA_INT64);
    tosa_dtype dtype = read_format(b, resource);
    struct value value = {.dtype = dtype_signless(dtype), .rank = (int)shape.count};
    value.declared_unsigned = dtype != value.dtype;
    for (size_t axis = 0; axis < shape.count && axis < TOSA_MAX_RANK; axis++)
        value.shape[axis] = max_int(load_int(TOSA_INT64, shape.data, axis), -1);
    return value;
}

static void read_input(struct vgf *vgf, struct table slot, const char *name)
{
    struct value **place;
    struct value type = describe_resource(vgf->b, open_resource(vgf, slot, &place));
    struct value *input = emit_input(vgf->b, name, type.dtype, type.rank, type.shape);
    if (input) {
        input->declared_unsigned = type.declared_unsigned;
        *place = input;
    }
}

static void read_output(struct vgf *vgf, struct table slot, const char *name)
{
    struct graph_builder *b = vgf->b;
    struct value **place;
    struct value type = describe_resource(b, open_resource(vgf, slot, &place));
    struct value *value = b->failed ? NULL : match_scalar(b, *place, type.rank);
    if (!value || !is_declared_as(value, &type))
        emit_fail(b, TOSA_INVALID, "no segment writes the output '%s' with its type and shape",
                  name);
    value = import_output(b, value, name, NULL);
    if (value)
        value->declared_unsigned = type.declared_unsigned;
}

static void read_slots(struct vgf *vgf, struct table sequence, const char *field,
                       const char *names_field,
                       void (*read)(struct vgf *vgf, struct table slot, const char *name))
{
    struct list names = get_list(sequence, names_field);
    for (struct list slots = get_list(sequence, field); list_has_more(&slots);) {
        struct table slot = next_table(&slots, SLOT_FIELDS);
        read(vgf, slot, next_name(&names));
    }
}

/* Shaders come first, or the formats of their images would be the reason for the refusal. */
static void read_segments(struct vgf *vgf, struct table sequence, bool graphs)
{
    struct list segments = get_list(sequence, "segments");
    for (size_t index = 0; list_has_more(&segments); index++) {
        struct table table =
            next_table(&segments, "type name module_index set_infos inputs outputs constants "
                                  "dispatch_shape push_constant_ranges constant_bindings");
        if ((get_integer(table, "type", TOSA_UINT8) != COMPUTE_MODULE) == graphs)
            read_segment(&(struct segment){.vgf = vgf, .index = index, .table = table});
    }
}

static bool read_vgf(struct graph_builder *b, struct file file)
{
    struct vgf vgf = {.b = b};
    b->graph->info.version = "1.0.0";
    if (!open_sections(&vgf, file) || !emit_block(b, "main"))
        return false;
    struct table sequence =
        binary_root(&vgf.sequence, "segments inputs outputs input_names output_names");
    read_segments(&vgf, sequence, false);
    if (!b->n_missing)
        read_slots(&vgf, sequence, "inputs", "input_names", read_input);
    read_segments(&vgf, sequence, true);
    emit_check_missing(b, "only TOSA's operators run here, so convert the model without its custom "
                          "operators, and do their work outside the graph");
    read_slots(&vgf, sequence, "outputs", "output_names", read_output);
    import_settle_names(b);
    return !b->failed;
}

static bool is_vgf(struct file file)
{
    /* The second is the mark of the first releases. A text may start with the first. */
    return (file_has_mark(file, 0, "VGF1") || file_has_mark(file, 0, "\xc3\xd2\xe1\xf0")) &&
           memchr(file.bytes, 0, min_int(file.size, SECTIONS_AT));
}

const struct front_end vgf_front_end = {"vgf", is_vgf, read_vgf};
