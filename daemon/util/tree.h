/* Ordered sets of strings, on tsearch. A set is a `void *` that starts as NULL. It borrows its
 * keys, which usually lie inside the items that they stand for. */
#pragma once

#include <stdbool.h>

/* Each returns the set's own key, or NULL. */
char *tree_find(void *const *tree, const char *key);
char *tree_any(void *const *tree);

/* The least key that is greater than `key`. */
char *tree_after(void *const *tree, const char *key);

/* The least key that starts with `prefix`. */
char *tree_find_prefix(void *const *tree, const char *prefix);

/* In a set whose keys start with ids: whether one has `prefix`, but not `id`, which has it too. */
bool tree_has_other_id(void *const *tree, const char *prefix, const char *id);

/* The key must be new. False means no memory. */
bool tree_add(void **tree, char *key);
void tree_remove(void **tree, const char *key);

/* In ascending order. `visit` must not change the set. */
void tree_each(void *const *tree, void (*visit)(char *key, void *context), void *context);

/* Empties the set, and calls `release` with each key unless that is NULL. */
void tree_clear(void **tree, void (*release)(void *key));
