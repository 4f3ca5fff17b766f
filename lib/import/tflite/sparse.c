/*
 * A sparse tensor is a tree. Each level goes along one axis, or along one axis of a block, and
 * holds either all of that axis or a list of its indices for each node of the level above.
 */
#include "import/tflite/model.h"

struct integers {
    tosa_dtype dtype;
    struct span span;
};

struct level {
    int64_t size, stride; /* a step along it moves this far in the dense tensor */
    bool sparse;
    struct integers segments, indices;
};

struct tree {
    size_t depth;
    struct level levels[2 * TOSA_MAX_RANK];
    const uint8_t *values;
    size_t n_values, element_size;
    uint8_t *dense;
    size_t visits_left; /* a sound tree meets no element twice */
};

static struct integers read_integers(struct table level, const char *type_name, const char *name)
{
    int64_t type = get_integer(level, type_name, TOSA_UINT8);
    tosa_dtype dtype = type == 1 ? TOSA_INT32 : type == 2 ? TOSA_UINT16 : TOSA_UINT8;
    return (struct integers){dtype,
                             get_integers(get_table(level, name, "values"), "values", dtype)};
}

/* -1 past the end. */
static int64_t integer_at(struct integers list, int64_t index)
{
    return (size_t)index < list.span.count ? load_int(list.dtype, list.span.data, index) : -1;
}

/* The levels of the blocks come last, so going backwards divides each axis by its block first. */
static bool read_levels(struct tree *tree, const struct tensor *tensor, struct table sparsity)
{
    struct integers order = {TOSA_INT32, get_integers(sparsity, "order", TOSA_INT32)};
    struct integers blocks = {TOSA_INT32, get_integers(sparsity, "blocks", TOSA_INT32)};
    struct list list = get_list(sparsity, "levels");
    int64_t blocked[TOSA_MAX_RANK] = {1, 1, 1, 1, 1, 1};
    tree->depth = list.count;
    if (list.count != order.span.count || list.count > COUNT_OF(tree->levels))
        return false;
    for (size_t i = list.count; i-- > 0;) {
        struct table table = table_at(list, (int64_t)i, "level",
                                      "sparse size segments_type segments indices_type indices");
        int64_t axis = integer_at(order, (int64_t)i), size = get_integer(table, "size", TOSA_INT32);
        bool in_block = axis >= tensor->rank;
        axis = in_block ? integer_at(blocks, axis - tensor->rank) : axis;
        if (axis < 0 || axis >= tensor->rank)
            return false;
        int64_t rest = tensor->shape[axis] / blocked[axis];
        size = in_block ? size : rest;
        if (size < 1 || rest % size)
            return false;
        int64_t inner = (int64_t)shape_count(tensor->rank - axis - 1, tensor->shape + axis + 1);
        tree->levels[i] = (struct level){size, blocked[axis] * inner, get_bool(table, "sparse"),
                                         read_integers(table, "segments_type", "segments"),
                                         read_integers(table, "indices_type", "indices")};
        blocked[axis] *= size;
    }
    return memcmp(blocked, tensor->shape, (size_t)tensor->rank * sizeof *blocked) == 0;
}

static bool spread(struct tree *tree, size_t depth, int64_t node, int64_t offset)
{
    if (!tree->visits_left--)
        return false;
    if (depth == tree->depth) {
        if ((size_t)node < tree->n_values)
            memcpy(tree->dense + offset * tree->element_size,
                   tree->values + node * tree->element_size, tree->element_size);
        return (size_t)node < tree->n_values;
    }
    const struct level *level = &tree->levels[depth];
    int64_t first = level->sparse ? integer_at(level->segments, node) : node * level->size;
    int64_t end = level->sparse ? integer_at(level->segments, node + 1) : first + level->size;
    bool sound = first >= 0 && end >= first && end <= INT32_MAX;
    for (int64_t child = first; sound && child < end; child++) {
        int64_t index = level->sparse ? integer_at(level->indices, child) : child - first;
        sound = index >= 0 && index < level->size &&
                spread(tree, depth + 1, child, offset + index * level->stride);
    }
    return sound;
}

const void *tfl_densify(struct graph_builder *b, const struct tensor *tensor, struct table sparsity,
                        struct span values)
{
    size_t count = shape_count(tensor->rank, tensor->shape), size = tosa_dtype_size(tensor->dtype);
    struct tree tree = {.values = values.data,
                        .n_values = values.count / size,
                        .element_size = size,
                        .dense = emit_alloc(b, count, size),
                        .visits_left = size_multiply(count, COUNT_OF(tree.levels) + 1)};
    if (tree.dense && !(read_levels(&tree, tensor, sparsity) && spread(&tree, 0, 0, 0)))
        source_fail_at(sparsity.source, sparsity.place,
                       "the indices of the sparse tensor '%s' do not fit its shape and its data",
                       tensor->name);
    return tree.dense;
}
