/*
 * What a model derives from its constants, such as packed weights. Each thing is made once, and
 * every plan that asks for it again borrows it.
 */
#pragma once

#include "base/pool.h"

/* A map from keys of any bytes to entries, which never move or leave. A zeroed cache is empty. */
struct cache {
    struct pool pool;
    struct cache_entry **buckets;
    size_t n_buckets, n_entries;
    /* The file that the constants lie in, if its pages can be given back and read again. */
    const void *mapping;
    size_t mapping_size;
};

struct cache_entry {
    void *data; /* NULL in a new entry */
    enum { CACHE_EMPTY, CACHE_FILLED, CACHE_FAILED } state;
    struct cache_entry *next;
    uint64_t hash;
    size_t key_size;
    char key[];
};

/* Finds an entry, or adds it. NULL when memory runs out. */
struct cache_entry *cache_entry(struct cache *cache, const void *key, size_t key_size);

/* Gives back the pages of `mapping`, if there is one. */
void cache_release_mapping(const struct cache *cache);

/* A constant tensor, while one plan is compiled. */
struct constant {
    struct cache *cache;
    const void *identity; /* stands for its bytes in the keys of `cache` */
    /* Its elements, which are computed now if need be, and last until the next read of any
     * constant; or NULL if the compilation has failed. */
    const void *(*read)(struct constant *constant);
};

enum { MAX_DERIVE_PARAMS = 480 }; /* bytes */

/* Writes to zeroed memory what follows from `data` and `params`, and from nothing else. */
typedef void derive_fn(void *to, const void *data, const void *params);

/* The `size` bytes that `derive` makes of a constant, or NULL when memory runs out. They are found
 * again by `derive` and the bytes of `params`, which so must hold no padding, and no pointer to
 * anything that ends before the model. Only the first call reads the constant. */
const void *constant_derive(struct constant *constant, derive_fn *derive, const void *params,
                            size_t params_size, size_t size);
