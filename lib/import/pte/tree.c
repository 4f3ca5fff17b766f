/* A method's arguments, and its results, are the leaves of a tree of tuples and dictionaries, which
 * PyTorch writes as JSON. Keys are the only names in a program. A tree that cannot be read names
 * nothing. */
#include "import/pte/pte.h"

#define NODE_FIELDS "type context children_spec"

struct leaves {
    struct graph_builder *b;
    const char **names;
    size_t count, found;
};

static struct table open_json(struct graph_builder *b, struct source *source, const char *text,
                              size_t size, const char *fields)
{
    *source = (struct source){.bytes = (const uint8_t *)text, .size = size, .pool = &b->scratch};
    return (struct table){source, text_open(source) ? source->root : 0, fields};
}

/* A dictionary's context is its list of keys, as JSON in a string. */
static void name_leaves(struct leaves *leaves, struct table node, const char *name)
{
    struct graph_builder *b = leaves->b;
    if (!table_has(node, "type")) {
        if (leaves->found < leaves->count)
            leaves->names[leaves->found] = name;
        leaves->found++;
        return;
    }
    struct source source;
    const char *context = emit_text(b, "{keys: %s}", get_remark(node, "context"));
    struct list keys = get_list(open_json(b, &source, context, strlen(context), "keys"), "keys");
    struct list children = get_list(node, "children_spec");
    for (size_t i = 0; list_has_more(&children) && !b->failed; i++) {
        const char *key = next_name(&keys), *child = name;
        if (*key && strlen(name) + strlen(key) < 200)
            child = emit_text(b, "%s%s%s", name, *name ? "_" : "", key);
        else if (*name)
            child = emit_text(b, "%s_%zu", name, i);
        name_leaves(leaves, next_table(&children, NODE_FIELDS), child);
    }
    text_close(&source);
}

const char **pte_leaf_names(struct graph_builder *b, const char *tree, size_t count)
{
    struct leaves leaves = {b, emit_scratch(b, count, sizeof(const char *)), count, 0};
    const char *start = strchr(tree, '{'),
               *end = strrchr(tree, '}'); /* after the format's version */
    if (leaves.names && start && end > start) {
        struct source source;
        struct table root = open_json(b, &source, start, (size_t)(end - start) + 1, NODE_FIELDS);
        name_leaves(&leaves, root, "");
        leaves.found = source.failed ? 0 : leaves.found;
        text_close(&source);
    }
    if (b->scratch.refusal)
        emit_checked(b, NULL);
    for (size_t i = 0; leaves.names && leaves.found != count && i < count; i++)
        leaves.names[i] = "";
    return b->failed ? NULL : leaves.names;
}
