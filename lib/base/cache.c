#define _DEFAULT_SOURCE /* NOLINT: for madvise, where there is one */
#include "base/cache.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arith.h"

enum { LEAST_BUCKETS = 16, WORTH_RELEASING = 1 << 20 };

static uint64_t hash_key(const char *key, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key + at, size - at < sizeof word ? size - at : sizeof word);
        hash = hash_mix(hash, word);
    }
    return hash;
}

static void insert(struct cache_entry *buckets[], size_t n_buckets, struct cache_entry *entry)
{
    entry->next = buckets[entry->hash % n_buckets];
    buckets[entry->hash % n_buckets] = entry;
}

static bool grow(struct cache *cache)
{
    size_t n_buckets = max_int(2 * cache->n_buckets, LEAST_BUCKETS);
    struct cache_entry **buckets = pool_alloc(&cache->pool, n_buckets, sizeof *buckets);
    if (!buckets)
        return false;
    for (size_t i = 0; i < cache->n_buckets; i++)
        for (struct cache_entry *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            insert(buckets, n_buckets, entry);
        }
    cache->buckets = buckets;
    cache->n_buckets = n_buckets;
    return true;
}

struct cache_entry *cache_entry(struct cache *cache, const void *key, size_t key_size)
{
    uint64_t hash = hash_key(key, key_size);
    struct cache_entry *entry = cache->n_buckets ? cache->buckets[hash % cache->n_buckets] : NULL;
    for (; entry; entry = entry->next)
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->key, key, key_size) == 0)
            return entry;
    if (cache->n_entries == cache->n_buckets && !grow(cache))
        return NULL;
    entry = pool_alloc(&cache->pool, 1, sizeof *entry + key_size);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->key_size = key_size;
    memcpy(entry->key, key, key_size);
    insert(cache->buckets, cache->n_buckets, entry);
    cache->n_entries++;
    return entry;
}

void cache_release_mapping(const struct cache *cache)
{
    if (!cache->mapping)
        return;
#ifdef MADV_DONTNEED /* POSIX's own advice does nothing under glibc */
    madvise((void *)cache->mapping, cache->mapping_size, MADV_DONTNEED);
#else
    posix_madvise((void *)cache->mapping, cache->mapping_size, POSIX_MADV_DONTNEED);
#endif
}

const void *constant_derive(struct constant *constant, derive_fn *derive, const void *params,
                            size_t params_size, size_t size)
{
    struct derivation {
        derive_fn *derive;
        const void *identity;
        size_t size;
        char params[MAX_DERIVE_PARAMS];
    } key = {derive, constant->identity, size};
    assert(params_size <= sizeof key.params);
    if (params_size)
        memcpy(key.params, params, params_size);
    struct cache *cache = constant->cache;
    struct cache_entry *entry =
        cache_entry(cache, &key, offsetof(struct derivation, params) + params_size);
    if (!entry || entry->data)
        return entry ? entry->data : NULL;

    const void *data = constant->read(constant);
    entry->data = data ? pool_alloc(&cache->pool, size, 1) : NULL;
    if (entry->data)
        derive(entry->data, data, params);
    /* Once in so many bytes, however small the pieces are. */
    if ((uintptr_t)entry->data % WORTH_RELEASING + size >= WORTH_RELEASING)
        cache_release_mapping(cache);
    return entry->data;
}
