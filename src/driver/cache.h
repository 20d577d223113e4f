/* The disk cache of libraries and objects (docs/cache.md), which any number of processes and threads may
 * share. */
#ifndef PLAIT_DRIVER_CACHE_H
#define PLAIT_DRIVER_CACHE_H

#include "base/context.h"
#include "base/sha256.h"

typedef struct Cache Cache;

/* This user's folder, which need not exist. NULL if the environment names none. */
const char *cache_folder(Context *ctx);

/* Makes the folders if need be. Fails if that cannot be done, or if they are not this user's alone. */
Cache *cache_open(Context *ctx);

/* The path of the entry if it is whole and ours, and else NULL. It counts as a use. */
const char *cache_find(Cache *cache, const Digest *key);

/* While one builder holds a key, others wait for it and nobody evicts its entry. That only saves work:
 * entries appear whole without it, so a wait that lasts too long is given up. A failure unlocks. */
void cache_lock(Cache *cache, const Digest *key);
void cache_unlock(Cache *cache);

/* A scratch folder from which cache_store() can take a file. */
const char *cache_scratch_folder(Cache *cache);

/* Moves the file into the cache and returns its new path. Lock the key first. */
const char *cache_store(Cache *cache, const Digest *key, const char *file);

/* Object files are copied out, so that an eviction cannot reach a link, and need no lock. */
bool cache_fetch_object(Cache *cache, const Digest *key, const char *file); /* false if there is none */
void cache_store_object(Cache *cache, const Digest *key, const char *file); /* moves the file */

/* Evicts the least recently used entries beyond the limit, and sweeps up after builders that died.
 * Call it under the lock, once done with your own entry, which is not spared. */
void cache_trim(Cache *cache);

#endif
