/*
 * A VGF file: a header, three FlatBuffers (modules, the sequence of segments, resources) and the
 * constants. Each graph segment runs a SPIR-V module, and segments meet in resources.
 */
#pragma once

#include "import/flatbuffer/view.h"

struct vgf {
    struct graph_builder *b;
    struct source modules, sequence, resources, constants;
    struct list module_list, resource_list;
    struct value **contents; /* of each resource, or NULL while nothing has written it */
    struct names aliases; /* from a group of resources that share memory to their one place there */
};

struct segment {
    struct vgf *vgf;
    size_t index;
    struct table table;
    struct names bindings;  /* from "SET BINDING" to a place in `contents` */
    struct names constants; /* from a graph constant's id to its index in the file */
};

/* The place in `contents` of the resource that a segment binds there; or NULL, after a failure. */
struct value **segment_resource(struct segment *segment, uint32_t set, uint32_t binding);

/* The bytes of a graph constant. */
struct span segment_constant(struct segment *segment, uint32_t id);

/* Adds the graph of a module to the current block. `words` lie at `offset` in the file. */
void spirv_read(struct segment *segment, struct span words, size_t offset, const char *entry);

/* Whether a value can be what a file declares, as far as both are known. */
bool is_declared_as(const struct value *value, const struct value *declared);

/* SPIR-V has no tensor of rank 0, and gives one the shape [1]. This reshapes between the two where
 * `rank` is the other, and else returns `value`. */
struct value *match_scalar(struct graph_builder *b, struct value *value, int rank);
