#include "base/names.h"

#include <string.h>

/* A leaf has no children. A branch keeps the name of one leaf below it. */
struct name_node {
    struct name_node *child[2];
    size_t bit; /* the first at which the names below differ */
    const char *name;
    void *value;
};

static int bit_at(const char *name, size_t bit)
{
    return (unsigned char)name[bit / 8] >> (7 - bit % 8) & 1;
}

/* A node whose name shares the longest prefix with `name`. It stops where `name` ends, so that a
 * short name costs little among long ones. */
static struct name_node *nearest(struct name_node *node, const char *name)
{
    size_t length = strlen(name);
    while (node && node->child[0] && node->bit / 8 <= length)
        node = node->child[bit_at(name, node->bit)];
    return node;
}

void *names_find(const struct names *names, const char *name)
{
    const struct name_node *node = nearest(names->root, name);
    return node && strcmp(node->name, name) == 0 ? node->value : NULL;
}

static size_t first_difference(const char *a, const char *b)
{
    size_t bit = 0;
    while (a[bit / 8] == b[bit / 8])
        bit += 8;
    while (bit_at(a, bit) == bit_at(b, bit))
        bit++;
    return bit;
}

void **names_slot(struct names *names, struct pool *pool, const char *name)
{
    struct name_node *near = nearest(names->root, name);
    if (near && strcmp(near->name, name) == 0)
        return &near->value;

    struct name_node *leaf = pool_alloc(pool, 2, sizeof *leaf);
    if (!leaf)
        return NULL;
    leaf->name = name;
    if (!near) {
        names->root = leaf;
        return &leaf->value;
    }
    struct name_node *branch = leaf + 1, **link = &names->root;
    branch->name = name;
    branch->bit = first_difference(near->name, name);
    while ((*link)->child[0] && (*link)->bit < branch->bit)
        link = &(*link)->child[bit_at(name, (*link)->bit)];
    int side = bit_at(name, branch->bit);
    branch->child[side] = leaf;
    branch->child[!side] = *link;
    *link = branch;
    return &leaf->value;
}
