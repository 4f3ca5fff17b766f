/* A map from names to pointers: a crit-bit tree, whose speed no choice of names can spoil. A zeroed
 * map is empty. */
#pragma once

#include "base/pool.h"

struct names {
    struct name_node *root;
};

void *names_find(const struct names *names, const char *name);

/* The slot for `name`, which holds NULL if the name is new; or NULL when memory runs out. The map
 * borrows `name`. */
void **names_slot(struct names *names, struct pool *pool, const char *name);
