#include "util/tree.h"

#include <search.h>
#include <string.h>

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static char *key_of(const void *node)
{
    return node ? *(char *const *)node : NULL;
}

char *tree_find(void *const *tree, const char *key)
{
    return key_of(tfind(key, tree, compare_keys));
}

char *tree_any(void *const *tree)
{
    return key_of(*tree);
}

struct tree_bound {
    const char *key;
    bool inclusive;
    char **least; /* past the bound, so far */
};

/* It never matches, so the search goes all the way down, past ever closer keys. */
static int approach(const void *wanted, const void *key)
{
    const struct tree_bound *bound = wanted;
    if (strcmp(key, bound->key) < (bound->inclusive ? 0 : 1))
        return 1;
    *bound->least = (char *)key;
    return -1;
}

static char *find_bound(void *const *tree, const char *key, bool inclusive)
{
    char *least = NULL;
    tfind(&(struct tree_bound){key, inclusive, &least}, tree, approach);
    return least;
}

char *tree_after(void *const *tree, const char *key)
{
    return find_bound(tree, key, false);
}

static char *if_prefixed(char *key, const char *prefix)
{
    return key && strncmp(key, prefix, strlen(prefix)) == 0 ? key : NULL;
}

char *tree_find_prefix(void *const *tree, const char *prefix)
{
    return if_prefixed(find_bound(tree, prefix, true), prefix);
}

bool tree_has_other_id(void *const *tree, const char *prefix, const char *id)
{
    char *key = tree_find_prefix(tree, prefix);
    while (if_prefixed(key, id))
        key = tree_after(tree, key);
    return if_prefixed(key, prefix);
}

bool tree_add(void **tree, char *key)
{
    return tsearch(key, tree, compare_keys);
}

void tree_remove(void **tree, const char *key)
{
    tdelete(key, tree, compare_keys);
}

struct tree_walk {
    void (*visit)(char *key, void *context);
    void *context;
};

static void visit_node(const void *node, VISIT turn, void *context)
{
    const struct tree_walk *walk = context;
    if (turn == postorder || turn == leaf)
        walk->visit(key_of(node), walk->context);
}

void tree_each(void *const *tree, void (*visit)(char *key, void *context), void *context)
{
    twalk_r(*tree, visit_node, &(struct tree_walk){visit, context});
}

static void keep_key(void *key)
{
    (void)key;
}

void tree_clear(void **tree, void (*release)(void *key))
{
    tdestroy(*tree, release ? release : keep_key);
    *tree = NULL;
}
