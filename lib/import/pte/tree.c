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

size_t pte_name_leaves(struct graph_builder *b, const char *tree, size_t count, const char *names[])
{
    struct leaves leaves = {b, names, count, 0};
    /* The format's version comes before the root. */
    const char *start = strchr(tree, '{'), *end = strrchr(tree, '}');
    if (start && end > start) {
        struct source source;
        struct table root = open_json(b, &source, start, (size_t)(end - start) + 1, NODE_FIELDS);
        name_leaves(&leaves, root, "");
        leaves.found = source.failed || leaves.found > count ? 0 : leaves.found;
        text_close(&source);
    }
    if (b->scratch.refusal)
        emit_checked(b, NULL);
    for (size_t i = leaves.found; i < count; i++)
        names[i] = "";
    return leaves.found ? leaves.found : count;
}
